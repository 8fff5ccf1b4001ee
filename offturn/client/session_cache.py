"""What a client remembers of a session, so that only what is new travels in either direction.

All of it is a guess that the service checks. A wrong or lost entry costs a larger event or reply.
"""

import marshal
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal, Self

from offturn.errors import Invalid
from offturn.jsonio import Json, loads
from offturn.messages import Message, check_message, parse
from offturn.messages.hashing import content_hash
from offturn.wire.decode import encode

CHECKPOINTS = 8
"""How many earlier syncs are remembered, so that an edit near the end is cheap too."""

_OF_ONE_REPLY = ("messages", "system", "omitted")
_ENTRY_BYTES = 1500
_CHECKPOINT_BYTES = 300
_PIECE_BYTES = 100


@dataclass(frozen=True, slots=True)
class HashedHistory:
    """A history as two small hashes for each message."""

    exact: "array[int]" = field(default_factory=lambda: array("q"))
    """Hashes of the JSON, which are quick to make. They save working out the others again."""
    content: "array[int]" = field(default_factory=lambda: array("q"))
    """Each message's `content_hash`, which ignores cache marks, key order and the like."""

    @classmethod
    def of(cls, messages: Sequence[Json], earlier: "HashedHistory") -> Self:
        """Hashes a history, and refuses a malformed message. Most of it is known from `earlier`."""
        exact = array("q", map(hash, map(freeze, messages)))
        if exact[: len(earlier)] == earlier.exact:
            content, known = earlier.content[:], {}
        else:
            content, known = array("q"), dict(zip(earlier.exact, earlier.content, strict=True))
        for index in range(len(content), len(exact)):
            content.append(known.get(exact[index]) or _checked_hash(index, messages[index]))
        return cls(exact, content)

    @classmethod
    def of_parsed(cls, messages: Sequence[Message]) -> Self:
        """Hashes messages that are checked already. Each keeps its hash for the next call."""
        content = array("q", map(hash, map(content_hash, messages)))
        return cls(content, content)

    def __len__(self) -> int:
        return len(self.content)

    def first(self, count: int) -> "HashedHistory":
        return HashedHistory(self.exact[:count], self.content[:count])

    def agrees_with(self, other: "HashedHistory", count: int) -> bool:
        """Says whether the two histories have the same first `count` messages."""
        return self.content[:count] == other.content[:count]


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """An earlier sync, which a later one can name as `after`."""

    length: int
    history_id: str
    prompts: tuple[int, ...]
    """Hashes of its system prompt and its tools."""


@dataclass(frozen=True, slots=True, kw_only=True)
class HeldContext:
    """A served context. Callers change what they get, so it is frozen, and thawed for each."""

    fields: Json
    """What the service said about it, such as its format, epoch and fingerprint."""
    system: bytes
    pieces: tuple[range | bytes, ...]
    """Runs of its messages. A run that no rule changed is just a range of the caller's history."""
    history_length: int | None
    """How long the history was that it was served for, or None if the caller gave no history."""
    size: int

    @classmethod
    def of(
        cls, reply: Json, held: "HeldContext | None", history: HashedHistory | None = None
    ) -> Self:
        """Takes a `context` reply, which may be only what follows the context that is `held`."""
        held = held if reply.get("omitted") else None
        start = (held and held.history_length) or 0
        origins = {} if history is None else _origins(reply, history, start=start)
        pieces = list(held.pieces if held else ())
        system = held.system if held else freeze(reply["system"])
        size = held.size if held else len(system)
        for is_own, run in groupby(range(len(reply["messages"])), origins.__contains__):
            if is_own:
                for index in map(origins.__getitem__, run):
                    _add_index(pieces, index)
            else:
                pieces.append(frozen := freeze([reply["messages"][at] for at in run]))
                size += _PIECE_BYTES + len(frozen)
        fields = {name: value for name, value in reply.items() if name not in _OF_ONE_REPLY}
        if held:
            changed = [reply["omitted"] + at for at in reply["changed"]]
            fields["changed"] = held.fields["changed"] + changed
        return cls(
            fields=fields,
            system=system,
            pieces=tuple(pieces),
            history_length=None if history is None else len(history),
            size=size,
        )

    def thawed(self, history: Sequence[Json] = ()) -> Json:
        """Returns the context's fields, with the history's own objects where no rule changed one.

        What the history has gained since the context was served is added at the end.
        """
        messages: list[Json] = []
        origins: list[int | None] = []
        for piece in (*self.pieces, range(self.history_length or 0, len(history))):
            if isinstance(piece, range):
                messages += history[piece.start : piece.stop]
                origins += piece
            else:
                messages += thaw(piece)
                origins += [None] * (len(messages) - len(origins))
        fields = {**self.fields, "system": thaw(self.system), "messages": messages}
        return fields if self.history_length is None else fields | {"origins": origins}


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionCache:
    history: HashedHistory = field(default_factory=HashedHistory)
    """The history that was last synced."""
    checkpoints: tuple[Checkpoint, ...] = ()
    context: HeldContext | None = None
    system: bytes | None = None
    """The system prompt that was last given, frozen. It stays if a call leaves it out."""
    undelivered: Literal["bypassed", "context_lost"] | None = None
    """The flag for the next sync, if the model did not get the service's latest context. Signed
    thinking is valid only after the context that it was written from."""

    @property
    def size(self) -> int:
        """About how many bytes of memory it takes."""
        hashes = 2 * self.history.exact.itemsize * len(self.history)
        held = len(self.system or b"") + (self.context.size if self.context else 0)
        return _ENTRY_BYTES + _CHECKPOINT_BYTES * len(self.checkpoints) + hashes + held

    def context_before(self, history: HashedHistory) -> HeldContext | None:
        """Returns the held context, if `history` continues the one that it was served for."""
        length = self.context.history_length if self.context else None
        return self.context if length and history.agrees_with(self.history, length) else None


def freeze(value: Any) -> bytes:
    """Returns JSON data as bytes that are equal for equal values."""
    try:
        return marshal.dumps(value, 2)  # This is several times quicker than JSON.
    except ValueError:  # It takes no subclasses, such as a role that is an enum.
        return marshal.dumps(loads(encode(value)), 2)


def thaw(frozen: bytes) -> Any:
    return marshal.loads(frozen)


def _add_index(pieces: list[range | bytes], index: int) -> None:
    last = pieces[-1] if pieces else None
    if isinstance(last, range) and last.stop == index:
        pieces[-1] = range(last.start, index + 1)
    else:
        pieces.append(range(index, index + 1))


def _origins(reply: Json, history: HashedHistory, *, start: int) -> dict[int, int]:
    """Maps each message of the reply that no rule changed to its index in the history.

    It goes from the end, because of two equal messages a compaction keeps the later one.
    """
    indexes: dict[int, list[int]] = {}
    for index in range(start, len(history)):
        indexes.setdefault(history.content[index], []).append(index)
    changed, origins = set(reply["changed"]), {}
    for at, message in reversed(list(enumerate(reply["messages"]))):
        if at not in changed and (found := indexes.get(hash(content_hash(parse(message))))):
            origins[at] = found.pop()
    return origins


def _checked_hash(index: int, message: Json) -> int:
    try:
        return hash(content_hash(parse(check_message(message))))
    except ValueError as error:
        raise Invalid(f"messages.{index}: {error}") from None
