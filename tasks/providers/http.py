"""What both providers share about HTTP: deadlines, and failures as `ModelError`s.

A provider's own wording is never passed on, because it can quote the prompt or the key.
"""

import re
import time
from collections.abc import Iterable, Mapping
from email.utils import parsedate_to_datetime
from typing import TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from offturn.tasks.providers.base import ModelError

LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=256)

_CONNECT_SECONDS = 5.0
_BODY_BYTES = 16 * 2**20
_LONGEST_WAIT = 3600.0
_ERROR_CODE = re.compile("[a-z_]{1,64}")
_BUDGET_CODE = re.compile("spend_limit|billing|insufficient_quota|credit_balance|budget_exceeded")
# Anthropic and LiteLLM also report a spent budget as a plain 400, which only these words tell.
_BUDGET_MESSAGE = re.compile(
    r"Your credit balance is too low|You have reached your specified .{0,20}usage limits"
    r"|Budget has been exceeded"
)

Shape = TypeVar("Shape", bound=BaseModel)


class Deadline:
    """httpx2 times each read by itself, so a server that trickles bytes would never time out."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def timeout(self) -> httpx2.Timeout:
        left = self._end - time.monotonic()
        if left <= 0:
            raise httpx2.ReadTimeout("The deadline has passed.")
        return httpx2.Timeout(left, connect=min(left, _CONNECT_SECONDS))

    def read(self, chunks: Iterable[bytes]) -> bytes:
        body = bytearray()
        for chunk in chunks:
            body += chunk
            self.timeout()
            if len(body) > _BODY_BYTES:
                raise _bad_response()
        return bytes(body)


def parse(shape: type[Shape], body: bytes) -> Shape:
    try:
        return shape.model_validate_json(body)
    except ValidationError:
        raise _bad_response() from None


def connection_error(error: BaseException | None) -> ModelError:
    # One slow answer says nothing about the others. A host that takes no connection does.
    if isinstance(error, httpx2.TimeoutException) and not isinstance(error, httpx2.ConnectTimeout):
        return ModelError("The model did not answer in time.", code="timeout", passing=True)
    message = f"The model's server cannot be reached ({type(error).__name__})."
    return ModelError(message, code="unreachable", passing=True, outage=True)


def status_error(
    status: int, headers: Mapping[str, str], *, error_code: object, said: str
) -> ModelError:
    """Classifies a refusal by its status, and the provider's own code and message for it."""
    cause = error_code if isinstance(error_code, str) and _ERROR_CODE.fullmatch(error_code) else ""
    passing = outage = False
    if status == 402 or _BUDGET_CODE.search(cause) or _BUDGET_MESSAGE.match(said):
        code, message, outage = "budget_spent", "The provider's budget is spent", True
    elif status == 429:
        code, message, passing, outage = "rate_limited", "The rate limit is reached", True, True
    elif status >= 500:
        code, message, passing, outage = "overloaded", "The provider is not serving", True, True
    elif status == 408:
        code, message, passing = "timeout", "The provider timed out", True
    elif cause == "content_filter":
        code, message = "refused", "The provider's content filter refused the request"
    elif status in (401, 403):
        code, message = "unauthorized", "The provider refused the API key"
    elif status == 404 or status < 400:
        code, message = "bad_request", "Nothing is served there; check the model and the base URL"
    else:
        code, message = "bad_request", "The provider refused the request"
    return ModelError(
        f"{message} ({f'HTTP {status} {cause}'.strip()}).",
        code=code,
        passing=passing,
        outage=outage,
        retry_after=_retry_after(headers.get("retry-after", "")),
    )


def _retry_after(header: str) -> float | None:
    try:
        seconds = float(header)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(header).timestamp() - time.time()
        except ValueError:
            return None
    return min(seconds, _LONGEST_WAIT) if seconds >= 0 else None


def _bad_response() -> ModelError:
    message = "The server's answer is not a completion; check the base URL."
    return ModelError(message, code="bad_response", passing=True)
