"""Lines a whole history up with the transcript, where comparing their prefixes is not enough.

Many callers keep their system prompt as the first message, and put the date in it. Taken as an
edit, each change would undo the whole chat. So once that message changes, it becomes the session's
`system`, which may change freely.
"""

from collections.abc import Sequence
from typing import cast, get_args

from offturn.jsonio import Json
from offturn.messages import Format, parse
from offturn.messages.hashing import content_hash
from offturn.store import messages
from offturn.store.session import Session
from offturn.tasks import context
from offturn.tasks.context import state_of
from offturn.tasks.sessions import prefixes, transcript
from offturn.tasks.sessions.sync_state import SyncState
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import Turn


def match(
    work: UnitOfWork,
    session: Session,
    history: Sequence[Json],
    format: Format | None,
    *,
    after: str = "",
) -> prefixes.Match:
    """Compares a history with the transcript, and with the contexts that were served from it."""
    found = prefixes.match(work, session, history, after=after)
    differs = found.new and found.position < transcript.last_position(session)
    if session.syncing or not differs:
        return found
    # Contexts are not recorded until a session is first synced, and this may be one of them.
    for each in _formats_served(session, format):
        prefixes.note_served(work, session, context.peek(work, session, each), epoch=None)
        again = prefixes.match(work, session, history)
        found = again if len(again.new) <= len(found.new) else found
    return found


def shared_beginning(
    work: UnitOfWork, session: Session, history: Sequence[Json], *, after: str = ""
) -> prefixes.Match:
    """Compares a history with the transcript, and changes nothing that a caller can see."""
    if not after and history and SyncState.of(session).lifts_prompt and parse(history[0]).is_system:
        history = history[1:]
    return prefixes.match(work, session, history, after=after)


def with_prompt_lifted(work: UnitOfWork, session: Session, event: Turn) -> Turn:
    """Returns the event with its first message as its `system`, if that is a changing prompt."""
    if event.system is not None or not event.messages:
        return event
    prompt, rest = parse(event.messages[0]), event.messages[1:]
    if not prompt.is_system or not prompt.text.strip():
        return event
    if not SyncState.of(session).lifts_prompt:
        if not _make_room_for_prompt(work, session, event):
            return event
        SyncState.of(session).save(session, lifts_prompt=True)
    return event.model_copy(update={"system": prompt.text, "messages": rest})


def _make_room_for_prompt(work: UnitOfWork, session: Session, event: Turn) -> bool:
    """Says whether the history is the stored chat under a new prompt, and undoes an old one."""
    sent, *rest = event.messages
    if not session.spans or prefixes.is_served_prompt(session, sent):
        return False
    (first,) = messages.at(work.tx, session.id, [transcript.first_position(session)])
    if _same(first.message, sent):
        return False
    if not parse(first.message).is_system or (rest and _same(first.message, rest[0])):
        continues = match(work, session, rest, event.format).position > 0
        return continues and not prefixes.is_served_prompt(session, sent)
    if session.system is not None:
        return False  # The first message stands beside that prompt, and cannot take its place.
    found = match(work, session, [first.message, *rest], event.format)
    if found.position <= first.position:
        return False
    transcript.remove(work, session, [first])
    prefixes.start_again(work, session, rest[: len(rest) - len(found.new)], found.position)
    context.after_rewrite(work, session, first.position, retire_summaries=False)
    return True


def _same(one: Json, other: Json) -> bool:
    return content_hash(parse(one)) == content_hash(parse(other))


def _formats_served(session: Session, format: Format | None) -> Sequence[Format]:
    """A fork may be handed a context of its source, whose format it does not know."""
    if served := state_of(session).served.context:
        return [format or cast(Format, served.format)]
    if session.parent is None:
        return []
    return [format] if format else get_args(Format)
