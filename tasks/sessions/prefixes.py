"""Finds how much of a caller's history a session already has.

Each prefix of a history has a key, which is a running hash of its messages as a model would see
them. The keys of every history that was synced are stored, and so are those of every context that
was served. A context that comes back as a history therefore stands for the originals, whatever
was summarised, shrunk or added in it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from offturn.context.render.rendered import Rendered
from offturn.errors import Conflict
from offturn.jsonio import Json
from offturn.messages import Message, parse
from offturn.messages.hashing import content_hash, prefix_hashes
from offturn.store import messages, prefixes
from offturn.store.session import Session
from offturn.tasks.sessions import transcript
from offturn.tasks.sessions.sync_state import SyncState
from offturn.tasks.unit_of_work import UnitOfWork

_RECENT = 64
"""A history nearly always leaves the stored one within this many messages of its end."""


@dataclass(frozen=True, kw_only=True)
class Match:
    """Where a history leaves the transcript."""

    position: int
    """The last stored message that the history has too, or 0."""
    new: Sequence[Message]
    """The history's messages after that one."""
    new_keys: Sequence[str]
    key: str
    """The key of the whole history."""


def match(work: UnitOfWork, session: Session, history: Sequence[Json], *, after: str = "") -> Match:
    """Compares a history with the transcript. It continues the history whose key is `after`."""
    if not after and history and is_served_prompt(session, history[0]):
        history = history[1:]
    parsed = list(map(parse, history))
    keys = prefix_hashes(map(content_hash, parsed), after)
    count, position = _longest_known(work, session, keys)
    # Messages that came by `turn` have no keys until a sync first meets them.
    for stored in _stored_after(work, session, position) if count < len(history) else ():
        if stored.content_hash != content_hash(parsed[count]):
            break
        count, position = count + 1, stored.position
        prefixes.put(work.tx, session.id, [(keys[count], position)])
        if count == len(history):
            break
    return Match(position=position, new=parsed[count:], new_keys=keys[count + 1 :], key=keys[-1])


def note_stored(work: UnitOfWork, session: Session, found: Match, positions: Sequence[int]) -> None:
    """Records the positions of a history's last messages."""
    keys = found.new_keys[len(found.new_keys) - len(positions) :]
    prefixes.put(work.tx, session.id, zip(keys, positions, strict=True))
    if not session.syncing:
        SyncState().save(session)


def note_served(work: UnitOfWork, session: Session, served: Rendered, epoch: int | None) -> None:
    """Records what a context stands for, in case a caller hands it back as its history.

    Within an epoch a context only grows, so only its new part is hashed.
    """
    done = SyncState.of(session)
    if done.epoch != epoch or not 0 < done.hashed < len(served.messages):
        done = _before_context(done, served, epoch or 0)
    ours = int(_has_our_prompt(served))
    if len(served.changed) <= ours and len(served.messages) - ours == transcript.length(session):
        # It is the history as it was sent, whose hashes a sync stores by itself.
        done.save(session)
        return
    keys = _running_keys(done.key, served.messages[done.hashed :])
    # A served message has the position of the newest one that it shows, or 0 if we placed it.
    upto = list(accumulate(served.positions[done.hashed :], max, initial=done.upto))
    if len(upto) > 1 and not served.positions[-1]:
        upto[-1] = transcript.last_position(session)
    # What we put before a summary could as well be the start of a real chat, so it gets no key.
    summary = next((mark["index"] for mark in served.marks if mark["kind"] == "summary"), 0)
    first = 1 + max(0, summary - done.hashed)
    known = zip(keys[first:], upto[first:], strict=True)
    prefixes.put(work.tx, session.id, [(key, position) for key, position in known if position])
    # The last message may hold text for this call alone, so the next context hashes it again.
    more = max(0, len(keys) - 2)
    done.save(session, hashed=done.hashed + more, key=keys[more], upto=upto[more])


def start_again(work: UnitOfWork, session: Session, history: Sequence[Json], position: int) -> None:
    """Forgets every key, and records that this history stands for the messages up to a position."""
    prefixes.remove(work.tx, session.id, start=0)
    prefixes.put(work.tx, session.id, [(_running_keys("", history)[-1], position)])
    SyncState.of(session).without_context(prompt_key="").save(session)


def copy_to_fork(
    work: UnitOfWork, source: Session, session: Session, *, upto: int, offset: int
) -> None:
    if source.syncing:
        prefixes.copy(work.tx, source.id, session.id, upto=upto, offset=offset)
        state = SyncState.of(source).without_context()
        state.save(session, changing=[each + offset for each in state.changing if each <= upto])


def is_served_prompt(session: Session, message: Json) -> bool:
    """Says whether the message is the session's `system`, as the last context had it."""
    return parse(message).is_system and SyncState.of(session).prompt_key == _next_key("", message)


def _before_context(state: SyncState, served: Rendered, epoch: int) -> SyncState:
    """Leaves the session's `system` out of the keys, as callers may hand it back or not."""
    state = state.without_context(epoch=epoch, prompt_key="")
    if not _has_our_prompt(served):
        return state
    prompt, *following = (_next_key("", each) for each in served.messages[:2])
    # If the history itself starts with the same message, that one must not be taken for ours.
    return state.without_context(hashed=1, prompt_key="" if prompt in following else prompt)


def _has_our_prompt(served: Rendered) -> bool:
    """Says whether the context's first message is the session's `system`."""
    return bool(served.messages) and not served.positions[0] and parse(served.messages[0]).is_system


def _running_keys(start: str, history: Sequence[Json]) -> list[str]:
    """Returns `start`, and then the key of the history after each of these messages."""
    return prefix_hashes((content_hash(parse(each)) for each in history), start)


def _next_key(key: str, message: Json) -> str:
    return _running_keys(key, [message])[-1]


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
