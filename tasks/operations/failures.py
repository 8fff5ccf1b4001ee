"""Lists failed jobs and refused events for an operator, who may dismiss them."""

from typing import Generic, TypeVar

from pydantic import BaseModel, Field

from offturn.errors import Invalid, NotFound
from offturn.jsonio import Json
from offturn.store import dead_letters, jobs
from offturn.store.dead_letters import DeadLetter
from offturn.store.transaction import Transaction
from offturn.tasks.service import Service
from offturn.tenancy import plain, tenant_of

PAGE = 20
NO_SUCH_JOB = "No failed job has that id."
NO_SUCH_EVENT = "No refused event has that id."
_PREVIEW_BYTES = 200
_ALL = 2**31 - 1
_TENANT = "The session's tenant, unless that is the default one."


class FailedJob(BaseModel):
    id: str = Field(description="The name by which to retry or dismiss it.")
    session: str = Field(description="The session that it worked for.")
    tenant: str | None = Field(default=None, description=_TENANT)
    kind: str = Field(description="The kind of job.")
    error: Json = Field(description="The `code` and the `message` of the cause.")
    created_at: float = Field(description="When it failed, in seconds since 1970.")


class RefusedEvent(BaseModel):
    id: str = Field(description="The name by which to read, retry or dismiss it.")
    session: str | None = Field(description="The session that it names, if one could be read.")
    tenant: str | None = Field(default=None, description=_TENANT)
    error: Json = Field(description="The `code` and the `message` of the cause.")
    preview: str = Field(description="The event's first 200 bytes.")
    size: int = Field(description="Its length in bytes.")
    created_at: float = Field(description="When it was refused, in seconds since 1970.")


class WholeEvent(RefusedEvent):
    body: str = Field(description="The event as it was sent, as far as it was kept.")
    is_whole: bool = Field(description="Whether all of it was kept, so that it can be retried.")


Item = TypeVar("Item", FailedJob, RefusedEvent)


class Page(BaseModel, Generic[Item]):
    items: list[Item] = Field(description="The newest come first.")
    total: int = Field(description="How many match, on all pages.")
    next_cursor: str | None = Field(description="Send it as `cursor` for the next page, if any.")


def failed_jobs(
    service: Service, *, cursor: str | None = None, limit: int = PAGE, search: str | None = None
) -> Page[FailedJob]:
    """Returns a page of the failed jobs, or of those that hold the text of `search`."""
    with service.database.read() as tx:
        if search:
            return Page[FailedJob](**_page_of(_matching_jobs(tx, search), cursor, limit))
        items = list(map(_failed, jobs.failed(tx, limit=limit + 1, before=_place(cursor))))
        return Page[FailedJob](**_page_of(items, None, limit) | {"total": jobs.count_failed(tx)})


def refused_events(
    service: Service, *, cursor: str | None = None, limit: int = PAGE, search: str | None = None
) -> Page[RefusedEvent]:
    """Returns a page of the refused events, or of those that hold the text of `search`."""
    with service.database.read() as tx:
        if search:
            return Page[RefusedEvent](**_page_of(_matching_events(tx, search), cursor, limit))
        before = _place(cursor)
        found = dead_letters.newest(tx, limit=limit + 1, body_bytes=_PREVIEW_BYTES, before=before)
        page = _page_of(list(map(_described, found)), None, limit)
        return Page[RefusedEvent](**page | {"total": dead_letters.count_kept(tx)})


def refused_event(service: Service, id: str) -> WholeEvent:
    with service.database.read() as tx:
        refusal = dead_letters.find(tx, id)
    if refusal is None:
        raise NotFound(NO_SUCH_EVENT)
    body = (refusal.body or b"").decode(errors="replace")
    return WholeEvent(**vars(_described(refusal)), body=body, is_whole=refusal.is_whole)


def dismiss_job(service: Service, id: str) -> None:
    if not service.database.write(lambda tx: jobs.remove_failure(tx, id)):
        raise NotFound(NO_SUCH_JOB)


def dismiss_event(service: Service, id: str) -> None:
    if not service.database.write(lambda tx: dead_letters.discard(tx, id)):
        raise NotFound(NO_SUCH_EVENT)


def dismiss_jobs(service: Service, *, until: float, search: str | None = None) -> int:
    """Dismisses the matching jobs that had failed by `until`, and returns their number."""

    def dismiss(tx: Transaction) -> int:
        chosen = (each for each in _matching_jobs(tx, search) if each.created_at <= until)
        return sum(jobs.remove_failure(tx, each.id) for each in chosen)

    return service.database.write(dismiss)


def dismiss_events(service: Service, *, until: float, search: str | None = None) -> int:
    """Dismisses the matching events that were refused by `until`, and returns their number."""

    def dismiss(tx: Transaction) -> int:
        chosen = (each for each in _matching_events(tx, search) if each.created_at <= until)
        return sum(dead_letters.discard(tx, each.id) for each in chosen)

    return service.database.write(dismiss)


def _matching_jobs(tx: Transaction, search: str | None) -> list[FailedJob]:
    return [each for each in map(_failed, jobs.failed(tx, limit=_ALL)) if _holds(each, search)]


def _matching_events(tx: Transaction, search: str | None) -> list[RefusedEvent]:
    found = dead_letters.newest(tx, limit=_ALL, body_bytes=_PREVIEW_BYTES)
    return [each for each in map(_described, found) if _holds(each, search)]


def _holds(item: FailedJob | RefusedEvent, search: str | None) -> bool:
    """Matches in Python, since SQLite ignores letter case only in ASCII."""
    kind = item.kind if isinstance(item, FailedJob) else ""
    texts = (item.session, item.tenant, kind, item.error.get("code"), item.error.get("message"))
    return (search or "").strip().casefold() in " ".join(filter(None, texts)).casefold()


def _failed(failure: jobs.Failure) -> FailedJob:
    return FailedJob(**vars(failure) | _names(failure.session))


def _described(refusal: DeadLetter) -> RefusedEvent:
    preview = (refusal.body or b"")[:_PREVIEW_BYTES].decode(errors="replace")
    return RefusedEvent(**vars(refusal) | _names(refusal.session), preview=preview)


def _names(session: str | None) -> Json:
    return {"session": plain(session), "tenant": tenant_of(session)} if session else {}


def _page_of(items: list[Item], cursor: str | None, limit: int) -> Json:
    before = _place(cursor)
    rest = [each for each in items if before is None or (each.created_at, each.id) < before]
    after = f"{rest[limit - 1].created_at!r}_{rest[limit - 1].id}" if rest[limit:] else None
    return {"items": rest[:limit], "total": len(items), "next_cursor": after}


def _place(cursor: str | None) -> tuple[float, str] | None:
    if cursor is None:
        return None
    created_at, _, id = cursor.partition("_")
    try:
        if id.isascii() and id.isprintable():
            return float(created_at), id
    except ValueError:
        pass
    raise Invalid("cursor: not the next_cursor of a page.")
