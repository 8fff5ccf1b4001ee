"""What an event with `reply_to` gets back when it succeeds."""

from offturn.wire.replies.base import Reply
from offturn.wire.replies.bookmarks import Claimed
from offturn.wire.replies.context import (
    Compaction,
    CompactionDone,
    CompactionRecord,
    Context,
    Inspection,
    Mark,
    Original,
    Serving,
)
from offturn.wire.replies.search import Hit, SearchResults
from offturn.wire.replies.sessions import (
    Appended,
    Configured,
    ExportPage,
    RootUsage,
    SessionInfo,
    SessionList,
    SessionPage,
    Spend,
    Titled,
    Undone,
    UpdatePage,
    Usage,
)

__all__ = [
    "REPLIES",
    "Appended",
    "Claimed",
    "Compaction",
    "CompactionDone",
    "CompactionRecord",
    "Configured",
    "Context",
    "ExportPage",
    "Hit",
    "Inspection",
    "Mark",
    "Original",
    "Reply",
    "RootUsage",
    "SearchResults",
    "Serving",
    "SessionInfo",
    "SessionList",
    "SessionPage",
    "Spend",
    "Titled",
    "Undone",
    "UpdatePage",
    "Usage",
]

REPLIES: dict[str, type[Reply]] = {
    "turn": Appended,
    "configure": Configured,
    "rename": Titled,
    "suggest_title": Titled,
    "context": Context,
    "inspect": Inspection,
    "compact": CompactionDone,
    "rewind": Undone,
    "original": Original,
    "claim": Claimed,
    "bookmark": Reply,
    "note_rename": Reply,
    "search": SearchResults,
    "get": SessionPage,
    "export": ExportPage,
    "updates": UpdatePage,
    "delete": Reply,
    "list": SessionList,
}
