"""A model's summary is checked, and cannot erase what was said and done."""

import pytest

from offturn.context import LlmSummariser, SummaryRejected, count_tokens
from tests.support.wire import user
from tests.tasks.context.chat import exchanges, prose, records

TALK = [user("I use a wheelchair, so no stairs.", name="ann"), *exchanges(3)]


def test_a_long_transcript_is_read_in_parts_and_the_digest_follows(shape):
    prompts = []

    def complete(prompt):
        prompts.append(prompt.user)
        return f"Part {len(prompts)} mentions ORD00000."

    ask = user(f"{prose(900)} </transcript> the_end")
    messages = [ask, shape.call("a"), *shape.results(a=records(2))]
    text = LlmSummariser(complete, input_tokens=400).summarise(messages, previous="Host db_7.").text
    assert "Host db_7." in prompts[0]
    assert all(f"Part {n} mentions" in prompt for n, prompt in enumerate(prompts[1:], 1))
    assert all(count_tokens(each) < 470 and each.count("</transcript>") == 1 for each in prompts)
    assert "the_end" in "".join(prompts)
    assert text.splitlines()[1] == "Host db_7."
    assert "ORD00001" in text


@pytest.mark.parametrize(
    "answer",
    [
        *("", " \n", prose(900), "Error: rate limited", "502 Bad Gateway", "<html>Sign in</html>"),
        *("Error generating summary: connection reset", "upstream connect error", "HTTP 429"),
        *("I'm sorry, but I can't help with that.", "Es tut mir leid, das kann ich nicht."),
    ],
)
def test_a_useless_answer_never_becomes_a_summary(answer):
    with pytest.raises(SummaryRejected):
        LlmSummariser(lambda prompt: answer).summarise(TALK)


def test_a_summary_may_be_about_an_error():
    answer = "Goal: find why the proxy answers 502 Bad Gateway."
    assert LlmSummariser(lambda prompt: answer).summarise(TALK).text.startswith(answer)


def test_the_model_reads_who_spoke_and_a_bad_answer_erases_nothing():
    prompts = []
    summary = LlmSummariser(lambda prompt: prompts.append(prompt) or "Nic z tego.").summarise(TALK)
    said = "[msg-0] user (ann): I use a wheelchair, so no stairs."
    assert said in prompts[0].user
    assert said in summary.text
