"""Settings, from `OFFTURN_` variables and the two that Anthropic's SDK names."""

from typing import Any, Literal, TypeVar

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from offturn.errors import Invalid
from offturn.settings import SessionSettings
from offturn.tasks.config import Config

S = TypeVar("S", bound=BaseSettings)
Provider = Literal["anthropic", "openai"]

ENVIRONMENT = SettingsConfigDict(env_prefix="OFFTURN_", env_ignore_empty=True, extra="ignore")


class Settings(BaseSettings, Config):
    model_config = ENVIRONMENT

    redis_url: SecretStr | None = Field(
        default=None,
        description="`redis://`, `rediss://` or `redis+sentinel://`. `serve` needs none.",
    )
    database_url: SecretStr | None = Field(
        default=None,
        description="`postgresql://…` or `sqlite:///file`, of a database for offturn alone.",
    )

    title_provider: Provider = Field(
        default="anthropic", description="Or `openai`, for any server that speaks chat completions."
    )
    summary_provider: Provider = Field(default="anthropic", description="The same, for summaries.")
    anthropic_api_key: SecretStr | None = Field(
        default=None, alias="ANTHROPIC_API_KEY", description="Turns the `anthropic` provider on."
    )
    anthropic_base_url: str | None = Field(
        default=None, alias="ANTHROPIC_BASE_URL", description="Another address for that provider."
    )
    openai_base_url: str | None = Field(
        default=None, description="The `openai` provider's address."
    )
    openai_api_key: SecretStr | None = Field(default=None, description="Its key, if it needs one.")

    shrinkers: str = Field(default="", description="Your own shrinkers, as `module:function,…`.")
    summarisers: str = Field(
        default="", description="Your own summarisers, as `name=module:object,…`."
    )


class _Defaults(BaseSettings, SessionSettings):
    model_config = ENVIRONMENT


def session_defaults() -> SessionSettings:
    """Returns the defaults with only the variables marked as set, since a model fills the rest."""
    return SessionSettings.model_validate(load(_Defaults).model_dump(exclude_unset=True))


def load(kind: type[S], **given: Any) -> S:
    """Reads settings. A given value that is not None outranks its variable."""
    try:
        return kind(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        name = f"OFFTURN_{fault['loc'][0]}".upper() if fault["loc"] else "The OFFTURN_ variables"
        raise Invalid(f"{name}: {fault['msg'].removeprefix('Value error, ')}") from None
    except SettingsError as error:
        raise Invalid(f"A list in an OFFTURN_ variable must be a JSON array: {error}.") from None
