"""The events that begin, configure, rename and delete a session."""

from pydantic import ValidationError

from offturn.errors import Conflict, Invalid, NotFound, TitleTaken
from offturn.jsonio import Json, dumps
from offturn.messages import parse
from offturn.settings import SessionSettings
from offturn.store import costs, dead_letters, erasure, messages, sessions
from offturn.store.session import Session
from offturn.tasks import context
from offturn.tasks.sessions.erasure import erase_quotations
from offturn.tasks.titles import automatic, naming, suggestions
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.titles.text import MAX_TITLE, clean_title
from offturn.wire.events import (
    Configure,
    Delete,
    DeleteAll,
    Event,
    Rename,
    SessionEvent,
    Turn,
)

DELETED_AT_ONCE = 1000
"""One transaction deletes at most this many sessions, so that it ends in a few seconds."""

_THREAD_ADDRESS = ("platform", "thread_id", "chat_id")
_IN_FLIGHT_SECONDS = 3600
_SETTINGS_BYTES = 16 * 1024  # They live in the session's row, which every turn rewrites.


class LateReply(NotFound):
    """A reply arrived for a session that was deleted while the model wrote it."""


def check_session(work: UnitOfWork, event: Event, id: str) -> None:
    """Refuses an event that names the wrong owner, or that would bring a deleted session back."""
    if event.type in ("claim", "bookmark"):
        return  # Their `session` is only the name that the caller would like.
    session = work.tx.sessions[id]
    if event.owner is not None:
        _check_owner(event, session)
        if source := event.__dict__.get("source") or event.__dict__.get("fork_from"):
            _check_owner(event, work.session(source, unreadable_too=True))
    if not session.live and session.revision and _is_late_reply(work, session, event):
        raise LateReply("The session was deleted while this reply was being written.")


def _check_owner(event: Event, session: Session) -> None:
    if session.owner in (None, event.owner):
        return
    if not event.changes:
        raise NotFound("This owner has no such session.")
    raise Conflict("The session has another owner. Only configure's new_owner moves a session.")


def _is_late_reply(work: UnitOfWork, deleted: Session, event: Event) -> bool:
    """Tells a late reply from the greeting that begins a new chat under the same id."""
    if not isinstance(event, Turn) or work.now > deleted.updated_at + _IN_FLIGHT_SECONDS:
        return False
    if not event.messages:
        return event.usage is not None
    first = parse(event.messages[0])
    if first.role != "assistant" and not first.results:
        return False
    expected = ("any", "ownerless") if event.owner is None else ("any",)
    return event.usage is not None or deleted.late_reply in expected


def configure(work: UnitOfWork, event: Configure) -> Json:
    session = work.session(event.session)
    before = work.settings(session)
    after, own = overridden(work, work.defaults(session), {**session.settings, **event.settings})
    open_session(work, event)
    session.settings, session.provisional = own, False
    if event.new_owner is not None:
        _move(work, session, event.new_owner)
    if after != before:
        automatic.after_configure(work, session, before)
        context.after_configure(work, session, before)
    return {"settings": after.model_dump(mode="json")}


def overridden(
    work: UnitOfWork, defaults: SessionSettings, overrides: Json
) -> tuple[SessionSettings, Json]:
    """Checks overrides, of which a null is none. Returns the result, and the overrides to store."""
    # An unknown name stays in even when null, to be refused.
    own = {
        name: value
        for name, value in overrides.items()
        if value is not None or name not in SessionSettings.model_fields
    }
    if len(dumps(own)) > _SETTINGS_BYTES:
        raise Invalid(f"settings: larger than {_SETTINGS_BYTES:,} bytes.")
    try:
        merged = dumps(defaults.model_dump(exclude_unset=True) | own)
        settings = SessionSettings.model_validate_json(merged, strict=True)
    except ValidationError as error:
        raise Invalid.from_validation(error, within="settings") from None
    context.check_settings(work.service, settings)
    return settings, settings.model_dump(mode="json", include=set(own))


def _move(work: UnitOfWork, session: Session, owner: str) -> None:
    for each in (*_parts(work, session), session):
        each.owner_is_inferred = False
        if each.owner != owner:
            erase_quotations(work, each)
            if naming.move(work, each, owner):
                naming.announce(work, each)


def _parts(work: UnitOfWork, session: Session) -> list[Session]:
    """Locks the sessions that the proxy stored along with this one, such as its subagents'."""
    ids = erasure.parts_of(work.tx, session)
    work.tx.lock(ids, now=work.now)
    held = (work.session(id, unreadable_too=True) for id in ids)
    return [each for each in held if each.part_of == session.id and each.owner == session.owner]


def rename(work: UnitOfWork, event: Rename) -> Json:
    session = work.existing(event.session) if event.if_exists else work.session(event.session)
    # Cleaning only shortens, but nothing this long can be meant as a title.
    title = clean_title(event.title or "") if len(event.title or "") < 10_000 else None
    if title is None or len(title) > MAX_TITLE:
        raise Invalid(f"title: longer than {MAX_TITLE} characters.")
    owner = event.owner or session.owner
    if title and event.origin is None and naming.is_anothers(work, session, owner, title):
        raise TitleTaken("Another of this owner's sessions has that title.")
    open_session(work, event, announce=False)
    session.provisional = False
    naming.set_title(work, session, title or None, "user" if title else None, origin=event.origin)
    automatic.after_rename(work, session)
    suggestions.cancel(work, session)
    return {"title": session.title}


def delete(work: UnitOfWork, event: Delete) -> Json:
    session = work.session(event.session, unreadable_too=True)
    if session.live:
        for each in (*_parts(work, session), session):
            delete_session(work, each)
    # A session whose first event was refused never began, but that event has been kept.
    elif not dead_letters.drop_text(work.tx, session=session.id):
        raise NotFound("There is no such session.")
    work.removes_text = True
    return {}


def delete_all(work: UnitOfWork, event: DeleteAll) -> Json:
    work.tx.save(work.tx.sessions.values())  # Earlier events of the batch may have set an owner.
    ids = sessions.owned_by(work.tx, event.owner, limit=DELETED_AT_ONCE + 1)
    work.tx.lock(ids[:DELETED_AT_ONCE], now=work.now)
    held = [work.session(id, unreadable_too=True) for id in ids[:DELETED_AT_ONCE]]
    owned = [session for session in held if session.owner == event.owner]
    for session in owned:
        delete_session(work, session, with_owner=True)
    work.removes_text = True
    costs.forget_owner(work.tx, event.owner)
    dead_letters.drop_text(work.tx, owner=event.owner)
    return {"deleted": len(owned), "more": len(ids) > DELETED_AT_ONCE}


def cancel_jobs(work: UnitOfWork, session: Session) -> None:
    def gone(_: Json) -> Json:
        raise NotFound("The session was deleted.")

    for kind in list(session.jobs):
        work.end_job(session, kind, gone)


def delete_session(work: UnitOfWork, session: Session, *, with_owner: bool = False) -> None:
    """`with_owner` says that the owner's other sessions go too, with what they quote of it."""
    if not with_owner:
        erase_quotations(work, session)
    work.removes_text = True
    cancel_jobs(work, session)
    late_reply = _late_reply(work, session)
    erasure.empty_session(work.tx, session.id)
    work.erase_unsent(session)
    context.after_delete(work, session)
    # Renamers need the thread's address to drop what they hold, and nothing else of the route.
    if session.route:
        session.route = {k: v for k, v in session.route.items() if k in _THREAD_ADDRESS}
    work.emit(session, "deleted")
    # What it spent still counts towards its root, until the id is used again.
    session.reset("parent", *sessions.SPEND)
    session.revision += 1
    session.updated_at, session.late_reply = work.now, late_reply
    work.tx.save([session])


def _late_reply(work: UnitOfWork, session: Session) -> str | None:
    """Says which replies are to be taken for late once the session is deleted."""
    for last in messages.at(work.tx, session.id, [span[1] for span in session.spans[-1:]]):
        message = parse(last.message)
        if message.role != "assistant" or message.calls:
            return "any"
    # A reply that names no owner would start a session that `delete_all` cannot find.
    return None if session.owner is None else "ownerless"


def open_session(work: UnitOfWork, event: SessionEvent, *, announce: bool = True) -> Session:
    """Starts the event's session if need be, and sets the fields that stay on it."""
    session = work.session(event.session)
    if not session.live:
        session.reset()
        session.live, session.created_at = True, work.now
        context.after_begin(work, session)
    session.updated_at = work.now
    session.parent = event.parent or session.parent
    route = event.route.model_dump(exclude_none=True) if event.route else session.route
    rerouted, session.route = route != session.route, route
    renumbered = event.owner not in (None, session.owner) and naming.move(
        work, session, event.owner
    )
    if announce and session.title and (rerouted or renumbered):
        naming.announce(work, session)
    return session
