"""Derives a session's settings and limits from its chat model, wherever the user has set none."""

from functools import lru_cache
from math import floor
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from offturn.context.budget import Limits
from offturn.context.settings import threshold_of
from offturn.models import ModelFacts, facts_of
from offturn.settings import SessionSettings

_FROM_FACTS = ("context_window", "cache_seconds", "cache_read_multiplier", "cache_write_multiplier")
_WHEN_TO_COMPACT = {"context_window", "threshold_fraction", "trigger_tokens", "trim"}
_LEAST_RESERVE = 0.01
"""Clients compact within 2% of a large window, so the usual reserve would forestall them."""


class ChatModel(Struct, frozen=True, omit_defaults=True):
    """What a session's events have said of its chat model, and of the requests to it."""

    name: str | None = None
    cache_seconds: float | None = None
    max_tokens: int = 0
    client_compacts: bool = False
    context_window: int = 0
    """The window that the caller was told to use, or 0."""

    @property
    def facts(self) -> ModelFacts:
        return facts_of(self.name, cache_seconds=self.cache_seconds)

    def is_like(self, name: str | None) -> bool:
        """Whether that name means this model, as the dated name in a provider's answer does."""
        return name == self.name or facts_of(name) == facts_of(self.name)

    def updated(self, **said: Any) -> "ChatModel":
        """Returns the model with the fields that are not None. Another model starts afresh."""
        given = {field: value for field, value in said.items() if value is not None}
        is_same = self.name is None or self.is_like(given.get("name", self.name))
        return replace(self if is_same else ChatModel(), **given)


@lru_cache(maxsize=1024)
def with_facts(settings: SessionSettings, facts: ModelFacts, window: int = 0) -> SessionSettings:
    """Returns the settings with the model's facts in place of the defaults.

    A `window` outranks both. Only the fields that somebody chose count as set afterwards.
    """
    chosen = settings.model_fields_set
    known = {name: getattr(facts, name) for name in _FROM_FACTS if name not in chosen}
    values = vars(settings) | {name: value for name, value in known.items() if value is not None}
    if window:
        values["context_window"], chosen = window, chosen | {"context_window"}
    if (settings.reserve_tokens or 0) >= values["context_window"]:
        values["reserve_tokens"] = None  # It was chosen for a larger window.
    return SessionSettings.model_construct(chosen, **values)


def limits_of(settings: SessionSettings, model: ChatModel, *, must_hold: int) -> Limits:
    """Returns the sizes at which to act, given settings that have been through `with_facts`.

    `must_hold` is the size of the system prompt, the tools and the largest user message. A price
    step applies only if they leave half of it, or staying under it would take constant cutting.
    """
    facts, window, limit = model.facts, settings.context_window, settings.limit
    is_chosen = not _WHEN_TO_COMPACT.isdisjoint(settings.model_fields_set)
    leave_to_client = model.client_compacts and not is_chosen
    if settings.reserve_tokens is None:
        if leave_to_client:
            limit = window - floor(window * _LEAST_RESERVE)
        if facts.window_includes_answer:
            limit = min(limit, max(window - model.max_tokens, window // 2))
    steps = () if is_chosen or settings.input_price is not None else facts.steps
    step = next((each.above for each in steps if 2 * must_hold <= each.above < limit), None)
    threshold = threshold_of(
        window=step or window,
        limit=limit,
        fraction=settings.threshold_fraction,
        trigger_tokens=settings.trigger_tokens,
    )
    return Limits(
        limit=limit,
        threshold=limit if leave_to_client else threshold,
        price_step=step,
        leave_to_client=leave_to_client,
    )
