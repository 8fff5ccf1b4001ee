"""Contexts in the service: the hooks, handlers and jobs that the rest of `tasks` calls."""

from offturn.tasks.context import serving, summaries
from offturn.tasks.context.originals import original
from offturn.tasks.context.serving import serve
from offturn.tasks.context.serving import serve as inspect
from offturn.tasks.context.summaries import compact
from offturn.tasks.context.upkeep import after_configure, after_rewind, after_turn, check_settings
from offturn.tasks.context.windows import records as compaction_records

JOB_TYPES = (serving.JOB_TYPE, summaries.JOB_TYPE)

__all__ = [
    "JOB_TYPES",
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
