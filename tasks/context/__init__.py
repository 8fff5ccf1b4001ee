"""Contexts in the service: the hooks, handlers and jobs that the rest of `tasks` calls."""

from offturn.tasks.context import fit_job, summary_job
from offturn.tasks.context.costs import bill
from offturn.tasks.context.inspection import compaction_page
from offturn.tasks.context.lifecycle import (
    after_begin,
    after_configure,
    after_delete,
    after_erase,
    after_fork,
    after_rewind,
    after_rewrite,
    check_settings,
    predates_delete,
)
from offturn.tasks.context.originals import original
from offturn.tasks.context.serving import peek, serve, with_context
from offturn.tasks.context.serving import serve as inspect
from offturn.tasks.context.session_context import state_of
from offturn.tasks.context.summary_job import compact
from offturn.tasks.context.turns import after_turn

JOB_TYPES = (fit_job.JOB_TYPE, summary_job.JOB_TYPE)

__all__ = [
    "JOB_TYPES",
    "after_begin",
    "after_configure",
    "after_delete",
    "after_erase",
    "after_fork",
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
    "state_of",
    "with_context",
]
