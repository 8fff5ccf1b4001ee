"""Lists failed jobs and refused events for an operator, who may dismiss them."""

from typing import Generic, TypeVar

from pydantic import BaseModel, Field

from offturn.errors import Invalid, NotFound
from offturn.jsonio import Json
from offturn.store import jobs, refusals
from offturn.store.refusals import Refusal
from offturn.tasks.service import Service

PAGE = 20
NO_SUCH_JOB = "No failed job has that id."
NO_SUCH_EVENT = "No refused event has that id."
_PREVIEW_BYTES = 200


class FailedJob(BaseModel):
    id: str = Field(description="The name by which to retry or dismiss it.")
    session: str = Field(description="The session that it worked for.")
    kind: str = Field(description="The kind of job.")
    error: Json = Field(description="The `code` and the `message` of the cause.")
    created_at: float = Field(description="When it failed, in seconds since 1970.")


class RefusedEvent(BaseModel):
    id: str = Field(description="The name by which to read, retry or dismiss it.")
    session: str | None = Field(description="The session that it names, if one could be read.")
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
    total: int = Field(description="How many there are on all pages.")
    next_cursor: str | None = Field(description="Send it as `cursor` for the next page, if any.")


def failed_jobs(
    service: Service, *, cursor: str | None = None, limit: int = PAGE
) -> Page[FailedJob]:
    with service.database.read() as tx:
        found = jobs.failed(tx, limit=limit + 1, before=_place(cursor))
        total = jobs.count_failed(tx)
    items = [FailedJob(**vars(each)) for each in found]
    return Page[FailedJob](items=items[:limit], total=total, next_cursor=_cursor(items, limit))


def refused_events(
    service: Service, *, cursor: str | None = None, limit: int = PAGE
) -> Page[RefusedEvent]:
    with service.database.read() as tx:
        before = _place(cursor)
        found = refusals.newest(tx, limit=limit + 1, body_bytes=_PREVIEW_BYTES, before=before)
        total = refusals.count_kept(tx)
    items = list(map(_described, found))
    return Page[RefusedEvent](items=items[:limit], total=total, next_cursor=_cursor(items, limit))


def refused_event(service: Service, id: str) -> WholeEvent:
    with service.database.read() as tx:
        refusal = refusals.find(tx, id)
    if refusal is None:
        raise NotFound(NO_SUCH_EVENT)
    body = (refusal.body or b"").decode(errors="replace")
    return WholeEvent(**vars(_described(refusal)), body=body, is_whole=refusal.is_whole)


def dismiss_job(service: Service, id: str) -> None:
    if not service.database.write(lambda tx: jobs.remove_failure(tx, id)):
        raise NotFound(NO_SUCH_JOB)


def dismiss_event(service: Service, id: str) -> None:
    if not service.database.write(lambda tx: refusals.discard(tx, id)):
        raise NotFound(NO_SUCH_EVENT)


def _described(refusal: Refusal) -> RefusedEvent:
    preview = (refusal.body or b"")[:_PREVIEW_BYTES].decode(errors="replace")
    return RefusedEvent(**vars(refusal), preview=preview)


def _cursor(items: list[Item], limit: int) -> str | None:
    return f"{items[limit - 1].created_at!r}_{items[limit - 1].id}" if items[limit:] else None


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
