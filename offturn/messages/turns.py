"""User turns: where each starts, and what undoing one gives back."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from offturn.errors import NothingToUndo, NotRetryable
from offturn.jsonio import Json
from offturn.messages.asks import AskSettings, is_from_person
from offturn.messages.carriers import split_carrier
from offturn.messages.message import Message, parse
from offturn.messages.parts import Text


@dataclass(frozen=True)
class TurnPlace:
    """Where a transcript stands after a message."""

    turn: int = -1
    """The user turn that the message belongs to; -1 before the first."""
    asker: str | None = None
    """The author of the asks that have no reply yet: "" if unnamed, None once there is a reply."""


@dataclass(frozen=True)
class UndoneTurn:
    """What undoing a turn gives back to the client."""

    text: str
    content: Any
    """The ask as it was sent. Several asks give their strings joined, or all their blocks."""
    keep: list[Json]
    """The summaries that the turn carried, which stay as the new last messages."""


def advance(place: TurnPlace, message: Message | Json, settings: AskSettings) -> TurnPlace:
    """Returns the place after this message. One author's asks in a row belong to one turn."""
    message = parse(message)
    # Cutting at tool results would leave their calls unanswered, even if a person wrote there too.
    if message.role == "assistant" or message.has_results:
        return TurnPlace(place.turn)
    if not is_from_person(message, settings):
        return place
    author = message.meta("author") or ""
    return place if author == place.asker else TurnPlace(place.turn + 1, author)


def turn_starts(messages: Iterable[Json], settings: AskSettings) -> list[int]:
    """Returns the index of each user turn's first message."""
    starts: list[int] = []
    place = TurnPlace()
    for index, message in enumerate(messages):
        place = advance(place, message, settings)
        if place.turn == len(starts):
            starts.append(index)
    return starts


def pick_turn(requested: int, turns: int) -> int:
    """Returns the turn meant, from 0 at the oldest. A negative one counts back, at most to 0."""
    if turns == 0:
        raise NothingToUndo("The session has no user turn.")
    if requested >= turns:
        raise NothingToUndo(f"There is no such turn; the newest is turn {turns - 1}.")
    return requested if requested >= 0 else max(0, turns + requested)


def undo_turn(
    messages: Iterable[Json], settings: AskSettings, *, retry: bool, require_carrier: bool
) -> UndoneTurn:
    """Reads the asks of the turn with which `messages` begin, and ignores what follows them."""
    asks, keep = [], []
    for message in _opening_asks(map(parse, messages), settings):
        carrier = split_carrier(message)
        asks.append(carrier.ask if carrier else message)
        if carrier:
            keep.append(carrier.summary.raw)
    if not asks:
        raise NothingToUndo("No user turn starts there.")
    if require_carrier and not keep:
        raise NothingToUndo("That turn carries no summary.")
    parts = [part for ask in asks for part in ask.content]
    if retry and not all(isinstance(part, Text) for part in parts):
        raise NotRetryable("The turn holds more than text. Undo it and resend its content.")
    between_parts = "" if retry else "\n"
    text = "\n\n".join(filter(None, (between_parts.join(ask.texts) for ask in asks)))
    only_strings = all(isinstance(ask.raw_content, str) for ask in asks)
    return UndoneTurn(text, text if only_strings else [part.raw for part in parts], keep)


def _opening_asks(messages: Iterable[Message], settings: AskSettings) -> Iterator[Message]:
    rest = iter(messages)
    if (first := next(rest, None)) is None:
        return
    # It started the turn when it was stored, whatever the settings have come to say since.
    yield first
    opened = TurnPlace(0, first.meta("author") or "")
    for message in rest:
        if advance(opened, message, settings) != opened:
            return
        if is_from_person(message, settings):
            yield message
