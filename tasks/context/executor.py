"""Former names, until their last callers have changed."""

from offturn.tasks.context.session_context import SessionContext as Executor
from offturn.tasks.context.session_context import state_of

__all__ = ["Executor", "state_of"]
