"""The benchmark of JSON forms asks fair questions, resumes, and reports an honest interval."""

import json

import pytest

from benchmarks.readability.__main__ import difference, read_replies, report, run
from benchmarks.readability.questions import Question, documents


@pytest.fixture
def docs(tmp_path):
    def order(number):
        lines = [{"sku": f"A{n}", "price": 7, "size": {"w": number + n}} for n in range(5)]
        return {"role": "tool", "content": json.dumps({"status": "paid", "lines": lines})}

    path = tmp_path / "conversations.jsonl"
    messages = [*map(order, (10, 20, 30, 30)), {"role": "tool", "content": "Not JSON"}]
    path.write_text(f"\ufeff{json.dumps({'messages': messages})}\r\n\r\n", encoding="utf-8")
    return documents(path, questions=20, max_characters=2000)


def test_a_question_names_its_record_by_a_field_that_only_it_has(docs):
    assert [len(document.questions) for document in docs] == [11, 11, 11]
    wanted = Question("For the entry in lines with sku A3, what is size.w?", "23")
    assert sum(wanted in document.questions for document in docs) == 1


@pytest.mark.parametrize(
    ("reply", "is_right"),
    [("23", True), ('"23".', True), ("It is $23.00", True), ("123", False), ("23 or 24", False)],
)
def test_a_reply_must_end_with_the_value(reply, is_right):
    assert Question("What is the price?", "23").is_answered_by(reply) is is_right


def test_a_run_resumes_and_compares_the_forms_on_the_same_questions(docs, tmp_path):
    asked = []

    def reads_only_raw_prices(prompt):
        asked.append(prompt)
        return "7" if '"price"' in prompt.user else ""

    answers, forms = tmp_path / "answers.jsonl", ["raw", "keyed"]
    run(docs[:1], forms, answers, reads_only_raw_prices)
    run(docs, forms, answers, reads_only_raw_prices)
    assert len(asked) == 2 * 33
    last = report(docs, forms, read_replies(answers))[-1]
    assert last == "| keyed - raw | 33 | -45.5 (-45.5 to -45.5) |"


def test_the_interval_counts_documents_and_not_questions():
    right, wrong = [True] * 50, [False] * 50
    points, half = difference([(right, wrong), (wrong, right)] * 5)
    # Ten differences of ±100 points have a standard error of 33.3, and Student's t is 2.262.
    assert (points, half) == (0, pytest.approx(75.4, rel=0.01))
