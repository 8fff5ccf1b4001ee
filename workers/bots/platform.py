"""What a renamer needs from a chat platform, and the ways in which a rename can end early."""

import asyncio
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import httpx2
from pydantic import SecretStr

from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.wire.events import Route


class Refused(Exception):
    """The platform will never take this name for this thread."""


class Passing(Exception):
    """The same call may work later, but is not to be made within `wait` seconds."""

    def __init__(self, cause: str, *, wait: float = 0) -> None:
        super().__init__(cause)
        self.wait = wait


class Limited(Exception):
    """The thread, or with `everywhere` the whole bot, has to wait."""

    def __init__(self, *waits: Any, everywhere: bool = False) -> None:
        """Takes the first of `waits` that is a plausible number of seconds."""
        super().__init__("rate limited")
        self.everywhere = everywhere
        self.seconds = next(filter(None, map(_seconds, waits)), 60.0)


def _seconds(wait: Any) -> float | None:
    try:
        return min(max(float(wait), 0.1), 86400) if float(wait) >= 0 else None
    except (TypeError, ValueError):
        return None


class Platform(ABC):
    name: ClassVar[str]
    name_limit: ClassVar[int]
    """In UTF-16 units."""

    def __init__(self, http: httpx2.AsyncClient, token: SecretStr, timeout: float) -> None:
        self.http, self._token, self._timeout = http, token, timeout

    @abstractmethod
    def thread(self, route: Route) -> str | None:
        """The route's thread in one spelling, or None if it has none that may be renamed.

        Raises `Invalid` for ids that the platform cannot have given.
        """

    @abstractmethod
    async def log_in(self) -> None:
        """Raises `Invalid` for a token that the platform refuses, as every other call does."""

    @abstractmethod
    async def read_name(self, thread: str) -> str | None:
        """The thread's name now, or None where the API does not tell."""

    @abstractmethod
    async def rename(self, thread: str, name: str) -> str:
        """Returns the name as the platform stored it."""

    def redact(self, text: object) -> str:
        """Text from outside, fit for a log line."""
        secret = self._token.get_secret_value().rpartition(":")[2]  # A URL may quote the colon.
        return ascii(str(text).replace(secret, "[token]")[:200])[1:-1]

    def _bad_token(self) -> Invalid:
        return Invalid(
            f"{self.name.title()} refused the token. Check OFFTURN_{self.name.upper()}_TOKEN;"
            " titles that are waiting are kept."
        )

    async def _send(
        self, method: str, path: str, body: Json | None
    ) -> tuple[httpx2.Response, Json]:
        """The response and its JSON object, which is empty when a proxy answered with a page."""
        try:
            # httpx2's own limits are for each read, so a trickle could outlast a lease.
            async with asyncio.timeout(self._timeout):
                response = await self.http.request(method, path, json=body, timeout=None)
        except TimeoutError:
            # The call may still land, and must not do so on top of a newer one.
            raise Passing("no answer in time", wait=self._timeout) from None
        except httpx2.HTTPError as error:
            # The error carries the request, and with it the token.
            raise Passing(self.redact(f"{type(error).__name__}: {error}")) from None
        try:
            answer = response.json()
        except ValueError:
            answer = None
        return response, answer if isinstance(answer, dict) else {}
