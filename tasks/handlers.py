"""Which handler takes which event.

A handler returns the reply's fields, or None if the event now waits for a job. It refuses an
event by raising an OffturnError. Whatever it had changed by then is rolled back, but that costs
its batch a second transaction, so a handler checks first where it can.
"""

from collections.abc import Callable
from typing import Any

from offturn.jsonio import Json
from offturn.tasks import context, costs
from offturn.tasks.search import searching
from offturn.tasks.sessions import (
    appending,
    bookmarks,
    erasure,
    forks,
    hidden,
    lifecycle,
    listing,
    reads,
    rewind,
    rewriting,
)
from offturn.tasks.tenants import handlers as tenants
from offturn.tasks.titles import rename_notes, suggestions
from offturn.tasks.unit_of_work import UnitOfWork

HANDLERS: dict[str, Callable[[UnitOfWork, Any], Json | None]] = {
    "turn": appending.turn,
    "sync": appending.sync,
    "edit": rewriting.edit,
    "configure": lifecycle.configure,
    "rename": lifecycle.rename,
    "fork": forks.fork,
    "erase": erasure.erase,
    "delete": lifecycle.delete,
    "delete_all": lifecycle.delete_all,
    "suggest_title": suggestions.suggest,
    "note_rename": rename_notes.note_rename,
    "rewind": rewind.rewind,
    "context": context.serve,
    "inspect": context.inspect,
    "compact": context.compact,
    "costs": costs.report,
    "bill": context.bill,
    "original": context.original,
    "claim": bookmarks.claim,
    "bookmark": bookmarks.bookmark,
    "hidden": hidden.read,
    "search": searching.search,
    "get": reads.get,
    "export": reads.export,
    "updates": reads.updates_after,
    "list": listing.list_sessions,
    "tenant_set": tenants.set_tenant,
    "tenant_remove": tenants.remove_tenant,
    "tenant_list": tenants.list_tenants,
}
