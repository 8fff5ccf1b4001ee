"""A message as people read it, in the same plain shape whichever format it is in."""

from collections.abc import Iterator
from typing import Literal, NotRequired, TypedDict

from offturn.messages.formats.common import json_text
from offturn.messages.formats.repair import sendable
from offturn.messages.message import Message
from offturn.messages.parts import Call, Media, Opaque, Part, Reasoning, Result, Text


class ShownPart(TypedDict):
    kind: Literal["text", "call", "result", "reasoning", "media", "other"]
    name: str
    """The tool that a call names, the kind of media, or the provider's name for anything else."""
    text: str
    """The words, or a call's arguments. Media has only its file name, if any."""
    id: NotRequired[str]
    """The id that a call shares with its results."""
    failed: NotRequired[bool]
    """Whether a result is an error."""


def shown_parts(message: Message) -> list[ShownPart]:
    """Lists a message's parts. A result is followed by the media in it."""
    # A refusal may stand beside empty content, and it is then served as the content.
    is_blank = all(isinstance(part, Text) and part.is_blank for part in message.parts)
    parts = (sendable(message) or message).parts if is_blank else message.parts
    return [shown for part in parts for shown in _shown(part)]


def _shown(part: Part) -> Iterator[ShownPart]:
    match part:
        case Text():
            yield ShownPart(kind="text", name="", text=part.text)
        case Call():
            yield ShownPart(kind="call", name=part.name, text=json_text(part.arguments), id=part.id)
        case Result():
            yield ShownPart(
                kind="result", name="", text=part.text, id=part.call_id, failed=part.failed
            )
            for inner in part.parts:
                if not isinstance(inner, Text):
                    yield from _shown(inner)
        case Reasoning():
            yield ShownPart(kind="reasoning", name="", text=part.text)
        case Media():
            yield ShownPart(kind="media", name=part.kind, text=part.filename)
        case Opaque():
            yield ShownPart(kind="other", name=part.kind, text=part.text)
