"""The renamers' settings, from `OFFTURN_` variables."""

import re

from pydantic import Field, HttpUrl, SecretStr
from pydantic_settings import BaseSettings

from offturn.errors import Invalid
from offturn.tenancy import NAME_PATTERN
from offturn.workers.settings import ENVIRONMENT

# A token is often pasted with what precedes it in a header or a URL. What remains can go in
# either without quoting.
_TOKEN = re.compile(r"\s*(?:bot\s+|bot(?=\d+:))?([\w.:-]+)\s*", re.ASCII | re.IGNORECASE)


class BotSettings(BaseSettings):
    model_config = ENVIRONMENT

    tenant: str | None = Field(
        default=None, pattern=NAME_PATTERN, description="The tenant whose threads are renamed."
    )
    discord_token: SecretStr | None = Field(default=None, description="The Discord bot's token.")
    discord_api_url: HttpUrl = Field(
        default=HttpUrl("https://discord.com/api/v10"), description="Discord's address."
    )
    telegram_token: SecretStr | None = Field(default=None, description="The Telegram bot's token.")
    telegram_api_url: HttpUrl = Field(
        default=HttpUrl("https://api.telegram.org"), description="Telegram's address."
    )

    bot_derived_titles: bool = Field(default=False, description="Apply `derived` titles too.")
    # An attempt ends at its first refusal, so this also bounds the refusals: 6,000 in ten minutes,
    # where Discord bans an address at 10,000.
    bot_renames_per_second: float = Field(
        default=10,
        ge=0.01,
        le=1000,
        description="The pace of all copies. Above 16, Discord may ban you.",
    )
    bot_timeout: float = Field(default=10, ge=0.1, le=600, description="Seconds for one call.")


def usable_token(token: SecretStr | None, variable: str) -> SecretStr:
    if token is None:
        raise Invalid(f"Set {variable} to the bot's token.")
    if not (found := _TOKEN.fullmatch(token.get_secret_value())):
        raise Invalid(f"{variable} holds quotes, spaces or other characters that no token has.")
    return SecretStr(found[1])
