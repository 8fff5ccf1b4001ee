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

EVENTS: dict[str, type[Event]] = {
    model.model_fields["type"].default: model
    for model in (
        *(Turn, Sync, Edit, Configure, Rename, SuggestTitle, GetContext, Inspect, Compact),
        Rewind,
        *(Claim, Bookmark, GetHidden, NoteRename),
        *(Fork, Erase, DeleteAll),
        *(GetCosts, BillCall),
        *(SetTenant, RemoveTenant, ListTenants),
        *(GetOriginal, Get, Export, GetUpdates, Delete, ListSessions, SearchMessages),
    )
}
