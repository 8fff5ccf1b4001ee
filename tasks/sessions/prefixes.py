"""Finds how much of a caller's history a session already has.

Each prefix of a history has a key, which is a running hash of its messages as a model would see
them. The keys of every history that was synced are stored, and so are those of every context that
was served. A context that comes back as a history therefore stands for the originals, whatever
was summarised, shrunk or added in it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import accumulate

from offturn.errors import Conflict
from offturn.jsonio import Json
from offturn.messages import Message, parse
from offturn.messages.formats.comparison import comparison_key
from offturn.store import messages, prefixes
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


def match(work: UnitOfWork, session: Session, history: Sequence[Json], *, after: str = "") -> Match:
    """Compares a history with the transcript. It continues the history whose key is `after`."""
    if not after and history and _is_served_prompt(session, parse(history[0])):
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
    session.syncing.setdefault("served_key", None)


def note_served(
    work: UnitOfWork,
    session: Session,
    served: Sequence[Json],
    positions: Sequence[int],
    *,
    extends: bool,
) -> None:
    """Records what a context stands for, in case a caller hands it back as its history.

    Each position is that of the newest stored message that the served one shows or summarises, or
    0 for a message of ours. If the context `extends` the previous one, only the rest is given.
    """
    state = session.syncing
    if not extends:
        has_prompt = bool(served) and not positions[0] and parse(served[0]).is_system
        state.update(served_key="", served_upto=0, prompt_key=None)
        if has_prompt:
            prompt, served, positions = _next_key("", served[0]), served[1:], positions[1:]
            if not served or _next_key("", served[0]) != prompt:
                state["prompt_key"] = prompt
    if state.get("served_key") is None:
        return
    keys = _running_keys(state["served_key"], served)
    upto = list(accumulate(positions, max, initial=state["served_upto"]))
    known = zip(keys[1:], upto[1:], strict=True)
    prefixes.put(work.tx, session.id, [(key, position) for key, position in known if position])
    state.update(served_key=keys[-1], served_upto=upto[-1])


def _is_served_prompt(session: Session, message: Message) -> bool:
    """Says whether this is the session's `system`, which some contexts have as a message."""
    return message.is_system and session.syncing.get("prompt_key") == _next_key("", message.raw)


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
