"""Contexts in the service: the hooks, handlers and jobs that the rest of `tasks` calls."""

from tasks.context import serving, summaries
from tasks.context.originals import original
from tasks.context.serving import serve
from tasks.context.serving import serve as inspect
from tasks.context.summaries import compact
from tasks.context.upkeep import after_configure, after_rewind, after_turn, check_settings
from tasks.context.windows import records as compaction_records

KINDS = (serving.KIND, summaries.KIND)

__all__ = [
    "KINDS",
    "after_configure",
    "after_rewind",
    "after_turn",
    "check_settings",
    "compact",
    "compaction_records",
    "inspect",
    "original",
    "serve",
]
