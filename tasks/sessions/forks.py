"""Starts a session as a copy of another, so that a chat can branch."""

from offturn.errors import Conflict, NotFound
from offturn.jsonio import Json
from offturn.store import messages, prompts
from offturn.store.session import Session
from offturn.tasks import context
from offturn.tasks.sessions import lifecycle, prefixes, transcript
from offturn.tasks.titles import automatic, naming
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import Fork


def fork(work: UnitOfWork, event: Fork) -> Json:
    session, source = work.session(event.session), work.session(event.source)
    if not source.live:
        raise NotFound("source: there is no such session.")
    if session.live:
        raise Conflict("That session already exists; a fork needs an id that is not in use.")
    upto = _last_copied(work, source, event.message_id)
    inherited = {"owner": event.owner or source.owner, "parent": event.parent or source.id}
    lifecycle.open_session(work, event.model_copy(update=inherited))
    session.settings = dict(source.settings)
    system, tools = prompts.system(work.tx, source), prompts.tools(work.tx, source)
    prompts.replace(work.tx, session, system=system, tools=tools)
    _copy_messages(work, source, session, upto=upto)
    _copy_title(work, source, session)
    return transcript.with_message_ids(session, {"revision": session.revision})


def branch(work: UnitOfWork, session: Session, source: Session, *, upto: int) -> None:
    """Gives an open session with no messages the beginning that its caller shares with `source`.

    Those messages come as they were served, so that the provider's cache still holds. The title,
    prompts, settings and later messages stay behind, as the caller may be somebody else.
    """
    session.parent = session.parent or source.id
    _copy_messages(work, source, session, upto=upto)


def _copy_messages(work: UnitOfWork, source: Session, session: Session, *, upto: int) -> None:
    # An id that was used before and then deleted goes on from its old positions.
    offset = session.last_position
    transcript.copy(work, source, session, upto=upto)
    prefixes.copy_to_fork(work, source, session, upto=upto, offset=offset)
    session.revision += 1
    context.after_fork(work, source, session, offset=offset)


def _last_copied(work: UnitOfWork, source: Session, message_id: str | None) -> int:
    if message_id is None:
        return transcript.last_position(source)
    if not (named := messages.named(work.tx, source.id, message_id)):
        raise NotFound("No active message of the source has that id.")
    return named[-1].position


def _copy_title(work: UnitOfWork, source: Session, session: Session) -> None:
    if source.title:
        session.titling = source.titling
        naming.set_title(work, session, naming.unnumbered(source), source.title_source)
        # If the title came from an ask that was not copied, the fork's next ask replaces it.
        automatic.after_rewind(work, session, session.turns, retry=False)
