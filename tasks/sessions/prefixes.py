"""Finds how much of a caller's history a session already has.

Each prefix of a history has a key, which is a running hash of its messages as a model would see
them. The keys of every history that was synced are stored, and so are those of every context that
was served. A context that comes back as a history therefore stands for the originals, whatever
was summarised, shrunk or added in it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import accumulate

from offturn.errors import Conflict
from offturn.jsonio import Json
from offturn.messages import parse
from offturn.messages.formats.comparison import comparison_key
from offturn.store import messages, prefixes
from offturn.store.records import optional
from offturn.store.session import Session
from offturn.tasks.sessions import transcript
from offturn.tasks.unit_of_work import UnitOfWork

_RECENT = 64
"""A history nearly always leaves the stored one within this many messages of its end."""


@dataclass(frozen=True, kw_only=True)
class Match:
    """Where a history leaves the transcript."""

    position: int
    """The last stored message that the history has too, or 0."""
    new: Sequence[Json]
    """The history's messages after that one."""
    new_keys: Sequence[str]
    key: str
    """The key of the whole history."""


@dataclass(frozen=True, kw_only=True)
class _Hashed:
    """How much of the last served context has been hashed. Only synced sessions have one."""

    epoch: int = 0
    count: int = 0
    key: str = ""
    upto: int = 0
    prompt_key: str = ""
    """The key of the session's `system`, if that context had it as its first message."""

    @classmethod
    def of(cls, session: Session) -> "_Hashed":
        stored = session.syncing
        return cls(
            epoch=optional(stored, "epoch", int, 0),
            count=optional(stored, "count", int, 0),
            key=optional(stored, "key", str, ""),
            upto=optional(stored, "upto", int, 0),
            prompt_key=optional(stored, "prompt", str, ""),
        )

    def save(self, session: Session) -> None:
        session.syncing = {
            "epoch": self.epoch,
            "count": self.count,
            "key": self.key,
            "upto": self.upto,
            "prompt": self.prompt_key,
        }


def match(work: UnitOfWork, session: Session, history: Sequence[Json], *, after: str = "") -> Match:
    """Compares a history with the transcript. It continues the history whose key is `after`."""
    if not after and history and _is_served_prompt(session, history[0]):
        history = history[1:]
    keys = _running_keys(after, history)
    count, position = _longest_known(work, session, keys)
    # Messages that came by `turn` have no keys until a sync first meets them.
    for stored in _stored_after(work, session, position) if count < len(history) else ():
        if _next_key(keys[count], stored.message) != keys[count + 1]:
            break
        count, position = count + 1, stored.position
        prefixes.put(work.tx, session.id, [(keys[count], position)])
        if count == len(history):
            break
    return Match(position=position, new=history[count:], new_keys=keys[count + 1 :], key=keys[-1])


def with_meta_as_sent(
    work: UnitOfWork, session: Session, history: Sequence[Json], found: Match
) -> Match:
    """Shortens a match to end before the first message that comes with another `meta`."""
    kept = history[: len(history) - len(found.new)]
    if not any(each.get("meta") for each in kept):
        return found
    position = 0
    for count, (sent, stored) in enumerate(
        zip(kept, _stored_after(work, session, 0), strict=False)
    ):
        if sent.get("meta") and sent["meta"] != stored.message.get("meta"):
            keys = _running_keys("", history)
            new_keys = keys[count + 1 :]
            return Match(position=position, new=history[count:], new_keys=new_keys, key=keys[-1])
        position = stored.position
    return found


def note_stored(
    work: UnitOfWork, session: Session, found: Match, stored: Sequence[messages.Stored]
) -> None:
    """Records where the new messages of a history were stored."""
    positions = [each.position for each in stored]
    prefixes.put(work.tx, session.id, zip(found.new_keys, positions, strict=True))
    _Hashed.of(session).save(session)


def note_served(
    work: UnitOfWork, session: Session, served: Sequence[Json], positions: Sequence[int], epoch: int
) -> None:
    """Records what a context stands for, in case a caller hands it back as its history.

    Each position is that of the newest stored message that the served one shows or summarises, or
    0 for a message of ours. Within an epoch a context only grows, so only its new part is hashed.
    """
    done = _Hashed.of(session)
    if done.epoch != epoch or not 0 < done.count < len(served):
        done = _start_of(served, positions, epoch)
    keys = _running_keys(done.key, served[done.count :])
    upto = list(accumulate(positions[done.count :], max, initial=done.upto))
    known = zip(keys[1:], upto[1:], strict=True)
    prefixes.put(work.tx, session.id, [(key, position) for key, position in known if position])
    # The last message may hold text for this call alone, so the next context hashes it again.
    more = max(0, len(keys) - 2)
    replace(done, count=done.count + more, key=keys[more], upto=upto[more]).save(session)


def copy_to_fork(
    work: UnitOfWork, source: Session, session: Session, *, upto: int, offset: int
) -> None:
    if source.syncing:
        prefixes.copy(work.tx, source.id, session.id, upto=upto, offset=offset)
        _Hashed(prompt_key=_Hashed.of(source).prompt_key).save(session)


def _start_of(served: Sequence[Json], positions: Sequence[int], epoch: int) -> _Hashed:
    """Leaves the session's `system` out of the keys, as callers may hand it back or not."""
    if not served or positions[0] or not parse(served[0]).is_system:
        return _Hashed(epoch=epoch)
    prompt, *following = (_next_key("", each) for each in served[:2])
    # If the history itself starts with the same message, that one must not be taken for ours.
    return _Hashed(epoch=epoch, count=1, prompt_key="" if prompt in following else prompt)


def _is_served_prompt(session: Session, message: Json) -> bool:
    return parse(message).is_system and _Hashed.of(session).prompt_key == _next_key("", message)


def _running_keys(start: str, history: Sequence[Json]) -> list[str]:
    """Returns `start`, and then the key of the history after each of these messages."""
    return list(accumulate(history, _next_key, initial=start))


def _next_key(key: str, message: Json) -> str:
    return blake2b(f"{key}:{comparison_key(parse(message))}".encode(), digest_size=12).hexdigest()


def _longest_known(work: UnitOfWork, session: Session, keys: Sequence[str]) -> tuple[int, int]:
    """Returns the index of the last key that stands for active messages, and its position."""
    indexes = range(len(keys) - 1, -1 if keys[0] else 0, -1)
    for group in (indexes[:_RECENT], indexes[_RECENT:]) if session.spans else ():
        known = prefixes.find(work.tx, session.id, [keys[index] for index in group])
        for index in group:
            if transcript.is_active(session, position := known.get(keys[index], 0)):
                return index, position
    if keys[0]:
        raise Conflict("The session no longer has the history named by after; send all of it.")
    return 0, 0


def _stored_after(work: UnitOfWork, session: Session, position: int) -> Iterator[messages.Stored]:
    if position < transcript.last_position(session):
        start = max(position, transcript.first_position(session) - 1)
        yield from messages.forwards(work.tx, session.id, after=start)
