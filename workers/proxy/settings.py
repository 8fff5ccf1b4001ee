"""Where the proxy listens, whom it lets in, and where it forwards to."""

from typing import Annotated

import httpx2
from pydantic import AfterValidator, Field
from pydantic_settings import BaseSettings

from offturn.interceptor.options import Options
from offturn.workers.http.settings import Port, Token
from offturn.workers.settings import ENVIRONMENT


def _base_url(text: str) -> str:
    try:
        url = httpx2.URL(text.strip())
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        raise ValueError("must be an http or https URL, with no password and no query")
    return str(url).rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_base_url)]


class ProxySettings(BaseSettings, Options):
    model_config = ENVIRONMENT

    proxy_host: str = Field(
        default="127.0.0.1", description="The proxy's address. Any but loopback needs a token."
    )
    proxy_port: Port = Field(default=None, description="The proxy's port. The default is 7381.")
    proxy_token: Token | None = Field(
        default=None,
        description="Callers of the proxy must send this as `X-Offturn-Token`. The default is the"
        " API's token.",
    )
    proxy_anthropic_url: BaseUrl = Field(
        default="https://api.anthropic.com",
        description="Anthropic's routes are forwarded here. Write it as that SDK's base URL.",
    )
    proxy_openai_url: BaseUrl = Field(
        default="https://api.openai.com/v1",
        description="OpenAI's routes are forwarded here. Write it as that SDK's base URL.",
    )
    proxy_body_bytes: int = Field(
        default=64 * 2**20, gt=0, description="The proxy refuses a model call larger than this."
    )
