"""What a person said in a message, without what their gateway added."""

from pydantic import BaseModel, ConfigDict, Field

from offturn.jsonio import Json
from offturn.messages.carriers import holds_summary, split_carrier
from offturn.messages.message import Message, parse
from offturn.messages.parts import Text
from offturn.messages.scaffolding import MENTION, scaffolding

_IDE_REQUEST = "## My request for Codex:"


class AskSettings(BaseModel):
    """A session's settings for telling a person's words from a program's."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    wrapper_tags: tuple[str, ...] = Field(
        default=(),
        max_length=64,
        description="Elements with these tags are machine text when they come before an ask.",
    )
    machine_prefixes: tuple[str, ...] = Field(
        default=(),
        max_length=64,
        description="A user message that starts with one of these is a machine's, and no ask.",
    )


def ask_of(message: Message | Json, settings: AskSettings) -> str | None:
    """Returns the ask, or None for another role, a tool result, machine text or no words at all."""
    words, _ = _read(parse(message), settings)
    if words and _IDE_REQUEST in words:
        words = _persons_words([words.rpartition(_IDE_REQUEST)[2]], settings)
    if words and "<" in words:
        words = MENTION.sub("", words)
    return (words or "").strip() or None


def is_from_person(message: Message | Json, settings: AskSettings) -> bool:
    """Whether a person sent it. An image alone or a bare mention is a person's, but has no ask."""
    words, own = _read(parse(message), settings)
    if words is not None:
        return True
    if own is None or own.has_results:
        return False
    return any(not isinstance(part, Text) and part not in own.compactions for part in own.content)


def _read(message: Message, settings: AskSettings) -> tuple[str | None, Message | None]:
    """Returns the person's words, and the message that is left when a summary is taken out."""
    if message.role != "user":
        return None, None
    own_texts = message.texts
    if holds_summary(own_texts):
        if (carrier := split_carrier(message)) is None:
            return None, None
        message, own_texts = carrier.ask, carrier.ask.texts
    return _persons_words(own_texts, settings), message


def _persons_words(own_texts: list[str], settings: AskSettings) -> str | None:
    return scaffolding(settings.wrapper_tags, settings.machine_prefixes).persons_words(own_texts)
