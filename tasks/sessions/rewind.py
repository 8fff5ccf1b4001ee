"""Undo, retry and regenerate."""

from collections.abc import Sequence
from dataclasses import dataclass

from offturn.errors import Conflict, NotFound, NothingToUndo
from offturn.jsonio import Json
from offturn.messages import parse
from offturn.messages.asks import is_from_person
from offturn.messages.turns import pick_turn, undo_turn
from offturn.store import messages
from offturn.store.session import Session
from offturn.tasks import context
from offturn.tasks.sessions import transcript
from offturn.tasks.titles import automatic, suggestions
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import Rewind


@dataclass(frozen=True)
class UndoneCounts:
    turns: int
    messages: int


def rewind(work: UnitOfWork, event: Rewind) -> Json:
    session = work.existing(event.session)
    turn = _target(work, session, event, _agreed_turns(work, session, event))
    asks = messages.asks_of_turn(work.tx, session.id, turn)
    undone = undo_turn(
        [each.message for each in asks],
        work.settings(session),
        retry=event.retry,
        require_carrier=event.require_carrier,
    )
    if event.expect_text is not None and event.expect_text.split() != undone.text.split():
        raise Conflict("The turn's text is not what the client expects; read the session again.")
    if event.keep_ask:
        counts = undo_from(work, session, _start_of_reply(work, session, turn))
    else:
        first = asks[0]
        counts = undo_from(work, session, first.position, undone.keep, first.at, retry=event.retry)
    reply = {
        "text": undone.text,
        "content": undone.content,
        "turns_undone": counts.turns,
        "messages_undone": counts.messages,
        "revision": session.revision,
    }
    return transcript.with_message_ids(session, reply)


def undo_from(
    work: UnitOfWork,
    session: Session,
    start: int,
    keep: Sequence[Json] = (),
    kept_at: float | None = None,
    *,
    retry: bool = False,
    keep_title: bool = False,
) -> UndoneCounts:
    """Undoes the messages from position `start` on, and stores `keep` in their place."""
    turns_before = session.turns
    messages_undone = transcript.cut(work, session, start)
    turns_undone = turns_before - session.turns
    transcript.append(work, session, keep, at=kept_at)
    session.revision += 1
    session.updated_at = work.now
    work.emit(session, "rewound", turns_undone=turns_undone, revision=session.revision)
    if not keep_title:
        automatic.after_rewind(work, session, turns_before - turns_undone, retry=retry)
    suggestions.restart(work, session)
    context.after_rewind(work, session, start)
    return UndoneCounts(turns_undone, messages_undone)


def _agreed_turns(work: UnitOfWork, session: Session, event: Rewind) -> Sequence[int]:
    """Returns the turns among which the caller counts, or refuses a caller whose picture is stale.

    One that has dropped the beginning of its history counts only the turns that it still has.
    """
    turns: Sequence[int] = range(session.turns)
    if event.expect_turns not in (None, session.turns):
        turns = messages.turns_in_history(work.tx, session.id)
    for name, expected, actual in (
        ("revision", event.expect_revision, session.revision),
        ("count of user turns", event.expect_turns, len(turns)),
    ):
        if expected not in (None, actual):
            raise Conflict(f"The session's {name} is {actual}, not {expected}; read it again.")
    return turns


def _target(work: UnitOfWork, session: Session, event: Rewind, turns: Sequence[int]) -> int:
    if event.message_id is None:
        return turns[pick_turn(-1 if event.turn is None else event.turn, len(turns))]
    named = messages.named(work.tx, session.id, event.message_id)
    if not named:
        raise NotFound("No active message of this session has that id.")
    if named[0].turn < 0:
        raise NothingToUndo("That message comes before the first user turn.")
    return named[0].turn


def _start_of_reply(work: UnitOfWork, session: Session, turn: int) -> int:
    """Finds what the model wrote after the turn's last tool result, or else after its asks."""
    later = messages.asks_of_turn(work.tx, session.id, turn + 1)
    start = later[0].position if later else None
    settings = work.settings(session)
    for stored in messages.backwards(
        work.tx, session.id, before=start or session.last_position + 1
    ):
        message = parse(stored.message)
        if message.has_results or is_from_person(stored.message, settings) or stored.turn < turn:
            break
        if message.role == "assistant":
            start = stored.position
    if start is None:
        raise NothingToUndo("The turn has no reply to undo.")
    return start
