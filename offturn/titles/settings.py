"""A session's settings for titles."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Thinking = Literal["disabled", "adaptive", "between_tools", "default"]


class TitleSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    titling: bool = Field(default=True, description="Give automatic titles.")
    title_upgrade: bool = Field(default=True, description="Let a model improve the derived title.")
    title_style: Literal["descriptive", "task"] = "descriptive"
    title_model: str = Field(default="claude-haiku-5-5", min_length=1, max_length=256)
    title_thinking: Thinking = Field(
        default="disabled", description="The thinking type to send; `default` sends none."
    )
    title_timeout: float = Field(default=15, gt=0, le=600, description="Seconds for one call.")
    title_language: str | None = Field(
        default=None, min_length=1, max_length=64, description="Default: the user's language."
    )
    runtime: str | None = Field(
        default=None,
        max_length=256,
        description="The gateway's current model. Changing it cancels a pending upgrade.",
    )
    wrapper_tags: tuple[str, ...] = Field(
        default=(), max_length=64, description="More tags that wrap machine text before an ask."
    )
    machine_prefixes: tuple[str, ...] = Field(
        default=(), max_length=64, description="More openings that mark a message as a machine's."
    )
