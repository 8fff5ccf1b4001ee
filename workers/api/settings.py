"""Where the API listens, and whom it lets in."""

from pydantic import Field
from pydantic_settings import BaseSettings

from offturn.workers.http.settings import HostNames, Port, Token, host_names
from offturn.workers.settings import ENVIRONMENT


class ApiSettings(BaseSettings):
    model_config = ENVIRONMENT

    api_host: str = Field(
        default="127.0.0.1", description="The API's address. Any but loopback needs a token."
    )
    api_port: Port = Field(default=None, description="The API's port. The default is 7380.")
    api_token: Token | None = Field(
        default=None, description="Callers must send this as `Authorization: Bearer TOKEN`."
    )
    api_allowed_hosts: HostNames = Field(
        default="",
        description="The host names by which the API and the proxy may be called, with commas"
        " between them.",
    )
    api_stall_seconds: float = Field(
        default=20, gt=0, description="A reader that takes nothing for this long is cut off."
    )

    @property
    def allowed_hosts(self) -> frozenset[str]:
        return host_names(self.api_allowed_hosts)
