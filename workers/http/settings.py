"""The types of the settings that say where a server listens and whom it lets in."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr


def host_name(authority: str) -> str:
    """Returns the name or address in `host[:port]`, or nothing if that is malformed."""
    found = re.fullmatch(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::[0-9]*)?", authority.lower())
    return (found[1] or found[2]).removesuffix(".") if found else ""


def host_names(text: str) -> frozenset[str]:
    return frozenset(map(host_name, text.replace(",", " ").split()))


def _without_service_link(value: object) -> object:
    """Ignores the `tcp://…` that Kubernetes sets for a service named like one of our servers."""
    return None if isinstance(value, str) and re.match("(tcp|udp|sctp)://", value) else value


def _fits_a_header(token: SecretStr) -> SecretStr:
    text = token.get_secret_value().strip()
    if not re.fullmatch("[!-~]+", text):
        raise ValueError("must be printable ASCII with no spaces")
    return SecretStr(text)


def _names_only(text: str) -> str:
    if "" in host_names(text):
        raise ValueError("must be host names such as chat.example.com, with no scheme or *")
    return text


Port = Annotated[
    Annotated[int, Field(ge=0, le=65535)] | None, BeforeValidator(_without_service_link)
]
Token = Annotated[SecretStr, AfterValidator(_fits_a_header)]
HostNames = Annotated[str, AfterValidator(_names_only)]
