"""What the steps of `fit` know, beside the messages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from offturn.context.budget import Limits
from offturn.context.entries import LoadOriginal
from offturn.context.history import Compaction, History
from offturn.context.overlays import Recalled
from offturn.context.render.rendered import Rendered
from offturn.context.shrink import Shrinker, Shrunk, shrink
from offturn.context.tokens.sizes import Calibration
from offturn.messages import Format
from offturn.settings import SessionSettings

Recall = Callable[[History], Recalled | None]
"""Chooses the compacted messages to quote beside the latest user message."""


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    settings: SessionSettings
    """The session's settings, with its model's facts in place of the defaults."""
    limits: Limits
    shrinkers: Sequence[Shrinker]
    load_original: LoadOriginal
    shrink_with: Callable[..., Shrunk | None] = shrink
    """The fit job replaces it, to shrink very large results in a process of their own."""
    format: Format | None = None
    """The format to render in. With None, messages are laid out as in chat and not converted."""
    calibration: Calibration = field(default_factory=Calibration)
    refused: int = 0
    """Our estimate of the smallest context that the provider has called too long, or 0."""

    has_summariser: bool = False
    """Whether a background job writes a summary when the context reaches the threshold."""
    ready: Compaction | None = None
    """A summary that such a job has written, and that is not in use yet."""

    served_upto: int = 0
    """The position of the last message in the previous context, which the provider has cached."""
    earlier: Rendered | None = None
    """An earlier rendering of the session, which `render` extends in place of starting afresh."""

    is_serving: bool = False
    """Whether a model call waits for this context. The fields below apply only then."""
    is_cache_cold: bool = False
    """Whether the provider's cache is known to be lost, so that rewriting costs nothing more."""
    volatile: str | None = None
    """The caller's text for this call alone, such as the time."""
    recall: Recall | None = None
