"""Qualifies the ids in an event as it is read, and makes them plain again in its reply.

This is what keeps tenants apart. Handlers see only qualified ids, and so need not know of tenants.
"""

from functools import cache
from typing import Any

from offturn.jsonio import Json
from offturn.tenancy import plain, qualify, tenant_of
from offturn.wire.events import Event

ID_FIELDS = frozenset(
    ("session", "owner", "parent", "source", "claimed", "part_of", "new_owner", "fork_from")
)
"""The fields of events and replies that hold the id of a session or of an owner."""

NESTED_FIELDS = frozenset(("sessions", "hits", "groups", "usage", "root"))
"""The fields of replies whose objects have such fields too."""

_SEARCHED = ID_FIELDS | NESTED_FIELDS


class OtherTenant(Exception):
    """A handler reached for another tenant's data. That is our fault, and never the event's."""


def qualified(event: Event) -> Event:
    fields, changes = event.__dict__, {}
    for name in _id_fields_of(type(event)):
        if (id := fields[name]) and (stored := qualify(event.tenant, id)) is not id:
            changes[name] = stored
    return event.model_copy(update=changes) if changes else event


def plain_reply(reply: Json, tenant: str | None) -> Json:
    """Returns the reply with plain ids. It raises if a tenant would be told of another's data."""
    if _SEARCHED.isdisjoint(reply):
        return reply
    changes: Json = {}
    for name, value in reply.items():
        if name in ID_FIELDS and type(value) is str:
            # A compaction's `source` is no id, and so has no tenant.
            if tenant is not None and name != "source" and tenant_of(value) != tenant:
                raise OtherTenant(name)
            changes[name] = plain(value)
        elif name in NESTED_FIELDS:
            changes[name] = _plain_within(value, tenant)
    return reply | changes if changes else reply


@cache
def _id_fields_of(model: type[Event]) -> tuple[str, ...]:
    return tuple(ID_FIELDS.intersection(model.model_fields))


def _plain_within(value: Any, tenant: str | None) -> Any:
    if isinstance(value, list):
        return [_plain_within(each, tenant) for each in value]
    return plain_reply(value, tenant) if isinstance(value, dict) else value
