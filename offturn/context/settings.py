"""A session's settings for its context."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from offturn.titles.settings import Thinking


class ContextSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format: Literal["openai", "anthropic"] | None = None
    context_window: int = Field(default=200_000, gt=0)
    reserve_tokens: int | None = Field(default=None, ge=0, description="Default: 5% of the window.")
    summary_model: str = Field(default="claude-haiku-5-5", min_length=1, max_length=256)
    summary_thinking: Thinking = "disabled"
    summary_timeout: float = Field(default=120, gt=0, le=600, description="Seconds for one call.")
