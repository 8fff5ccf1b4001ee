"""The `list` event: a tenant's sessions, found by title, id or owner."""

from base64 import urlsafe_b64decode, urlsafe_b64encode

from pydantic import FiniteFloat, TypeAdapter

from offturn.errors import Invalid
from offturn.jsonio import Json, dumps
from offturn.store import sessions
from offturn.store.sessions import Place, Wanted
from offturn.tasks.sessions.reads import info
from offturn.tasks.titles import naming
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.tenancy import plain, qualify
from offturn.wire.events import Id, ListSessions

_PAGE = 50
_OWNERS = 20
_CURSOR: TypeAdapter[tuple[bool, float, str]] = TypeAdapter(tuple[bool, FiniteFloat, Id])


def list_sessions(work: UnitOfWork, event: ListSessions) -> Json:
    owner, part, owners = event.owner, (event.owner_search or "").strip(), []
    if part:
        owners = sessions.owners(work.tx, work.tenant, holding=part, limit=_OWNERS)
        if owner is None and qualify(work.tenant, part) in owners:
            owner = qualify(work.tenant, part)
    search = (event.search or "").strip()
    wanted = Wanted(
        tenant=work.tenant,
        owner=owner,
        in_owner=part,
        words=[(naming.key(word), word if event.search_ids else "") for word in search.split()],
        first_id=search if event.search_ids else "",
    )
    limit = min(event.limit or _PAGE, work.config.page_size)
    found = sessions.page(work.tx, wanted, before=_place(work, event.cursor), limit=limit + 1)
    cursor = None
    if len(found) > limit:
        (is_first, updated_at, id), _ = found[limit - 1]
        cursor = urlsafe_b64encode(dumps([is_first, updated_at, plain(id)]).encode()).decode()
    return {
        "sessions": [info(session) for _, session in found[:limit]],
        "next_cursor": cursor,
        "owners": list(map(plain, owners)),
    }


def _place(work: UnitOfWork, cursor: str | None) -> Place | None:
    if not cursor:
        return None
    try:
        is_first, updated_at, id = _CURSOR.validate_json(urlsafe_b64decode(cursor))
    except ValueError:
        raise Invalid("cursor: not the next_cursor of a list.") from None
    return is_first, updated_at, qualify(work.tenant, id)
