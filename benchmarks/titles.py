"""Asks a model to title real first messages in each style, and lists what the guards let through.

    python -m benchmarks.titles openers.jsonl answers.jsonl

It asks the model that is configured for titles (OFFTURN_TITLE_PROVIDER and OFFTURN_TITLE_MODEL),
and a hosted one charges for that. Conversations are rows of `{"messages"}`. Answers are appended
to the answers file, so a run may be stopped and resumed; use one file for each model. No rule can
tell whether an accepted title is on topic, so read the list.
"""

import argparse
import json
import random
from collections.abc import Callable
from pathlib import Path

from benchmarks.readability.__main__ import Replies, key_of, read_replies
from offturn.messages.asks import ask_of
from offturn.prompt import Prompt
from offturn.tasks.providers.base import ModelError
from offturn.titles.languages import language_of
from offturn.titles.parse import parse_title
from offturn.titles.prompts import EXAMPLE_SUBJECT, title_prompt, without_closing
from offturn.titles.settings import TitleSettings
from offturn.workers.settings import Settings, session_defaults
from offturn.workers.wiring import make_model

STYLES = ("descriptive", "task")


def first_asks(conversations: Path, *, max_characters: int, seed: int) -> list[str]:
    """Returns the first ask of each conversation, if it is short enough, in a shuffled order."""
    found, settings = [], TitleSettings()
    for row in conversations.read_text(encoding="utf-8-sig").split("\n"):
        messages = json.loads(row)["messages"] if row.strip() else []
        ask = next(filter(None, (ask_of(each, settings) for each in messages)), None)
        if ask and len(ask) <= max_characters:
            found.append(ask)
    random.Random(seed).shuffle(found)
    return found


def title_model(session: TitleSettings) -> Callable[[Prompt], str]:
    settings = Settings()
    model = make_model(settings, settings.title_provider)
    if model is None:
        raise SystemExit("No title model is configured: see docs/reference/models.md.")

    def answer(prompt: Prompt) -> str:
        name, thinking = session.title_model, session.title_thinking
        try:
            return model.complete(prompt, model=name, thinking=thinking, timeout=900).text
        except ModelError as error:
            if error.code in ("cut_off", "empty", "refused"):
                return ""
            raise SystemExit(f"{error} Run again to resume.") from None

    return answer


def run(prompts: list[Prompt], answers: Path, answer: Callable[[Prompt], str]) -> None:
    known = read_replies(answers)
    with answers.open("a", encoding="utf-8") as file:
        for prompt in prompts:
            if key_of(prompt) not in known:
                print(json.dumps([key_of(prompt), answer(prompt)]), file=file, flush=True)


def report(prompts: list[Prompt], settings: TitleSettings, replies: Replies) -> list[str]:
    """Lists each ask with its title, or with the answer that was rejected, and then the counts."""
    answered = [(each, replies[key_of(each)]) for each in prompts if key_of(each) in replies]
    lines, accepted, copied = [], 0, 0
    for prompt, answer in answered:
        title = parse_title(answer, settings, prompt=prompt)
        accepted += title is not None
        copied += title is None and EXAMPLE_SUBJECT in answer.casefold()
        lines.append(repr(without_closing(prompt).user))
        lines.append(f"    {title!r}" if title else f"    rejected: {answer!r}")
    counts = f"{accepted} of {len(answered)} accepted, {copied} copied from the example"
    return [*lines, f"{settings.title_style}: {counts}", ""]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("conversations", type=Path)
    parser.add_argument("answers", type=Path)
    parser.add_argument("--styles", nargs="+", choices=STYLES, default=STYLES)
    parser.add_argument("--count", type=int, default=30, help="how many asks to title")
    parser.add_argument("--max-characters", type=int, default=160, help="of one ask")
    parser.add_argument("--seed", type=int, default=0, help="another seed picks other asks")
    parser.add_argument("--not-english", action="store_true", help="only asks in other languages")
    parser.add_argument("--report", action="store_true", help="ask nothing, and only report")
    given = parser.parse_args()
    asks = first_asks(given.conversations, max_characters=given.max_characters, seed=given.seed)
    asks = [ask for ask in asks if language_of(ask) or not given.not_english]
    if not asks:
        parser.error(f"{given.conversations} has no first ask that is short enough")
    for style in given.styles:
        settings = session_defaults().model_copy(update={"title_style": style})
        prompts = [title_prompt(ask, settings) for ask in asks[: given.count]]
        if not given.report:
            run(prompts, given.answers, title_model(settings))
        print("\n".join(report(prompts, settings, read_replies(given.answers))))


if __name__ == "__main__":
    main()
