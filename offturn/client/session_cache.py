"""What a client remembers of a session, so that only what is new travels in either direction.

All of it is a guess that the service checks. A wrong or lost entry costs a larger event or reply.
"""

import marshal
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Literal, Self

from offturn.errors import Invalid
from offturn.jsonio import Json, loads
from offturn.messages import check_message, parse
from offturn.messages.formats.repair import sendable
from offturn.messages.hashing import content_hash
from offturn.wire.decode import encode

CHECKPOINTS = 8
"""How many earlier syncs are remembered, so that an edit near the end is cheap too."""

_OF_ONE_REPLY = ("messages", "system", "omitted", "reused")
_ENTRY_BYTES = 1500
_CHECKPOINT_BYTES = 300
_FLAT_BYTES = 300
_OWN_BYTES = 800
_INDEX_BYTES = 50


@dataclass(frozen=True, slots=True)
class HashedHistory:
    """A history as two small hashes for each message."""

    exact: "array[int]" = field(default_factory=lambda: array("q"))
    """Hashes of the JSON, which are quick to make. They save working out the others again."""
    content: "array[int]" = field(default_factory=lambda: array("q"))
    """Each message's `content_hash`, which ignores cache marks, key order and the like."""
    pinned: frozenset[int] = frozenset()
    """The indexes of the messages with `meta.pin`, of which the service must hear too."""
    goes_out_as_sent: bool = False
    """Whether its messages are a provider's request already, and so need no mending."""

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
        metas = enumerate(each.get("meta") for each in messages)
        pinned = (at for at, meta in metas if isinstance(meta, dict) and meta.get("pin"))
        return cls(exact, content, frozenset(pinned))

    def __len__(self) -> int:
        return len(self.content)

    def first(self, length: int) -> "HashedHistory":
        pinned = frozenset(index for index in self.pinned if index < length)
        return replace(
            self, exact=self.exact[:length], content=self.content[:length], pinned=pinned
        )

    def agrees_with(self, other: "HashedHistory", length: int) -> bool:
        """Says whether the two histories have the same first `length` messages."""
        same_pins = all(index >= length for index in self.pinned ^ other.pinned)
        return same_pins and self.content[:length] == other.content[:length]


@dataclass(frozen=True, slots=True)
class CheckedHistory:
    """The interceptor's messages. They are checked and never changed, so they need no copies."""

    messages: list[Json]
    hashed: HashedHistory


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """An earlier sync, which a later one can name as `after`."""

    length: int
    history_id: str
    prompts: tuple[int, ...]
    """Hashes of its system prompt and its tools."""


@dataclass(frozen=True, slots=True, kw_only=True)
class FrozenContext:
    """A context that was served without a history. Each call gets a copy that it may change."""

    fields: Json
    """What the service said about it, such as its format, epoch and fingerprint."""
    system: str | list[Json] | None
    messages: list[Json]
    nested: list[int]
    """The indexes of the messages that hold a list or an object."""
    size: int

    @classmethod
    def of(cls, reply: Json, held: "FrozenContext | None") -> Self:
        """Takes a `context` reply, which may lack what it shares with the `held` context."""
        new = _with_reused(reply, held.messages) if held else reply["messages"]
        held = held if reply.get("omitted") else None
        numbered = enumerate(new, len(held.messages) if held else 0)
        nested = [at for at, each in numbered if _is_nested(each)]
        size = len(freeze([new, reply["system"]]))
        size += _FLAT_BYTES * len(new) + _OWN_BYTES * len(nested)
        return cls(
            fields=_whole_fields(reply, held.fields if held else None),
            system=held.system if held else reply["system"],
            messages=held.messages + new if held else new,
            nested=held.nested + nested if held else nested,
            size=(held.size if held else 0) + size,
        )

    def copy(self) -> Json:
        """Returns the whole context. Only its strings, which cannot change, are shared."""
        messages = list(map(dict.copy, self.messages))
        for index in self.nested:
            messages[index] = _copied(messages[index])
        return {**self.fields, "system": _copied(self.system), "messages": messages}


@dataclass(frozen=True, slots=True, kw_only=True)
class Overlay:
    """A context that was served for a history. It holds only the messages that differ from it.

    Nobody may change those messages, which all calls share.
    """

    fields: Json
    system: str | list[Json] | None
    history_length: int
    own: list[Json]
    """The messages that offturn changed or made, the last first."""
    origins: list[int | None]
    """The index in the history of each of the context's messages, or None for one of `own`."""
    order: list[int]
    """The same, with negative indexes into `own` in place of None."""
    size: int

    @classmethod
    def of(
        cls, reply: Json, held: "Overlay | None", history: list[Json], hashed: HashedHistory
    ) -> Self:
        """Takes a `context` reply, which may lack what it shares with the `held` context."""
        if held and reply.get("reused"):
            reply = reply | {"messages": _with_reused(reply, held.messages(history))}
        held = held if reply.get("omitted") else None
        origins = _origins(reply, history, hashed, start=held.history_length if held else 0)
        own = [each for each, at in zip(reply["messages"], origins, strict=True) if at is None]
        next_own = count(-1 - (len(held.own) if held else 0), -1)
        order = [next(next_own) if at is None else at for at in origins]
        size = (
            len(freeze([own, reply["system"]])) + _OWN_BYTES * len(own) + _INDEX_BYTES * len(order)
        )
        return cls(
            fields=_whole_fields(reply, held.fields if held else None),
            system=held.system if held else reply["system"],
            history_length=len(hashed),
            own=own[::-1] + (held.own if held else []),
            origins=(held.origins if held else []) + origins,
            order=(held.order if held else []) + order,
            size=(held.size if held else 0) + size,
        )

    def messages(self, history: list[Json]) -> list[Json]:
        """Returns the context, with the history's own objects where no rule changed one."""
        return list(map((history + self.own).__getitem__, self.order))

    def laid_over(self, history: list[Json]) -> Json:
        """Returns the fields of the context, followed by what the history has gained since."""
        messages = self.messages(history) + history[self.history_length :]
        origins = [*self.origins, *range(self.history_length, len(history))]
        return {**self.fields, "system": self.system, "messages": messages, "origins": origins}


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionCache:
    history: HashedHistory = field(default_factory=HashedHistory)
    """The history that was last synced."""
    checkpoints: tuple[Checkpoint, ...] = ()
    context: FrozenContext | Overlay | None = None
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

    def context_before(self, history: HashedHistory) -> Overlay | None:
        """Returns the held context, if `history` continues the one that it was served for."""
        held = self.context
        if isinstance(held, Overlay) and history.agrees_with(self.history, held.history_length):
            return held
        return None


def freeze(value: Any) -> bytes:
    """Returns JSON data as bytes that are equal for equal values."""
    try:
        return marshal.dumps(value, 2)  # This is several times quicker than JSON.
    except ValueError:  # It takes no subclasses, such as a role that is an enum.
        return marshal.dumps(loads(encode(value)), 2)


def thaw(frozen: bytes) -> Any:
    return marshal.loads(frozen)


def _is_nested(message: Json) -> bool:
    return any(isinstance(each, dict | list) for each in message.values())


def _copied(value: Any) -> Any:
    if type(value) is dict:
        return {name: x if type(x) is str else _copied(x) for name, x in value.items()}
    return list(map(_copied, value)) if type(value) is list else value


def _with_reused(reply: Json, held: Sequence[Json]) -> list[Json]:
    """Returns the reply's messages, with those of the held context where it names them."""
    messages = list(reply["messages"])
    for index, held_index in reply.get("reused", ()):
        messages[index] = held[held_index]
    return messages


def _whole_fields(reply: Json, held: Json | None) -> Json:
    """Returns what a reply says of the whole context, though it may have only the new messages."""
    fields = {name: value for name, value in reply.items() if name not in _OF_ONE_REPLY}
    if held:
        fields["changed"] = held["changed"] + [reply["omitted"] + at for at in reply["changed"]]
    return fields


def _origins(
    reply: Json, history: Sequence[Json], hashed: HashedHistory, *, start: int
) -> list[int | None]:
    """Returns the index in the history of each message of the reply that no rule changed.

    It goes from the end, because of two equal messages a compaction keeps the later one. Most
    messages are found next to the one before, and need not be hashed.
    """
    messages, changed = reply["messages"], set(reply["changed"])
    origins: list[int | None] = [None] * len(messages)
    by_hash: dict[int, list[int]] = {}
    later, shift = len(hashed), len(hashed) - len(messages)
    for at in reversed([at for at in range(len(messages)) if at not in changed]):
        index = at + shift
        if index < start or history[index] != messages[at]:
            for each in () if by_hash else range(start, len(hashed)):
                by_hash.setdefault(hashed.content[each], []).append(each)
            if not (equal := by_hash.get(hash(content_hash(parse(messages[at]))))):
                continue
            index = equal[max(0, bisect_left(equal, later) - 1)]
            own = parse(history[index]).unmarked
            if not hashed.goes_out_as_sent and sendable(own) is not own:
                continue  # A provider would refuse the caller's copy, but not the stored one.
        origins[at] = later = index
        shift = index - at
    return origins


def _checked_hash(index: int, message: Json) -> int:
    try:
        return hash(content_hash(parse(check_message(message))))
    except ValueError as error:
        raise Invalid(f"messages.{index}: {error}") from None
