"""Where the API listens, and whom it lets in."""

from pydantic import Field
from pydantic_settings import BaseSettings

from offturn.workers.http.settings import HostNames, Port, Token, host_names
from offturn.workers.settings import ENVIRONMENT


class ApiSettings(BaseSettings):
    model_config = ENVIRONMENT

    api_host: str = Field(default="127.0.0.1", description="The API's address.")
    api_port: Port = Field(default=None, description="The API's port. The default is 7380.")
    api_token: Token | None = Field(
        default=None,
        description="The operator's token, sent as `Authorization: Bearer TOKEN`. By default"
        " one is made and kept in the state folder.",
    )
    api_allowed_hosts: HostNames = Field(
        default="",
        description="The host names by which the API and the proxy may be called, with commas"
        " between them.",
    )

    @property
    def allowed_hosts(self) -> frozenset[str]:
        return host_names(self.api_allowed_hosts)
