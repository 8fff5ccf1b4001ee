"""What is searchable in a message, and how it is divided into passages."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from offturn.context.compaction.summariser import ref_of
from offturn.context.recall.quotation import Quote
from offturn.messages import Call, Message, Part, Result, parse, readable
from offturn.messages.formats.erasure import ERASED
from offturn.messages.speakers import full_name
from offturn.store.messages import Stored
from offturn.tool_names import retrieval_tool_name

PASSAGE_CHARACTERS = 800

_BREAKS = ("\n", ". ", "。", ", ", " ", ",", "，", "、")
"""Where a passage may end, with the best place first."""


@dataclass(frozen=True, kw_only=True)
class Document:
    """One tool result, or the rest of a message."""

    ref: str
    role: str
    speaker: str | None
    at: float | None
    text: str

    def passages(self) -> Iterator[tuple[int, int]]:
        """Yields the start and the stop of each passage."""
        text, start = self.text, 0
        while len(text) - start > PASSAGE_CHARACTERS:
            earliest, latest = start + PASSAGE_CHARACTERS // 2, start + PASSAGE_CHARACTERS
            stops = (text.rfind(each, earliest, latest) + len(each) for each in _BREAKS)
            stop = next((each for each in stops if each > earliest), latest)
            yield start, stop
            start = stop
        if start < len(text):
            yield start, len(text)

    def quote(self, start: int, stop: int) -> Quote:
        text = "…" * (start > 0) + self.text[start:stop].strip() + "…" * (stop < len(self.text))
        return Quote(ref=self.ref, role=self.role, speaker=self.speaker, at=self.at, text=text)


def retrieval_calls(message: Message) -> dict[str, bool]:
    """Tells for each of the message's calls, by its id, whether it calls a retrieval tool."""
    return {call.id: bool(retrieval_tool_name(call.name)) for call in message.calls}


def documents(stored: Stored, *, skipping: Collection[str] = ()) -> dict[int, Document]:
    """Returns the message's results under their numbers from 1, and the rest of it under 0.

    Calls of the retrieval tools are left out, and so are the results of the calls in `skipping`.
    Otherwise a model's search would find itself, and the copies that earlier searches made.
    """
    message = parse(stored.message)
    found = {
        index + 1: Document(
            ref=ref_of(stored.id, message, index),
            role="tool",
            speaker=None,
            at=stored.at,
            text=readable(result.parts),
        )
        for index, result in enumerate(message.results)
        if result.call_id not in skipping
    }
    text = plain_text(part for part in message.parts if _is_own(part))
    found[0] = Document(
        ref=stored.id, role=message.role, speaker=full_name(message), at=stored.at, text=text
    )
    return {number: each for number, each in found.items() if each.text != ERASED}


def plain_text(parts: Iterable[Part]) -> str:
    """Returns all that can be read in these parts, including their calls and results."""
    return "\n".join(filter(None, map(_part_text, parts)))


def _part_text(part: Part) -> str:
    if isinstance(part, Result):
        return readable(part.parts)
    if not isinstance(part, Call):
        return readable([part])
    # Arguments are unescaped, so that their words and lines stay apart.
    lines = [f"call {part.name}"]
    for name, value in part.parsed().items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        lines.append(f"  {name}: {text}")
    return "\n".join(lines)


def _is_own(part: Part) -> bool:
    """Tells whether the part belongs in the document of the message itself."""
    if isinstance(part, Call):
        return not retrieval_tool_name(part.name)
    return not isinstance(part, Result)
