"""The events that begin, configure, rename and delete a session."""

from pydantic import ValidationError

from offturn.errors import Invalid, NotFound, TitleTaken
from offturn.jsonio import Json, dumps
from offturn.settings import SessionSettings
from offturn.store import costs, sessions
from offturn.store.session import Session
from offturn.tasks import context
from offturn.tasks.titles import automatic, naming, suggestions
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.titles.text import MAX_TITLE, clean_title
from offturn.wire.events import Configure, Delete, DeleteAll, Rename, SessionEvent

DELETED_AT_ONCE = 1000
"""One transaction deletes at most this many sessions, so that it ends in a few seconds."""

_SETTINGS_BYTES = 16 * 1024  # They live in the session's row, which every turn rewrites.


def configure(work: UnitOfWork, event: Configure) -> Json:
    session = work.session(event.session)
    before = work.settings(session)
    # An unknown name stays in even when null, to be refused.
    own = {
        name: value
        for name, value in {**session.settings, **event.settings}.items()
        if value is not None or name not in SessionSettings.model_fields
    }
    if len(dumps(own)) > _SETTINGS_BYTES:
        raise Invalid(f"settings: larger than {_SETTINGS_BYTES:,} bytes.")
    try:
        merged = dumps(work.service.defaults.model_dump(exclude_unset=True) | own)
        after = SessionSettings.model_validate_json(merged, strict=True)
    except ValidationError as error:
        raise Invalid.from_validation(error, within="settings") from None
    context.check_settings(work.service, after)
    open_session(work, event)
    session.settings = after.model_dump(mode="json", include=set(own))
    if after != before:
        automatic.after_configure(work, session, before)
        context.after_configure(work, session, before)
    return {"settings": after.model_dump(mode="json")}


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
    naming.set_title(work, session, title or None, "user" if title else None, origin=event.origin)
    automatic.after_rename(work, session)
    suggestions.cancel(work, session)
    return {"title": session.title}


def delete(work: UnitOfWork, event: Delete) -> Json:
    erase(work, work.existing(event.session, unreadable_too=True))
    return {}


def delete_all(work: UnitOfWork, event: DeleteAll) -> Json:
    work.tx.save(work.tx.sessions.values())  # Earlier events of the batch may have set an owner.
    ids = sessions.owned_by(work.tx, event.owner, limit=DELETED_AT_ONCE + 1)
    work.tx.lock(ids[:DELETED_AT_ONCE], now=work.now)
    held = [work.session(id, unreadable_too=True) for id in ids[:DELETED_AT_ONCE]]
    owned = [session for session in held if session.owner == event.owner]
    for session in owned:
        erase(work, session)
    costs.forget_owner(work.tx, event.owner)
    return {"deleted": len(owned), "more": len(ids) > DELETED_AT_ONCE}


def erase(work: UnitOfWork, session: Session) -> None:
    def gone(_: Json) -> Json:
        raise NotFound("The session was deleted.")

    for kind in list(session.jobs):
        work.end_job(session, kind, gone)
    sessions.erase(work.tx, session)
    work.erase_unsent(session)
    context.after_delete(work, session)
    # Renamers need the route to drop what they hold, but not the name in it.
    if session.route:
        session.route = {k: v for k, v in session.route.items() if k != "initial_name"}
    work.emit(session, "deleted")
    # What it spent still counts towards its root, until the id is used again.
    session.reset("parent", *sessions.SPEND)
    session.revision += 1
    work.tx.save([session])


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
