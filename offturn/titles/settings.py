"""A session's settings for titles."""

from typing import Literal

from pydantic import Field

from offturn.messages.asks import AskSettings

Thinking = Literal["disabled", "adaptive", "between_tools", "default"]


class TitleSettings(AskSettings):
    titling: bool = Field(default=True, description="Whether sessions get automatic titles.")
    title_upgrade: bool = Field(
        default=True, description="Whether a model improves the title that a rule derived."
    )
    retitle: bool = Field(
        default=False,
        description="Whether a model's title follows a chat that has moved to another subject for"
        " good.",
    )
    title_style: Literal["descriptive", "task"] = Field(
        default="descriptive",
        description="A `descriptive` title names the goal in 3 to 7 words, and a `task` title is"
        " a command of up to 4 words and 36 characters.",
    )
    title_model: str = Field(
        default="claude-haiku-5-5",
        min_length=1,
        max_length=256,
        description="The provider's name for the model that writes titles.",
    )
    title_thinking: Thinking = Field(
        default="disabled",
        description="The thinking type that title calls send. With `default` they send none.",
    )
    title_timeout: float = Field(
        default=15,
        gt=0,
        le=600,
        description="How many seconds one call to the title model may take.",
    )
    title_language: str | None = Field(
        default=None,
        min_length=1,
        max_length=64,
        description="The language of a model's titles, such as `German`. Unset, it is the user's.",
    )
    runtime: str | None = Field(
        default=None,
        max_length=256,
        description="The model that the gateway runs now. Changing it cancels a pending upgrade,"
        " so that a local server does not reload a model that it has just evicted.",
    )
