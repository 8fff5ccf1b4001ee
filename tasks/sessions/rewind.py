"""Undo and retry."""

from offturn.errors import Conflict, NotFound, NothingToUndo
from offturn.jsonio import Json
from offturn.messages.turns import pick_turn, undo_turn
from offturn.store import messages
from offturn.store.session import Session
from offturn.tasks import context
from offturn.tasks.sessions import transcript
from offturn.tasks.titles import automatic, suggestions
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import Rewind


def rewind(work: UnitOfWork, event: Rewind) -> Json:
    session = work.existing(event.session)
    _check_agreement(session, event)
    turn = _target(work, session, event)
    asks = messages.asks_of_turn(work.tx, session.id, turn)
    undone = undo_turn(
        [each.message for each in asks],
        work.settings(session),
        retry=event.retry,
        require_carrier=event.require_carrier,
    )
    if event.expect_text is not None and event.expect_text.split() != undone.text.split():
        raise Conflict("The turn's text is not what the client expects; read the session again.")

    turns_undone, start = session.turns - turn, asks[0].position
    messages_undone = transcript.cut(work, session, start)
    kept = transcript.append(work, session, undone.keep, at=asks[0].at)
    session.revision += 1
    session.updated_at = work.now
    work.emit(session, "rewound", turns_undone=turns_undone, revision=session.revision)
    automatic.after_rewind(work, session, turn, retry=event.retry)
    suggestions.restart(work, session)
    context.after_rewind(work, session, start, kept)
    reply = {
        "text": undone.text,
        "content": undone.content,
        "turns_undone": turns_undone,
        "messages_undone": messages_undone,
        "revision": session.revision,
    }
    return transcript.with_message_ids(session, reply)


def _check_agreement(session: Session, event: Rewind) -> None:
    for name, expected, actual in (
        ("revision", event.expect_revision, session.revision),
        ("count of user turns", event.expect_turns, session.turns),
    ):
        if expected not in (None, actual):
            raise Conflict(f"The session's {name} is {actual}, not {expected}; read it again.")


def _target(work: UnitOfWork, session: Session, event: Rewind) -> int:
    if event.message_id is None:
        return pick_turn(-1 if event.turn is None else event.turn, session.turns)
    turn = messages.turn_holding(work.tx, session.id, event.message_id)
    if turn is None:
        raise NotFound("No active message of this session has that id.")
    if turn < 0:
        raise NothingToUndo("That message comes before the first user turn.")
    return turn
