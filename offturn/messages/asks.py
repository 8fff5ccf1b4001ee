"""What a person said in a message, without what their gateway added."""

from offturn.jsonio import Json
from offturn.messages.carriers import holds_summary, split_carrier
from offturn.messages.message import Message, parse
from offturn.messages.parts import Text
from offturn.messages.scaffolding import MENTION, scaffolding
from offturn.titles.settings import TitleSettings

_IDE_REQUEST = "## My request for Codex:"


def ask_of(message: Message | Json, settings: TitleSettings) -> str | None:
    """The ask, or None for another role, a tool result, machine text or a message with no words."""
    words, _ = _read(parse(message), settings)
    if words and _IDE_REQUEST in words:
        words = _peel([words.rpartition(_IDE_REQUEST)[2]], settings)
    if words and "<" in words:
        words = MENTION.sub("", words)
    return (words or "").strip() or None


def is_from_person(message: Message | Json, settings: TitleSettings) -> bool:
    """Also true of an image alone, and of a bare mention, which have no ask."""
    words, own = _read(parse(message), settings)
    if words is not None:
        return True
    if own is None or own.has_results:
        return False
    return any(not isinstance(part, Text) and part not in own.compactions for part in own.content)


def _read(message: Message, settings: TitleSettings) -> tuple[str | None, Message | None]:
    """The person's words, and the message that is left when a summary is taken out."""
    if message.role != "user":
        return None, None
    own_texts = message.texts
    if holds_summary(own_texts):
        if (carrier := split_carrier(message)) is None:
            return None, None
        message, own_texts = carrier.ask, carrier.ask.texts
    return _peel(own_texts, settings), message


def _peel(own_texts: list[str], settings: TitleSettings) -> str | None:
    return scaffolding(settings.wrapper_tags, settings.machine_prefixes).peel(own_texts)
