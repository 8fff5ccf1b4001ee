"""What a person said in a message, without what their gateway added."""

from offturn.history.messages import has_results, is_text, parts, texts
from offturn.jsonio import Json
from offturn.messages.carriers import holds_summary, split_carrier
from offturn.messages.scaffolding import MENTION, scaffolding
from offturn.titles.settings import TitleSettings

_IDE_REQUEST = "## My request for Codex:"


def ask_of(message: Json, settings: TitleSettings) -> str | None:
    """The ask, or None for another role, a tool result, machine text or a message with no words."""
    words, _ = _read(message, settings)
    if words and _IDE_REQUEST in words:
        words = _peel([words.rpartition(_IDE_REQUEST)[2]], settings)
    if words and "<" in words:
        words = MENTION.sub("", words)
    return (words or "").strip() or None


def is_from_person(message: Json, settings: TitleSettings) -> bool:
    """Also true of an image alone, and of a bare mention, which have no ask."""
    words, own = _read(message, settings)
    if words is not None:
        return True
    if own is None or has_results(own):
        return False
    return any(not is_text(part) and part["type"] != "compaction" for part in parts(own))


def _read(message: Json, settings: TitleSettings) -> tuple[str | None, Json | None]:
    """The person's words, and the message that is left when a summary is taken out."""
    if message["role"] != "user":
        return None, None
    content = message.get("content")
    own_texts = [content] if isinstance(content, str) else texts(message)
    if holds_summary(own_texts):
        if (carrier := split_carrier(message)) is None:
            return None, None
        message, own_texts = carrier.ask, texts(carrier.ask)
    return _peel(own_texts, settings), message


def _peel(own_texts: list[str], settings: TitleSettings) -> str | None:
    return scaffolding(settings.wrapper_tags, settings.machine_prefixes).peel(own_texts)
