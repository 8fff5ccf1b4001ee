"""Where the API listens, and whom it lets in."""

import re

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import BaseSettings

from offturn.workers.settings import ENVIRONMENT


class ApiSettings(BaseSettings):
    model_config = ENVIRONMENT

    api_host: str = "127.0.0.1"
    api_port: int | None = Field(default=None, ge=0, le=65535)
    api_token: SecretStr | None = None
    api_allowed_hosts: str = Field(default="", description="Comma-separated host names.")
    api_stall_seconds: float = Field(default=20, gt=0)

    @field_validator("api_token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token is None:
            return None
        text = token.get_secret_value().strip()
        if not re.fullmatch("[!-~]+", text):
            raise ValueError("must be printable ASCII with no spaces")
        return SecretStr(text)

    @field_validator("api_allowed_hosts")
    @classmethod
    def _names_only(cls, text: str) -> str:
        names = text.replace(",", " ").split()
        if not all(map(host_name, names)):
            raise ValueError("must be host names such as chat.example.com, with no scheme or *")
        return text

    @property
    def allowed_hosts(self) -> frozenset[str]:
        return frozenset(map(host_name, self.api_allowed_hosts.replace(",", " ").split()))


def host_name(authority: str) -> str:
    """The name or address in `host[:port]`, or nothing if that is malformed."""
    found = re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::[0-9]*)?", authority.lower())
    return (found[1] or found[2]).removesuffix(".") if found else ""
