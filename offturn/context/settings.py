"""A session's settings for its context."""

from math import floor
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from offturn.messages import Format
from offturn.titles.settings import Thinking

_MOST = 10**9


class ContextSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format: Format | None = Field(
        default=None,
        description="Contexts are served in this provider's format. By default it is that of the"
        " session's messages.",
    )
    context_window: int = Field(
        default=200_000,
        gt=0,
        le=_MOST,
        description="The chat model's window holds this many tokens. Unless this is set, a `model`"
        " that offturn knows gives it.",
    )
    reserve_tokens: int | None = Field(
        default=None,
        ge=0,
        description="This many tokens are kept free for the answer. The default is 5% of the"
        " window, or the request's `max_tokens` where the provider counts that.",
    )
    threshold_fraction: float = Field(
        default=0.9,
        gt=0,
        le=1,
        description="A compaction starts when the context fills this share of the window.",
    )
    trigger_tokens: int | None = Field(
        default=None, gt=0, le=_MOST, description="A compaction also starts above this many tokens."
    )
    keep_last: int | None = Field(
        default=None,
        ge=0,
        description="A compaction keeps this many messages, room allowing. By default their size"
        " decides.",
    )

    summariser: str = Field(
        default="llm",
        min_length=1,
        max_length=64,
        description="Summaries come from `llm`, `digest` or the plug-in with this name. With no"
        " model, `llm` gives digests.",
    )
    summary_model: str = Field(
        default="claude-haiku-5-5",
        min_length=1,
        max_length=256,
        description="This model writes summaries.",
    )
    summary_thinking: Thinking = Field(
        default="disabled",
        description="The summary model is sent this thinking type, or none for `default`.",
    )
    summary_timeout: float = Field(
        default=120,
        gt=0,
        le=600,
        description="One call to the summary model may take this many seconds.",
    )
    summary_tokens: int = Field(
        default=6000,
        ge=100,
        le=64_000,
        description="A summary aims to stay within this many tokens.",
    )
    summary_input_tokens: int = Field(
        default=64_000,
        ge=1000,
        le=_MOST,
        description="The summary model reads at most this many tokens in one call. More is read"
        " in parts.",
    )

    trim: Literal["keep_last", "keep_first_and_last", "max_tokens"] | None = Field(
        default=None,
        description="Old messages are dropped by this strategy instead of being summarised.",
    )
    keep_first: int = Field(
        default=2,
        ge=0,
        le=1000,
        description="`keep_first_and_last` keeps this many opening messages, if they fit in a"
        " quarter of the room.",
    )
    trim_tokens: int | None = Field(
        default=None,
        gt=0,
        description="`max_tokens` trims the context to this size. The default is half the room.",
    )

    shrink: bool = Field(default=True, description="Tool output is shrunk unless this is false.")
    exempt_tools: tuple[str, ...] = Field(
        default=(),
        max_length=256,
        description="The output of these tools is never shrunk or set aside, and is cut only to"
        " fit the window.",
    )

    max_bytes: int | None = Field(
        default=None,
        ge=10_000,
        description="Old media is left out to keep a context within this many bytes. The default"
        " is just below the provider's limit.",
    )
    max_images: int | None = Field(
        default=None,
        ge=0,
        description="Old images are left out to keep a context within this many. The default is"
        " the provider's limit.",
    )

    set_aside: bool = Field(
        default=True,
        description="Stale tool output gives way to a note when that lowers the bill. This needs"
        " `retrieval`.",
    )
    cache_seconds: float | None = Field(
        default=None,
        ge=0,
        description="The provider's prompt cache lasts this long unused. Give 0 if it has none. By"
        " default the request and the `model` say, and an unknown cache never counts as expired.",
    )
    cache_read_multiplier: float = Field(
        default=0.1,
        ge=0,
        le=1,
        description="A cached token costs this times the input price. Unless this is set, the"
        " `model` gives it.",
    )
    cache_write_multiplier: float = Field(
        default=1.25,
        ge=1,
        le=10,
        description="A token that is written to the cache costs this times the input price. Unless"
        " this is set, the `model` gives it.",
    )
    input_price: float | None = Field(
        default=None,
        ge=0,
        description="The chat model charges this much for a million input tokens. By default"
        " the `model` gives it.",
    )
    output_price: float | None = Field(
        default=None,
        ge=0,
        description="The chat model charges this much for a million output tokens. By default"
        " the `model` gives it.",
    )

    retrieval: bool | None = Field(
        default=None,
        description="This says whether the model can fetch and search originals. By default the"
        " session's `tools` decide.",
    )
    recall: bool = Field(
        default=True,
        description="Compacted messages that bear on an ask are quoted beside it, unless this is"
        " false.",
    )
    recall_from: Literal["session", "owner"] = Field(
        default="session",
        description="With `owner`, recall and `search_history` also read the owner's other"
        " sessions. The owner must have been given as `owner` or `X-Offturn-Owner`.",
    )
    recall_tokens: int | None = Field(
        default=None,
        gt=0,
        description="At most this many tokens are recalled for one ask. By default the room"
        " decides.",
    )

    echo: bool = Field(
        default=True, description="The ask is repeated after shrunk output, unless this is false."
    )

    @model_validator(mode="after")
    def _leaves_room(self) -> Self:
        if self.limit <= 0:
            raise ValueError(
                f"reserve_tokens ({self.reserve_tokens}) must be less than "
                f"context_window ({self.context_window})"
            )
        if self.trim == "max_tokens" and (self.trim_tokens or 0) >= self.threshold:
            raise ValueError(
                f"trim_tokens ({self.trim_tokens}) must be less than the threshold "
                f"({self.threshold}), or a trim would free nothing"
            )
        return self

    @property
    def limit(self) -> int:
        """The most tokens that a context may have."""
        return limit_of(self.context_window, self.reserve_tokens)

    @property
    def threshold(self) -> int:
        """The fewest tokens at which a compaction is due."""
        return threshold_of(
            window=self.context_window,
            limit=self.limit,
            fraction=self.threshold_fraction,
            trigger_tokens=self.trigger_tokens,
        )


def limit_of(window: int, reserve_tokens: int | None = None) -> int:
    return window - (window // 20 if reserve_tokens is None else reserve_tokens)


def threshold_of(*, window: int, limit: int, fraction: float, trigger_tokens: int | None) -> int:
    """Returns the fewest tokens at which a compaction is due, in the service and in `Policy`."""
    tokens = floor(window * fraction)
    if tokens > limit:
        # A large reserve must not cost the summary its head start.
        tokens = floor(limit * fraction)
    return max(1, tokens if trigger_tokens is None else min(tokens, trigger_tokens + 1))
