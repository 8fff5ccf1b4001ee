"""Answers the model's calls of our tools in a hidden round. Whatever fails, it gets a result."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Protocol

from offturn.client.tools import run_tool
from offturn.errors import Invalid, NotFound, OffturnError, TooLarge
from offturn.jsonio import Json
from offturn.messages import Call, Part, readable
from offturn.messages.formats.tools import write_result
from offturn.tool_names import retrieval_tool_name

log = logging.getLogger("offturn.interceptor")

UNAVAILABLE = "The history service is unavailable at the moment. Go on with what you have."

_MOST_CHARACTERS = 400_000
_FETCH_SECONDS, _FETCH_SECONDS_WHEN_DOWN = 10.0, 1.0


class Service(Protocol):
    async def ask(self, event: Json, *, timeout: float | None = None) -> Json: ...


class Fetcher:
    """Answers calls of our tools from one session."""

    def __init__(self, service: Service | None, session: str | None, *, is_down: bool) -> None:
        self._service, self._session = service, session
        self._timeout = _FETCH_SECONDS_WHEN_DOWN if is_down else _FETCH_SECONDS
        self.has_quoted = False
        """Whether any answer holds stored text."""

    async def answer(self, call: Call) -> Json:
        name = retrieval_tool_name(call.name)
        if not (self._service and self._session and name):
            return refused(call, UNAVAILABLE)
        ask = partial(self._service.ask, timeout=self._timeout)
        try:
            found = await run_tool(ask, self._session, name, call.parsed())
        except (Invalid, NotFound, TooLarge) as error:
            return refused(call, error.message)
        except OffturnError as error:
            log.warning("A fetch in %s failed: %s", self._session, error.message)
            self._service = None  # The reply's other calls need not wait for the same failure.
            return refused(call, UNAVAILABLE)
        self.has_quoted = True
        return write_result(call, _bounded(found))


def refused(call: Call, reason: str) -> Json:
    return write_result(call, f"Error: {reason}", failed=True)


def _bounded(found: str | Sequence[Part]) -> str | Sequence[Part]:
    """Cuts a text that would take up much of any model's window, and says how to get the rest."""
    text = found if isinstance(found, str) else readable(found)
    if len(text) <= _MOST_CHARACTERS:
        return found
    start = text[:_MOST_CHARACTERS]
    shown, total = len(start.splitlines()), len(text.splitlines())
    return f"{start}\n[Cut in line {shown} of {total}. For more, give `lines` or `search`.]"
