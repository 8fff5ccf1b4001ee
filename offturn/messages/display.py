"""A message as people read it, in the same plain shape whichever format it is in."""

from collections.abc import Iterator
from typing import Literal, TypedDict

from offturn.messages.formats.common import json_text
from offturn.messages.message import Message
from offturn.messages.parts import Call, Media, Opaque, Part, Reasoning, Result, Text


class ShownPart(TypedDict):
    kind: Literal["text", "call", "result", "reasoning", "media", "other"]
    name: str
    """The tool that a call names, the kind of media, or the provider's name for anything else."""
    text: str
    """The words, or a call's arguments. Media has none, so that nothing it names is loaded."""


def shown_parts(message: Message) -> list[ShownPart]:
    """Lists a message's parts. A result is followed by the media in it."""
    return [shown for part in message.parts for shown in _shown(part)]


def _shown(part: Part) -> Iterator[ShownPart]:
    match part:
        case Text():
            yield ShownPart(kind="text", name="", text=part.text)
        case Call():
            yield ShownPart(kind="call", name=part.name, text=json_text(part.arguments))
        case Result():
            yield ShownPart(kind="result", name="", text=part.text)
            for inner in part.parts:
                if not isinstance(inner, Text):
                    yield from _shown(inner)
        case Reasoning():
            yield ShownPart(kind="reasoning", name="", text=part.text)
        case Media():
            yield ShownPart(kind="media", name=part.kind, text="")
        case Opaque():
            yield ShownPart(kind="other", name=part.kind, text=part.text)
