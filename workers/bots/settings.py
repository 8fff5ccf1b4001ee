"""The renamers' settings, from `OFFTURN_` variables."""

import re
from typing import Annotated

from pydantic import Field, HttpUrl, SecretStr
from pydantic_settings import BaseSettings

from offturn.errors import Invalid
from offturn.workers.settings import ENVIRONMENT

# A token is often pasted with what precedes it in a header or a URL. What remains can go in
# either without quoting.
_TOKEN = re.compile(r"\s*(?:bot\s+|bot(?=\d+:))?([\w.:-]+)\s*", re.ASCII | re.IGNORECASE)


class BotSettings(BaseSettings):
    model_config = ENVIRONMENT

    discord_token: SecretStr | None = None
    discord_api_url: HttpUrl = HttpUrl("https://discord.com/api/v10")
    telegram_token: SecretStr | None = None
    telegram_api_url: HttpUrl = HttpUrl("https://api.telegram.org")

    bot_derived_titles: bool = False
    # An attempt ends at its first refusal, so this also bounds the refusals: 6,000 in ten minutes,
    # where Discord bans an address at 10,000.
    bot_renames_per_second: Annotated[float, Field(ge=0.01, le=1000)] = 10
    bot_timeout: Annotated[float, Field(ge=0.1, le=600)] = 10
    bot_memory_days: Annotated[int, Field(ge=1, le=36500)] = 365


def usable_token(token: SecretStr | None, variable: str) -> SecretStr:
    if token is None:
        raise Invalid(f"Set {variable} to the bot's token.")
    if not (found := _TOKEN.fullmatch(token.get_secret_value())):
        raise Invalid(f"{variable} holds quotes, spaces or other characters that no token has.")
    return SecretStr(found[1])
