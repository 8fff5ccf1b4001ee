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
    "Inspection",
    "Mark",
    "Original",
    "Reply",
    "RootUsage",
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
    "get": SessionPage,
    "export": ExportPage,
    "updates": UpdatePage,
    "delete": Reply,
    "list": SessionList,
}
