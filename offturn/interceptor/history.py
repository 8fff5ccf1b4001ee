"""A request's history, with the hashes by which its session is found.

Each request repeats the one before. So the parsed messages and hashes of that one are kept, and
only what is new is checked, parsed and hashed.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, Self

from msgspec import Raw

from offturn.jsonio import Json, loads
from offturn.messages import Message, parse
from offturn.messages.formats.http.requests import read_message
from offturn.messages.formats.marks import marks_in
from offturn.messages.hashing import common_prefix, content_hash, hash_of, loose_text
from offturn.messages.hidden import loose_hash
from offturn.messages.parts import Format, Media, Reasoning
from offturn.proofs import is_unguessable, is_unique

DISTINCTIVE = 20
"""A history of this weight holds more than a stranger could have written alike."""
WORTH_COPYING = 2000
"""A lighter beginning has nothing shrunk or summarised, so a branch needs no copy of it."""

_REPLY_BYTES_PER_WEIGHT = 20  # A scripted bot greets everybody alike, and at length.
_RECENT_RUNS = 24
_ENDING_RUNS = 4
_BYTES_PER_MESSAGE = 1700


class Run(NamedTuple):
    """One reply of the model's, or all that the caller sent between two replies.

    `key`, `weight` and `proof` describe the whole history up to the run's end.
    """

    stop: int = 0
    """The index after its last message."""
    is_reply: bool = False
    key: str = ""
    """A hash that sees through what clients change when they hand a history back."""
    weight: int = 0
    """How unlikely it is to be a stranger's: about the number of bytes that the person wrote."""
    proof: str | None = None
    """The latest long random id or signature in a reply."""
    own_key: str = ""
    has_unique_call: bool = False
    """These two describe the run alone."""

    def followed_by(self, messages: Sequence[Message], *, stop: int = 0) -> "Run":
        """Returns the next run, which consists of these messages."""
        is_reply = messages[0].role == "assistant"
        exact = [content_hash(each) for each in messages if _needs_exact_hash(each)]
        weight = sum(len(text.encode(errors="replace")) for m in messages for text in m.texts)
        results = (result for each in messages for result in each.results)
        weight += sum(len(each.text) for each in results if not is_unique(each.call_id))
        ids = [call.id for each in messages for call in each.calls]
        proof, has_unique_call = self.proof, any(map(is_unique, ids))
        if is_reply:
            weight //= _REPLY_BYTES_PER_WEIGHT
            # A signature is no part of the key, so only a call's id makes the key distinctive.
            weight += WORTH_COPYING * has_unique_call
            proof = next(filter(is_unguessable, [*ids, *_signatures(messages)]), proof)
        said = loose_text(messages), *exact
        key, own_key = hash_of(self.key, *said), hash_of(*said)
        return Run(stop, is_reply, key, self.weight + weight, proof, own_key, has_unique_call)


@dataclass(frozen=True)
class RequestHistory:
    salt: str
    """Every key begins with it, so that no other caller's history has the same."""
    items: list[Raw] = field(default_factory=list)
    """Each message's bytes."""
    raw: list[Json] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    loose_hashes: list[bytes] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    """They leave out system messages."""
    marked: list[int] = field(default_factory=list)
    """The indexes of the messages that carry cache marks."""
    size: int = 0
    """About how many bytes of memory it takes."""

    def advanced_to(self, items: list[Raw], format: Format) -> Self:
        """Returns the history of these messages. It raises `ValueError` if one is malformed."""
        shared = common_prefix(self.items, items)
        # A copy lets go of the body, which each of the given items is a view of.
        items = self.items[:shared] + [each.copy() for each in items[shared:]]
        messages = self.messages[:shared] + _parsed(items[shared:], format)
        new = [each.raw for each in messages[shared:]]
        marked = self.marked[: bisect_left(self.marked, shared)]
        marked += [index for index, raw in enumerate(new, shared) if marks_in(raw)]
        # The last run that is shared whole may go on in the new messages.
        whole = bisect_left(self.runs, shared + 1, key=attrgetter("stop"))
        runs = self.runs[: max(0, whole - 1)]
        runs += _runs_after(runs[-1] if runs else Run(key=self.salt), messages)
        hashes = self.loose_hashes[:shared] + list(map(loose_hash, messages[shared:]))
        size = self.size - _size(self.items[shared:]) + _size(items[shared:])
        raw = self.raw[:shared] + new
        return type(self)(self.salt, items, raw, messages, hashes, runs, marked, size)

    @property
    def is_prefilled(self) -> bool:
        """Whether the model is to continue a message, which the caller will join as it sees fit."""
        return bool(self.runs) and self.runs[-1].is_reply

    @property
    def asked(self) -> Run:
        """The run that the model is to answer."""
        return next((run for run in reversed(self.runs) if not run.is_reply), Run(key=self.salt))

    @property
    def ending(self) -> list[Run]:
        """The last few runs, of which `asked` is the last."""
        runs = self.runs[-_ENDING_RUNS - 1 :]
        return (runs[:-1] if self.is_prefilled else runs) or [self.asked]

    def looking_back(self) -> Iterator[Run]:
        """Yields the runs before `asked`, newest first: the recent ones, then ever fewer."""
        runs, back = self.runs, 2 + self.is_prefilled
        while back <= len(runs):
            yield runs[-back]
            back += 1 if back < _RECENT_RUNS or not runs[-back].is_reply else back // 2 * 2
        if len(runs) > _RECENT_RUNS:
            yield from runs[1::-1]

    def marked_among(self, messages: Sequence[Message]) -> list[int]:
        """Returns `marked` for a list that has this history's messages and perhaps others."""
        if messages is self.messages:
            return self.marked
        backwards = range(len(messages) - 1, -1, -1)
        wanted = (self.messages[index] for index in self.marked)
        found = (next((at for at in backwards if messages[at] is each), None) for each in wanted)
        return [at for at in found if at is not None]

    def continues(self, earlier: "RequestHistory") -> bool:
        """Says whether this history begins with another, which no stranger could have written."""
        run = earlier.asked
        index = bisect_left(self.runs, run.stop, key=attrgetter("stop"))
        return run.weight >= DISTINCTIVE and any(
            x.key == run.key for x in self.runs[index : index + 1]
        )


def key_of_ending(runs: Sequence[Run]) -> str | None:
    """Returns a hash of the last two exchanges, if a reply in them has a random call id.

    It finds the session of an agent that trims or rewrites the beginning of its history. Words
    alone would not do: anybody can repeat a scripted exchange, and then search what came before.
    """
    last = runs[-_ENDING_RUNS:]
    keys = [f"{run.is_reply} {run.own_key}" for run in last]
    is_proof = len(set(keys)) == _ENDING_RUNS and any(run.has_unique_call for run in last)
    return hash_of(*keys) if is_proof else None


def _parsed(items: list[Raw], format: Format) -> list[Message]:
    return [parse(read_message(loads(bytes(each))), format) for each in items]


def _size(items: list[Raw]) -> int:
    """Each message is kept as it came, parsed, and as it was sent on."""
    return 3 * sum(map(len, items)) + _BYTES_PER_MESSAGE * len(items)


def _runs_after(run: Run, messages: Sequence[Message]) -> Iterator[Run]:
    said = ((at, m) for at, m in enumerate(messages[run.stop :], run.stop) if not m.is_system)
    for _, group in groupby(said, lambda pair: pair[1].role == "assistant"):
        indexes, grouped = zip(*group, strict=True)
        run = run.followed_by(grouped, stop=indexes[-1] + 1)
        yield run


def _needs_exact_hash(message: Message) -> bool:
    """Words and ids do not tell two pictures apart, nor two calls that are both named `call_0`."""
    if message.is_plain:
        return False
    ids = [call.id for call in message.calls] + [result.call_id for result in message.results]
    has_media = any(isinstance(part, Media) for part in message.content)
    return has_media or not all(map(is_unique, ids))


def _signatures(messages: Sequence[Message]) -> Iterator[str]:
    """Yields the signatures of reasoning, and the ids that the Responses API gives to its items."""
    for message in messages:
        yield from (part.sealed for part in message.parts if isinstance(part, Reasoning))
        yield str(message.raw.get("id") or "")
