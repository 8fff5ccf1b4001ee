"""Finds how much of a caller's history a session already has.

The prefix hashes of every history that was synced are stored, each with the position of the last
message that it covers. So are those of every context that was served. A context that comes back as
a history therefore stands for the originals, whatever was summarised, shrunk or added in it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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
    new_hashes: Sequence[str]
    """The prefix hash of the history up to each of those."""
    history_hash: str
    """The prefix hash of the whole history, or "" if it is empty."""


def match(work: UnitOfWork, session: Session, history: Sequence[Json], *, after: str = "") -> Match:
    """Compares a history with the transcript. `after` is the hash of what it continues."""
    if not after and history and is_served_prompt(session, history[0]):
        history = history[1:]
    parsed = list(map(parse, history))
    hashes = prefix_hashes(map(content_hash, parsed), after)
    count, position = _longest_known(work, session, hashes)
    # Messages that came by `turn` may have no hashes until a sync first meets them.
    for stored in _stored_after(work, session, position) if count < len(history) else ():
        if stored.content_hash != content_hash(parsed[count]):
            break
        count, position = count + 1, stored.position
        prefixes.put(work.tx, session.id, [(hashes[count], position)])
        if count == len(history):
            break
    return Match(
        position=position,
        new=parsed[count:],
        new_hashes=hashes[count + 1 :],
        history_hash=hashes[-1],
    )


def extended(work: UnitOfWork, session: Session, found: Match, positions: Sequence[int]) -> Match:
    """Returns the match after its first new messages have been found at these positions."""
    prefixes.put(work.tx, session.id, zip(found.new_hashes, positions, strict=False))
    rest = slice(len(positions), None)
    new, hashes = found.new[rest], found.new_hashes[rest]
    return replace(found, position=positions[-1], new=new, new_hashes=hashes)


def note_stored(work: UnitOfWork, session: Session, found: Match, positions: Sequence[int]) -> None:
    """Records the positions of a history's last messages."""
    hashes = found.new_hashes[len(found.new_hashes) - len(positions) :]
    prefixes.put(work.tx, session.id, zip(hashes, positions, strict=True))
    head = found.history_hash, positions[-1] if positions else found.position
    SyncState.of(session).save(session, head=head)


def note_appended(
    work: UnitOfWork, session: Session, stored: Sequence[messages.Stored], *, after: int
) -> None:
    """Hashes the messages that a `turn` has added after a position, for the next sync to find."""
    if not (stored and session.syncing):
        return
    state = SyncState.of(session)
    head, position = state.head
    if head and position == after:
        hashes = prefix_hashes((each.content_hash for each in stored), head)[1:]
        prefixes.put(work.tx, session.id, zip(hashes, (x.position for x in stored), strict=True))
        state.save(session, head=(hashes[-1], stored[-1].position))


def note_served(work: UnitOfWork, session: Session, served: Rendered, epoch: int | None) -> None:
    """Records what a context stands for, in case a caller hands it back as its history.

    Within an epoch a context only grows, so only its new part is hashed.
    """
    state = SyncState.of(session)
    if state.epoch != epoch or not 0 < state.hashed < len(served.messages):
        state = _before_context(state, served, epoch or 0)
    ours = int(_has_our_prompt(served))
    if len(served.changed) <= ours and len(served.messages) - ours == transcript.length(session):
        # It is the history as it was sent, whose hashes a sync stores by itself.
        state.save(session)
        return
    hashes = _prefix_hashes(state.prefix_hash, served.messages[state.hashed :])
    # A served message has the position of the newest one that it shows, or 0 if we placed it.
    upto = list(accumulate(served.positions[state.hashed :], max, initial=state.upto))
    if len(upto) > 1 and not served.positions[-1]:
        upto[-1] = transcript.last_position(session)
        state = state.without_head()  # A longer list than the head now ends at its position.
    # What we put before a summary could as well be the start of a real chat, so it gets no hash.
    summary = next((mark["index"] for mark in served.marks if mark["kind"] == "summary"), 0)
    first = 1 + max(0, summary - state.hashed)
    known = zip(hashes[first:], upto[first:], strict=True)
    prefixes.put(work.tx, session.id, [(each, position) for each, position in known if position])
    # The last message may hold text for this call alone, so the next context hashes it again.
    more = max(0, len(hashes) - 2)
    state.save(session, hashed=state.hashed + more, prefix_hash=hashes[more], upto=upto[more])


def start_again(work: UnitOfWork, session: Session, history: Sequence[Json], position: int) -> None:
    """Forgets every hash, and lets this history stand for the messages up to a position."""
    prefixes.remove(work.tx, session.id, start=0)
    prefixes.put(work.tx, session.id, [(_prefix_hashes("", history)[-1], position)])
    SyncState.of(session).without_context(prompt_hash="").without_head().save(session)


def copy_to_fork(
    work: UnitOfWork, source: Session, session: Session, *, upto: int, offset: int
) -> None:
    if source.syncing:
        prefixes.copy(work.tx, source.id, session.id, upto=upto, offset=offset)
        state = SyncState.of(source).without_context().without_head()
        state.save(session, changing=[each + offset for each in state.changing if each <= upto])


def is_served_prompt(session: Session, message: Json) -> bool:
    """Says whether the message is the session's `system`, as the last context had it."""
    return parse(message).is_system and SyncState.of(session).prompt_hash == _hash_alone(message)


def _before_context(state: SyncState, served: Rendered, epoch: int) -> SyncState:
    """Leaves the session's `system` out of the hashes, as callers may hand it back or not."""
    state = state.without_context(epoch=epoch, prompt_hash="")
    if not _has_our_prompt(served):
        return state
    prompt, *following = (_hash_alone(each) for each in served.messages[:2])
    # If the history itself starts with the same message, that one must not be taken for ours.
    return state.without_context(hashed=1, prompt_hash="" if prompt in following else prompt)


def _has_our_prompt(served: Rendered) -> bool:
    """Says whether the context's first message is the session's `system`."""
    return bool(served.messages) and not served.positions[0] and parse(served.messages[0]).is_system


def _prefix_hashes(start: str, history: Sequence[Json]) -> list[str]:
    """Returns `start`, and then the prefix hash of the history up to each of these messages."""
    return prefix_hashes((content_hash(parse(each)) for each in history), start)


def _hash_alone(message: Json) -> str:
    return _prefix_hashes("", [message])[-1]


def _longest_known(work: UnitOfWork, session: Session, hashes: Sequence[str]) -> tuple[int, int]:
    """Returns the index of the last hash that stands for active messages, and its position."""
    head, position = SyncState.of(session).head
    if head and position and position == transcript.last_position(session) and head in hashes:
        return hashes.index(head), position
    indexes = range(len(hashes) - 1, -1 if hashes[0] else 0, -1)
    for group in (indexes[:_RECENT], indexes[_RECENT:]) if session.spans else ():
        known = prefixes.find(work.tx, session.id, [hashes[index] for index in group])
        for index in group:
            if transcript.is_active(session, position := known.get(hashes[index], 0)):
                return index, position
    if hashes[0]:
        raise Conflict("The session no longer has the history named by after; send all of it.")
    return 0, 0


def _stored_after(work: UnitOfWork, session: Session, position: int) -> Iterator[messages.Stored]:
    if position < transcript.last_position(session):
        start = max(position, transcript.first_position(session) - 1)
        yield from messages.forwards(work.tx, session.id, after=start)
