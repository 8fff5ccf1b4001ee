"""How a transcript changes: messages are appended, copied, replaced or undone."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from offturn.jsonio import Json
from offturn.messages import Message, parse
from offturn.messages.turns import TurnPlace, advance
from offturn.store import messages, prefixes
from offturn.store.messages import Stored, Tombstone
from offturn.store.session import Session
from offturn.tasks.replies import MessageIds
from offturn.tasks.sessions import hidden
from offturn.tasks.unit_of_work import UnitOfWork


def append(
    work: UnitOfWork, session: Session, new: Iterable[Json | Message], *, at: float | None
) -> list[Stored]:
    settings, place, stored = work.settings(session), TurnPlace(session.turn, session.asker), []
    for message in map(parse, new):
        place = advance(place, message, settings)
        hidden.note_quotations(session, message)
        position = session.last_position = session.last_position + 1
        if session.spans and session.spans[-1][1] == position - 1:
            session.spans[-1][1] = position
        else:
            session.spans.append([position, position])
        stored.append(
            messages.add(work.tx, session.id, position, message, place.turn, place.asker, at=at)
        )
    session.turn, session.asker = place.turn, place.asker
    return stored


def cut(work: UnitOfWork, session: Session, start: int) -> int:
    """Makes the messages from position `start` on inactive, and returns how many they were."""
    before, first = length(session), max(start, first_position(session))
    messages.deactivate(work.tx, session.id, first=first, last=session.last_position)
    if session.syncing:
        prefixes.remove(work.tx, session.id, start=start)
    _keep_upto(work, session, start - 1)
    return before - length(session)


def replace(work: UnitOfWork, session: Session, old: Stored, new: Message) -> None:
    """Puts a message in another's place, with its id and turn. The old one is kept as undone."""
    session.last_position += 1
    row = session.id, session.last_position, old.parsed, old.turn, old.asker
    messages.add(work.tx, *row, at=old.at, active=False)
    messages.overwrite(work.tx, session.id, old.position, new)
    hidden.note_quotations(session, new)


def erase(work: UnitOfWork, session: Session, old: Stored, tombstone: Json) -> None:
    """Overwrites a message's text. Its hash stays, so that a sync does not bring the text back."""
    erased = Tombstone(tombstone, sent_hash=old.content_hash)
    messages.overwrite(work.tx, session.id, old.position, erased)
    session.has_erasures = True


def remove(work: UnitOfWork, session: Session, gone: Sequence[Stored]) -> None:
    """Undoes some active messages, given in order, and leaves those around them."""
    for each in gone:
        messages.deactivate(work.tx, session.id, first=each.position, last=each.position)
        index = _span_index(session, each.position)
        first, last = session.spans[index]
        halves = [first, each.position - 1], [each.position + 1, last]
        session.spans[index : index + 1] = [half for half in halves if half[0] <= half[1]]
    asks = {each.turn: each.position for each in reversed(gone) if each.asker is not None}
    for turn, position in asks.items():
        messages.merge_turn(work.tx, session.id, turn, after=position)
    _keep_upto(work, session, session.last_position)


def copy(work: UnitOfWork, source: Session, session: Session, *, upto: int) -> None:
    """Gives an empty session the source's messages up to a position, after its own old ones."""
    offset = session.last_position
    messages.copy(work.tx, source.id, session.id, upto=upto, offset=offset)
    session.spans = [[first + offset, last + offset] for first, last in source.spans]
    session.last_position, session.has_erasures = upto + offset, source.has_erasures
    session.quotes = list(source.quotes)
    _keep_upto(work, session, session.last_position)


def _keep_upto(work: UnitOfWork, session: Session, upto: int) -> None:
    session.spans = [[first, min(last, upto)] for first, last in session.spans if first <= upto]
    session.turn, session.asker = -1, None
    if session.spans:
        (newest,) = messages.at(work.tx, session.id, [last_position(session)])
        session.turn, session.asker = newest.turn, newest.asker


def first_position(session: Session) -> int:
    """Returns where the active messages begin, after every history that was undone whole."""
    return session.spans[0][0] if session.spans else session.last_position + 1


def last_position(session: Session) -> int:
    """Returns the position of the newest active message, or 0 if there is none."""
    return session.spans[-1][1] if session.spans else 0


def position_after(session: Session, position: int) -> int:
    """Returns the position of the next active message, which must exist."""
    return next(max(first, position + 1) for first, last in session.spans if last > position)


def is_active(session: Session, position: int) -> bool:
    index = _span_index(session, position)
    return index >= 0 and position <= session.spans[index][1]


def _span_index(session: Session, position: int) -> int:
    return bisect_right(session.spans, position, key=lambda span: span[0]) - 1


def length(session: Session) -> int:
    return sum(last - first + 1 for first, last in session.spans)


def with_message_ids(session: Session, fields: Json) -> Json:
    """Returns a reply that also lists every active message."""
    return {**fields, "message_ids": MessageIds(session.spans)}
