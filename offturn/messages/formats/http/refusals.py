"""Tells from a provider's error whether another context could succeed."""

import re
from enum import Enum, auto

from offturn.jsonio import Json

STATUSES = (400, 413, 422)
"""The HTTP statuses with which a provider finds fault with a request's content."""

_INVALID = "invalid_request_error"
_TYPES = {401: "authentication_error", 403: "permission_error", 502: "api_error"}

# The wordings of Anthropic, OpenAI, OpenRouter, vLLM, llama.cpp, Bedrock, Gemini and xAI.
_TOO_LONG = re.compile(
    r"(prompt|input) is too long|context[ _]length[ _]exceeded|maximum (context|prompt) length"
    r"|exceeds? (the )?(available )?context[ _](window|size|limit|length)|request_too_large"
    r"|input token count.{0,40}exceeds|input tokens exceed",
    re.IGNORECASE,
)
_STALE_REASONING = re.compile(
    r"bound to a different conversation|invalid .?signature.? in .?(redacted_)?thinking",
    re.IGNORECASE,
)


class Refusal(Enum):
    TOO_LONG = auto()
    STALE_REASONING = auto()
    """Signed reasoning follows other messages than those that it was written after."""
    CACHE_MARKS = auto()
    OTHER = auto()


def read_refusal(error: str) -> Refusal:
    """Reads the body of an error response, or an error event of a stream."""
    if _TOO_LONG.search(error):
        return Refusal.TOO_LONG
    if _STALE_REASONING.search(error):
        return Refusal.STALE_REASONING
    return Refusal.CACHE_MARKS if "cache_control" in error else Refusal.OTHER


def error_body(status: int, message: str) -> Json:
    """Writes an error of our own in a shape that both providers' SDKs read."""
    return {"type": "error", "error": {"type": _TYPES.get(status, _INVALID), "message": message}}
