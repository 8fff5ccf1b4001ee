"""Compares how well a model looks values up in each form of JSON, question by question.

    python -m benchmarks.readability conversations.jsonl answers.jsonl
    python -m benchmarks.readability conversations.jsonl answers.jsonl --report

It asks the model that is configured for summaries (OFFTURN_SUMMARY_PROVIDER and
OFFTURN_SUMMARY_MODEL), and a hosted one charges for that. Conversations are rows of `{"messages"}`
in OpenAI's chat shape. Replies are appended to the answers file, so a run may be stopped and
resumed; use one file for each model.
"""

import argparse
import json
from collections.abc import Callable
from hashlib import sha256
from itertools import combinations
from math import sqrt
from pathlib import Path

from benchmarks.readability.forms import FORMS
from benchmarks.readability.questions import Document, Question, documents
from offturn.context.tokens.text import count_tokens
from offturn.prompt import Prompt
from offturn.tasks.providers.base import ModelError
from offturn.workers.settings import Settings, session_defaults
from offturn.workers.wiring import make_model

Replies = dict[str, str]


def prompt_for(shown: str, question: Question) -> Prompt:
    """The document comes first, so that a server's prefix cache serves all its questions."""
    return Prompt(
        system="You look up values in data. Reply with the value only, never with a sentence.",
        user=f"{shown}\n\nAnswer with the value only. {question.text}",
        max_tokens=16,
    )


def key_of(prompt: Prompt) -> str:
    return sha256(f"{prompt.system}\n{prompt.user}".encode()).hexdigest()[:20]


def configured_model() -> Callable[[Prompt], str]:
    settings, session = Settings(), session_defaults()
    model = make_model(settings, settings.summary_provider)
    if model is None:
        raise SystemExit("No model is configured: see docs/reference/models.md.")

    def ask(prompt: Prompt) -> str:
        try:
            return model.complete(
                prompt, model=session.summary_model, thinking=session.summary_thinking, timeout=900
            ).text
        except ModelError as error:
            if error.code not in ("cut_off", "empty", "refused"):
                raise SystemExit(f"{error} Run again to resume.") from None
            return ""

    return ask


def run(
    docs: list[Document], forms: list[str], answers: Path, ask: Callable[[Prompt], str]
) -> None:
    """Asks about one document in every form before the next, so that a partial run is balanced."""
    replies = read_replies(answers)
    with answers.open("a", encoding="utf-8") as file:
        for document in docs:
            for form in forms:
                for question in document.questions:
                    prompt = prompt_for(FORMS[form](document.text), question)
                    if (key := key_of(prompt)) not in replies:
                        replies[key] = ask(prompt)
                        print(json.dumps([key, replies[key]]), file=file, flush=True)


def read_replies(answers: Path) -> Replies:
    rows = answers.read_text(encoding="utf-8").split("\n") if answers.exists() else []
    return dict(json.loads(row) for row in rows if row.strip())


def marks(docs: list[Document], form: str, replies: Replies) -> dict[str, list[bool]]:
    """Which questions were answered rightly, for each document that is finished in this form."""
    found = {}
    for document in docs:
        shown = FORMS[form](document.text)
        keys = {key_of(prompt_for(shown, each)): each for each in document.questions}
        if keys.keys() <= replies.keys():
            found[document.text] = [each.is_answered_by(replies[key]) for key, each in keys.items()]
    return found


def difference(pairs: list[tuple[list[bool], list[bool]]]) -> tuple[float, float]:
    """By how many points the first form leads, and half the width of the 95% interval.

    Questions on one document are not independent, so the error is clustered by document.
    """
    asked = sum(len(first) for first, _ in pairs)
    mean = sum(sum(first) - sum(second) for first, second in pairs) / asked
    squares = sum((sum(first) - sum(second) - mean * len(first)) ** 2 for first, second in pairs)
    freedom = len(pairs) - 1
    student = 1.96 + 2.4 / freedom + 4 / freedom**2  # This is within 4% of Student's t from 2 up.
    return 100 * mean, 100 * student * sqrt(squares * len(pairs) / freedom) / asked


def report(docs: list[Document], forms: list[str], replies: Replies) -> list[str]:
    marked = {form: marks(docs, form, replies) for form in forms}
    raw_tokens = sum(count_tokens(document.text) for document in docs)
    lines = ["| Form | Tokens saved | Questions | Right |", "| --- | ---: | ---: | ---: |"]
    for form in forms:
        saved = 1 - sum(count_tokens(FORMS[form](each.text)) for each in docs) / raw_tokens
        right = [mark for each in marked[form].values() for mark in each]
        share = f"{sum(right) / len(right):.1%}" if right else ""
        lines.append(f"| {form} | {saved:.1%} | {len(right)} | {share} |")
    lines += ["", "| Pair | Questions | Points (95% interval) |", "| --- | ---: | ---: |"]
    for base, form in combinations(forms, 2):
        pairs = [(own, marked[base][d]) for d, own in marked[form].items() if d in marked[base]]
        if len(pairs) > 2:
            points, half = difference(pairs)
            interval = f"{points:+.1f} ({points - half:+.1f} to {points + half:+.1f})"
            lines.append(f"| {form} - {base} | {sum(len(own) for own, _ in pairs)} | {interval} |")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("conversations", type=Path)
    parser.add_argument("answers", type=Path)
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    parser.add_argument("--questions", type=int, default=16, help="the most for one document")
    parser.add_argument("--max-characters", type=int, default=1600, help="of one document")
    parser.add_argument("--report", action="store_true", help="ask nothing, and only report")
    given = parser.parse_args()
    docs = documents(
        given.conversations, questions=given.questions, max_characters=given.max_characters
    )
    if not docs:
        parser.error(f"{given.conversations} has no tool result with a list of JSON records")
    if not given.report:
        run(docs, given.forms, given.answers, configured_model())
    print("\n".join(report(docs, given.forms, read_replies(given.answers))))


if __name__ == "__main__":
    main()
