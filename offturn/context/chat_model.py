"""Derives a session's settings and limits from its chat model, wherever the user has set none."""

from functools import lru_cache
from math import floor
from typing import Any, NamedTuple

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
        if not given:
            return self
        is_same = self.name is None or self.is_like(given.get("name", self.name))
        return replace(self if is_same else ChatModel(), **given)


class Resolved(NamedTuple):
    """A session's settings with its model's facts in place of the defaults, and its limits."""

    settings: SessionSettings
    plain: Limits
    stepped: tuple[Limits, ...]
    """The limits for staying under each of the model's price steps, lowest first."""

    def limits(self, must_hold: int) -> Limits:
        """Returns the limits, given the size of the prompts and the largest user message.

        A price step applies only if they leave half of it, or staying under it would take constant
        cutting.
        """
        for each in self.stepped:
            if 2 * must_hold <= (each.price_step or 0):
                return each
        return self.plain


@lru_cache(maxsize=1024)
def resolve(settings: SessionSettings, model: ChatModel, facts: ModelFacts) -> Resolved:
    """`facts` are the model's. They are an argument because prices change, and this is cached."""
    settings = _with_facts(settings, facts, model.context_window)
    window, limit = settings.context_window, settings.limit
    is_chosen = not _WHEN_TO_COMPACT.isdisjoint(settings.model_fields_set)
    leave_to_client = model.client_compacts and not is_chosen
    if settings.reserve_tokens is None:
        if leave_to_client:
            limit = window - floor(window * _LEAST_RESERVE)
        if facts.window_includes_answer:
            limit = min(limit, max(window - model.max_tokens, window // 2))

    def limits(price_step: int | None) -> Limits:
        threshold = threshold_of(
            window=price_step or window,
            limit=limit,
            fraction=settings.threshold_fraction,
            trigger_tokens=settings.trigger_tokens,
        )
        return Limits(limit, limit if leave_to_client else threshold, price_step, leave_to_client)

    steps = () if is_chosen or settings.input_price is not None else facts.steps
    return Resolved(
        settings, limits(None), tuple(limits(x.above) for x in steps if x.above < limit)
    )


def _with_facts(settings: SessionSettings, facts: ModelFacts, window: int) -> SessionSettings:
    """Fills in the facts, and a `window` that outranks them. Only chosen fields count as set."""
    chosen = settings.model_fields_set
    known = {name: getattr(facts, name) for name in _FROM_FACTS if name not in chosen}
    values = vars(settings) | {name: value for name, value in known.items() if value is not None}
    if window:
        values["context_window"], chosen = window, chosen | {"context_window"}
    if (settings.reserve_tokens or 0) >= values["context_window"]:
        values["reserve_tokens"] = None  # It was chosen for a larger window.
    return SessionSettings.model_construct(chosen, **values)
