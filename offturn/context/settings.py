"""A session's settings for its context."""

from math import floor
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from offturn.titles.settings import Thinking

_MOST = 10**9


class ContextSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format: Literal["openai", "anthropic", "responses"] | None = Field(
        default=None, description="Default: the shape of the tool messages, else `openai`."
    )
    context_window: int = Field(
        default=200_000, gt=0, le=_MOST, description="The chat model's window, in tokens."
    )
    reserve_tokens: int | None = Field(
        default=None, ge=0, description="Kept free for the answer. Default: 5% of the window."
    )
    threshold_fraction: float = Field(
        default=0.9, gt=0, le=1, description="The share of the window at which to compact."
    )
    trigger_tokens: int | None = Field(
        default=None, gt=0, le=_MOST, description="Also compact above this many tokens."
    )
    keep_last: int | None = Field(
        default=None,
        ge=0,
        description="Messages that a compaction keeps, room allowing. Default: by their size.",
    )

    summariser: str = Field(
        default="llm",
        min_length=1,
        max_length=64,
        description="`llm`, `digest`, or a plug-in's name. With no model, `llm` gives digests.",
    )
    summary_model: str = Field(
        default="claude-haiku-5-5", min_length=1, max_length=256, description="Writes summaries."
    )
    summary_thinking: Thinking = Field(
        default="disabled", description="The thinking type to send; `default` sends none."
    )
    summary_timeout: float = Field(default=120, gt=0, le=600, description="Seconds for one call.")
    summary_tokens: int = Field(
        default=6000, ge=100, le=64_000, description="A summary's size, room allowing."
    )
    summary_input_tokens: int = Field(
        default=64_000,
        ge=1000,
        le=_MOST,
        description="The most transcript in one call to the summary model; more is split.",
    )

    trim: Literal["keep_last", "keep_first_and_last", "max_tokens"] | None = Field(
        default=None, description="Drop old messages by this strategy instead of summarising."
    )
    keep_first: int = Field(
        default=2, ge=0, le=1000, description="Opening messages that `keep_first_and_last` keeps."
    )
    trim_tokens: int | None = Field(
        default=None, gt=0, description="What `max_tokens` trims to. Default: half the room."
    )

    shrink: bool = Field(default=True, description="Shrink tool output.")
    exempt_tools: tuple[str, ...] = Field(
        default=(), max_length=256, description="Tools whose output is cut only to fit the window."
    )

    max_bytes: int | None = Field(
        default=None,
        ge=10_000,
        description="A context's messages stay within this many bytes of JSON, by leaving out old"
        " media. The default is a little below the provider's limit on a request.",
    )
    max_images: int | None = Field(
        default=None,
        ge=0,
        description="A context holds at most this many images. By default, the provider's limit.",
    )

    set_aside: bool = Field(
        default=True,
        description="Whether old tool output gives way to a short note when that lowers the bill."
        " It needs `retrieval`.",
    )
    cache_seconds: float = Field(
        default=300,
        ge=0,
        description="The provider's prompt cache lasts this long unused. Give 0 if it has none.",
    )
    cache_read_multiplier: float = Field(
        default=0.1, ge=0, le=1, description="A cached token costs this times the input price."
    )
    cache_write_multiplier: float = Field(
        default=1.25,
        ge=1,
        le=10,
        description="A token that is written to the cache costs this times the input price.",
    )
    input_price: float | None = Field(
        default=None, ge=0, description="The chat model's price for a million input tokens."
    )
    output_price: float | None = Field(
        default=None, ge=0, description="The chat model's price for a million output tokens."
    )

    retrieval: bool | None = Field(
        default=None,
        description="Whether the model can fetch and search originals. Default: whether `tools`"
        " holds our tool.",
    )
    recall: bool = Field(default=True, description="Bring compacted messages back beside an ask.")
    recall_tokens: int | None = Field(
        default=None, gt=0, description="The most that is recalled for one ask."
    )

    echo: bool = Field(default=True, description="Repeat the ask after shrunk output.")
    echo_min_saving: float = Field(
        default=0.3, ge=0, le=1, description="The share that shrinking must save for an echo."
    )
    echo_min_distance: int = Field(
        default=500, ge=0, description="Tokens since the ask, or its last echo, for an echo."
    )
    echo_max_characters: int = Field(
        default=200, ge=10, le=2000, description="The most of the ask that an echo repeats."
    )
    echo_may_grow: bool = Field(
        default=False, description="Echo even if the output then outgrows its original."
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
        reserve = self.context_window // 20 if self.reserve_tokens is None else self.reserve_tokens
        return self.context_window - reserve

    @property
    def threshold(self) -> int:
        """The fewest tokens at which a compaction is due."""
        tokens = floor(self.context_window * self.threshold_fraction)
        if tokens > self.limit:
            # A large reserve must not cost the summary its head start.
            tokens = floor(self.limit * self.threshold_fraction)
        return max(
            1, tokens if self.trigger_tokens is None else min(tokens, self.trigger_tokens + 1)
        )
