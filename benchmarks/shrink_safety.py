"""Checks on real data that shrinking keeps what an agent goes on to need.

    python -m benchmarks.shrink_safety edits conversations.jsonl
    python -m benchmarks.shrink_safety ci ci-logs.jsonl

`edits` takes rows of `{"messages"}` in OpenAI's chat shape. Where an edit quotes text that an
earlier result held, the shrunk results must still hold it. `ci` takes rows of `{"log", "signals"}`,
and each signal must be in the shrunk log. The exit status is 1 if anything was lost.
Both measure the lossy forms, which a session gets only with `retrieval`.
"""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from offturn.context.shrink import describe_call, shrink
from offturn.context.tokens.text import count_tokens

_QUOTING_ARGUMENTS = ("old_string", "old_str", "oldText", "old_text")
_LINE_NUMBER = re.compile(r"^ *\d+[\t→]", re.MULTILINE)


def quotations(messages: list[dict[str, Any]]) -> Iterator[tuple[str, bool]]:
    """Each text that an edit quotes from an earlier result, and whether it is still shown."""
    calls, earlier = {}, dict[str, str]()
    originals: list[str] = []
    served: list[str] = []
    for number, message in enumerate(messages):
        for call in message.get("tool_calls") or ():
            arguments = json.loads(call["function"]["arguments"])
            calls[call["id"]] = describe_call(call["function"]["name"], arguments)
            for quoted in filter(None, map(arguments.get, _QUOTING_ARGUMENTS)):
                if any(quoted in text for text in originals):
                    yield quoted, any(quoted in text for text in served)
        if message["role"] == "tool" and isinstance(text := message["content"], str):
            ref = f"m{number}"
            shrunk = shrink(text, ref=ref, earlier=earlier, call=calls.get(message["tool_call_id"]))
            if not (shrunk and shrunk.points_to):
                earlier[ref] = text
            originals.append(_LINE_NUMBER.sub("", text))
            served.append(_LINE_NUMBER.sub("", shrunk.text if shrunk else text))


def check_edits(rows: list[dict[str, Any]]) -> list[str]:
    found = [each for row in rows for each in quotations(row["messages"])]
    lost = [quoted for quoted, is_shown in found if not is_shown]
    print(f"{len(found)} edits quote an earlier result; {len(lost)} quote text that was removed.")
    return lost


def check_ci(rows: list[dict[str, Any]]) -> list[str]:
    before = after = 0
    lost = []
    for row in rows:
        shrunk = shrink(row["log"], ref="m3")
        text = shrunk.text if shrunk else row["log"]
        before, after = before + count_tokens(row["log"]), after + count_tokens(text)
        lost += [signal for signal in row["signals"] if signal not in text]
    signals = sum(len(row["signals"]) for row in rows)
    print(f"{1 - after / before:.1%} of tokens saved; {len(lost)} of {signals} signals lost.")
    return lost


def main() -> None:
    checks = {"edits": check_edits, "ci": check_ci}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=checks)
    parser.add_argument("path", type=Path)
    given = parser.parse_args()
    lines = given.path.read_text(encoding="utf-8-sig").split("\n")
    lost = checks[given.check]([json.loads(line) for line in lines if line.strip()])
    for text in lost:
        print(f"Lost: {text[:200]!r}")
    raise SystemExit(bool(lost))


if __name__ == "__main__":
    main()
