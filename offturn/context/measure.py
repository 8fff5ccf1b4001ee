"""The value that each step of `fit` takes and returns, and the function that makes one."""

from dataclasses import dataclass

from offturn.context.budget import Budget
from offturn.context.history import History
from offturn.context.options import FitOptions
from offturn.context.render.render import render
from offturn.context.render.rendered import Rendered
from offturn.context.steps.shrink import shrink_new_results
from offturn.context.steps.truncate import Cap
from offturn.errors import CannotFit
from offturn.jsonio import Json


@dataclass(frozen=True, kw_only=True)
class Fitted:
    """A history, the context that it renders to, and the budget that this is held against."""

    history: History
    rendered: Rendered
    budget: Budget
    provenance: Json | None = None
    """How the history's compaction came about, if a step has just made it."""
    refusal: CannotFit | None = None
    """The error to answer with, if a step has found that no context can fit."""

    @property
    def is_over(self) -> bool:
        return self.budget.is_over(self.rendered.estimate)

    @property
    def is_due(self) -> bool:
        return self.budget.is_due(self.rendered.estimate)

    @property
    def tokens(self) -> int:
        """The context's size as the provider will count it."""
        return self.budget.calibration.tokens(self.rendered.estimate)

    @property
    def would_lose_thinking(self) -> bool:
        """Whether changing an earlier message would void the thinking of an open tool loop."""
        return self.rendered.in_loop and self.rendered.thinking_kept


def measure(history: History, options: FitOptions, cap: Cap | None = None) -> Fitted:
    """Shrinks the results that are new, truncates them to `cap` if given, and renders them all."""
    history = shrink_new_results(history, options, cap)
    return Fitted(
        history=history,
        rendered=render(history, options.format, options.earlier),
        budget=Budget.of(
            history, options.limits, options.calibration, options.refused, options.format
        ),
    )
