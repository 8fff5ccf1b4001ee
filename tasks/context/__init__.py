"""Contexts in the service: the hooks, handlers and jobs that the rest of `tasks` calls."""

from offturn.tasks.context import preparation, summaries
from offturn.tasks.context.costs import bill
from offturn.tasks.context.forks import after_fork
from offturn.tasks.context.hooks import (
    after_begin,
    after_configure,
    after_delete,
    after_prompt_dropped,
    after_rewind,
    after_rewrite,
    after_turn,
    check_settings,
    compaction_page,
    predates_delete,
)
from offturn.tasks.context.originals import original
from offturn.tasks.context.serving import peek, serve, with_context
from offturn.tasks.context.serving import serve as inspect
from offturn.tasks.context.summaries import compact

JOB_TYPES = (preparation.JOB_TYPE, summaries.JOB_TYPE)

__all__ = [
    "JOB_TYPES",
    "after_begin",
    "after_configure",
    "after_delete",
    "after_fork",
    "after_prompt_dropped",
    "after_rewind",
    "after_rewrite",
    "after_turn",
    "bill",
    "check_settings",
    "compact",
    "compaction_page",
    "inspect",
    "original",
    "peek",
    "predates_delete",
    "serve",
    "with_context",
]
