"""Which handler takes which event.

A handler returns the reply's fields, or None if the event now waits for a job. It refuses an
event by raising an OffturnError, and only before it has changed anything.
"""

from collections.abc import Callable
from typing import Any

from offturn._json import Json
from tasks import context, reads, rewind, sessions, suggestions
from tasks.work import Work

HANDLERS: dict[str, Callable[[Work, Any], Json | None]] = {
    "turn": sessions.turn,
    "configure": sessions.configure,
    "rename": sessions.rename,
    "delete": sessions.delete,
    "suggest_title": suggestions.suggest,
    "rewind": rewind.rewind,
    "context": context.serve,
    "inspect": context.inspect,
    "compact": context.compact,
    "original": context.original,
    "get": reads.get,
    "export": reads.export,
    "updates": reads.updates_after,
    "list": reads.list_sessions,
}
