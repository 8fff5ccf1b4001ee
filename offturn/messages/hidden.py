"""Hidden rounds as messages: how they are marked, and how they return to a caller's history.

When the model calls one of the proxy's own tools, its reply takes several rounds. The caller gets
them as one reply without those calls. The transcript keeps the rounds as the model had them, and
on later requests they take the place of that one reply.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from hashlib import blake2b
from itertools import takewhile
from typing import NamedTuple, Self
from weakref import ref

from offturn.messages.encoding import encode
from offturn.messages.formats.erasure import erased
from offturn.messages.formats.placement import (
    refers_to_stored_item,
    stored_item_ids,
    with_reasoning_like,
)
from offturn.messages.hashing import hash_of, loose_text
from offturn.messages.message import HIDDEN_ID, Message, cached_on_message


@dataclass(frozen=True, kw_only=True)
class Note:
    """The `meta.hidden` of each message of a reply's rounds. It says where the reply stands."""

    count: int
    """How many messages came before it in the caller's history, without system messages."""
    after: str
    """A hash of those. If the caller edits one, the rounds stay away, as they may quote it."""
    reply: str
    """A hash of the reply that the caller got."""
    length: int
    """How many messages the rounds have."""
    index: int = 0
    """Which of them this is."""

    @classmethod
    def of(cls, message: Message) -> Self | None:
        """Returns None for other messages, also if a gateway's own `meta` looks like ours."""
        try:
            note = cls(**message.raw["meta"]["hidden"])
        except (LookupError, TypeError):
            return None
        kinds = map(type, (note.count, note.length, note.index, note.after, note.reply))
        return note if list(kinds) == [int, int, int, str, str] else None

    def on(self, message: Message) -> Message:
        return message.with_raw({**message.raw, "meta": {"id": HIDDEN_ID, "hidden": asdict(self)}})


class HiddenReply(NamedTuple):
    note: Note
    messages: Sequence[Message]


class Replacement(NamedTuple):
    """The messages that take the place of `history[start:stop]`."""

    start: int
    stop: int
    messages: Sequence[Message]


class _Found(NamedTuple):
    replacements: Sequence[Replacement]
    reach: int
    """The index of the last message that the search read."""
    last: Callable[[], Message | None]
    """A weak reference to that message."""


def hide(
    history: Sequence[bytes], rounds: Sequence[Message], shown: Sequence[Message]
) -> HiddenReply:
    """Marks the rounds that followed a caller's history, and that it got as `shown`.

    `history` has the `loose_hash` of each of the caller's messages.
    """
    hashes = list(filter(None, history))
    after = blake2b(b"".join(hashes), digest_size=16).hexdigest()
    note = Note(count=len(hashes), after=after, reply=_reply_hash(shown), length=len(rounds))
    marked = [replace(note, index=index).on(each) for index, each in enumerate(rounds)]
    return HiddenReply(note, marked)


class HiddenReplies:
    """A session's replies that had hidden rounds."""

    def __init__(self, replies: Iterable[HiddenReply] = ()) -> None:
        self._replies = sorted(replies, key=lambda each: each.note.count)
        self.size = sum(_size(each) for reply in self._replies for each in reply.messages)
        ends = (reply.messages[-1] for reply in self._replies)
        self.shared_calls = {x.call_id for end in ends if end.role == "user" for x in end.results}
        """Our calls whose results must share a message with the caller's, which come next."""
        self._found: _Found | None = None

    @classmethod
    def of(cls, stored: Iterable[Message]) -> Self:
        """Groups stored messages by their reply, and leaves out a reply that lacks any of them."""
        groups: dict[Note, dict[int, Message]] = {}
        for message in stored:
            if note := Note.of(message):
                groups.setdefault(replace(note, index=0), {})[note.index] = message
        return cls(
            HiddenReply(note, [group[index] for index in sorted(group)])
            for note, group in groups.items()
            if len(group) == note.length
        )

    def adding(self, reply: HiddenReply) -> Self:
        return type(self)([reply, *self._replies])

    def put_back(self, history: Sequence[Message]) -> Sequence[Message]:
        """Returns a caller's history with the rounds in place, or itself if it has none of them.

        The interceptor reuses a `Message` only while all before it is unchanged. So the search is
        not repeated if the history still has the last message that it read.
        """
        if not self._replies:
            return history
        found = self._found
        if not (found and found.reach < len(history) and found.last() is history[found.reach]):
            found = self._found = self._search(history)
        messages: list[Message] = []
        done = 0
        for start, stop, rounds in found.replacements:
            messages += history[done:start]
            messages += rounds
            done = stop
        return [*messages, *history[done:]] if done else history

    def _search(self, history: Sequence[Message]) -> _Found:
        places = [index for index, each in enumerate(history) if not each.is_system]
        before, hashed, reach = blake2b(digest_size=16), 0, 0
        found: list[Replacement] = []
        for note, messages in self._replies:
            if note.count >= len(places):
                reach = len(history)
                break
            before.update(b"".join([loose_hash(history[at]) for at in places[hashed : note.count]]))
            hashed, start = note.count, places[note.count]
            following = (history[at] for at in range(start, len(history)))
            theirs = list(takewhile(lambda each: each.role == "assistant", following))
            reach = start + len(theirs)
            if not theirs or before.hexdigest() != note.after or (found and start < found[-1].stop):
                continue
            if _reply_hash(theirs) == note.reply or _refers_to(theirs, messages):
                found.append(
                    Replacement(start, reach, [_as_handed_back(x, theirs) for x in messages])
                )
        return _Found(found, reach, ref(history[reach]) if reach < len(history) else lambda: None)


@cached_on_message
def _size(message: Message) -> int:
    return len(encode(message.raw).data)


@cached_on_message
def loose_hash(message: Message) -> bytes:
    """Returns a hash of the message's role, words and call ids. A system message has none."""
    return b"" if message.is_system else bytes.fromhex(hash_of(message.role, loose_text([message])))


def _reply_hash(reply: Sequence[Message]) -> str:
    """Ignores white space, since clients join a reply's texts in their own ways."""
    return hash_of("".join(loose_text(reply).split()))


def _refers_to(theirs: Sequence[Message], ours: Sequence[Message]) -> bool:
    """Whether the caller hands back references to the reply's items, in place of their text."""
    references = stored_item_ids(filter(refers_to_stored_item, theirs))
    return not references.isdisjoint(stored_item_ids(ours))


def _as_handed_back(message: Message, theirs: Sequence[Message]) -> Message:
    """Gives a stored message the caller's own copies of its calls, which clients add fields to."""
    if message.role != "assistant" or _is_erased(message):
        return message
    copies = {(call.id, call.name): call.raw for each in theirs for call in each.unmarked.calls}
    swaps = ((call, copies.get((call.id, call.name), call.raw)) for call in message.calls)
    changed = message.with_parts_changed((call, copy) for call, copy in swaps if copy != call.raw)
    changed = with_reasoning_like(changed, theirs)
    if changed is message:
        return message
    return changed.with_raw({**changed.raw, "meta": message.raw["meta"]})


@cached_on_message
def _is_erased(message: Message) -> bool:
    return erased(message).raw == message.raw
