"""What a gateway publishes."""

from offturn.wire.events.base import (
    Count,
    Event,
    Format,
    Id,
    Limit,
    Message,
    Route,
    Search,
    SessionEvent,
    Timestamp,
)
from offturn.wire.events.bookmarks import Bookmark, Claim
from offturn.wire.events.context import Compact, GetContext, GetOriginal, Inspect
from offturn.wire.events.costs import BillCall, GetCosts
from offturn.wire.events.erasure import Erase
from offturn.wire.events.hidden import GetHidden
from offturn.wire.events.renamers import NoteRename
from offturn.wire.events.search import SearchMessages
from offturn.wire.events.sessions import (
    Configure,
    Delete,
    DeleteAll,
    Edit,
    Export,
    Fork,
    Get,
    GetUpdates,
    ListSessions,
    Rename,
    Rewind,
    SuggestTitle,
    Sync,
    Turn,
)
from offturn.wire.events.tenants import ListTenants, RemoveTenant, SetTenant

__all__ = [
    "EVENTS",
    "PUBLIC_EVENTS",
    "BillCall",
    "Bookmark",
    "Claim",
    "Compact",
    "Configure",
    "Count",
    "Delete",
    "DeleteAll",
    "Edit",
    "Erase",
    "Event",
    "Export",
    "Fork",
    "Format",
    "Get",
    "GetContext",
    "GetCosts",
    "GetHidden",
    "GetOriginal",
    "GetUpdates",
    "Id",
    "Inspect",
    "Limit",
    "ListSessions",
    "ListTenants",
    "Message",
    "NoteRename",
    "RemoveTenant",
    "Rename",
    "Rewind",
    "Route",
    "Search",
    "SearchMessages",
    "SessionEvent",
    "SetTenant",
    "SuggestTitle",
    "Sync",
    "Timestamp",
    "Turn",
]


def _by_type(*models: type[Event]) -> dict[str, type[Event]]:
    return {model.model_fields["type"].default: model for model in models}


PUBLIC_EVENTS = _by_type(
    *(Turn, Sync, Edit, Configure, Rename, SuggestTitle, GetContext, Inspect, Compact, Rewind),
    *(Fork, GetOriginal, Get, Export, GetUpdates, ListSessions, SearchMessages, GetCosts),
    *(Erase, Delete, DeleteAll, SetTenant, ListTenants, RemoveTenant),
)
"""The events of the users' reference."""

EVENTS = PUBLIC_EVENTS | _by_type(Claim, Bookmark, GetHidden, BillCall, NoteRename)
"""All events, with those that only offturn's own proxy and renamers send."""
