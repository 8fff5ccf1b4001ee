"""Tells from a provider's error whether another context could succeed."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

from offturn.jsonio import Json
from offturn.messages.formats.common import mapping
from offturn.messages.parts import parse_json

STATUSES = (400, 413, 422)
"""The HTTP statuses with which a provider finds fault with a request's content."""

_INVALID = "invalid_request_error"
_TYPES = {401: "authentication_error", 403: "permission_error", 502: "api_error"}

# Each wording names the input as a whole. A limit on one field, on an image, on the output or on
# tokens a minute must not match, since "too long" makes a session's contexts smaller for good.
_TOO_LONG = re.compile(
    "|".join(
        (
            r"\b(prompt|input)[ _](is[ _])?too[ _]long",  # Anthropic, Bedrock, Ollama, gateways
            r"context[ _](length|window)[ _]exceeded|request_too_large",  # OpenAI, Anthropic
            r"max(imum)? (context|prompt) length",  # OpenRouter, vLLM, xAI, Mistral
            r"exceeds? (the )?(model's )?(available )?context[ _](window|size|limit|length)",
            r"context window exceeds limit",  # MiniMax
            r"(input|prompt) token count.{0,40}exceeds|input tokens exceed",  # Gemini, Copilot
            r"exceeded model token limit",  # Kimi
            r"range of input length",  # Qwen
            r"prompt exceeds max length|tokens in request more than max tokens",  # GLM
            r"longer than the (maximum model|model's context) length",  # vLLM, SGLang, Together
            r"reduce the length of the messages",  # Groq, Cerebras
        )
    ),
    re.IGNORECASE,
)
_QUOTING_FIELDS = ("input", "body", "request", "messages", "prompt", "failed_generation")
_QUOTATION = re.compile(r"""input_value=|['"](input|content|text)['"]: """)
_LONGEST_ERROR = 2000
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
    error = "\n".join(_wordings(parse_json(error, default=error)))
    if _TOO_LONG.search(error):
        return Refusal.TOO_LONG
    if _STALE_REASONING.search(error):
        return Refusal.STALE_REASONING
    return Refusal.CACHE_MARKS if "cache_control" in error else Refusal.OTHER


def read_error(body: str) -> Json:
    """Returns the error object of an error response, or makes one of its text."""
    error = mapping(parse_json(body)).get("error")
    return mapping(error) or {"type": "api_error", "message": body[:_LONGEST_ERROR]}


def _wordings(error: Any) -> Iterator[str]:
    """Yields what the provider says, without what it quotes, as a user may write any wording."""
    if isinstance(error, dict):
        yield from _wordings([error[name] for name in error if name not in _QUOTING_FIELDS])
    elif isinstance(error, list):
        for each in error:
            yield from _wordings(each)
    elif isinstance(error, str):
        yield _QUOTATION.split(error[:_LONGEST_ERROR])[0]


def error_body(status: int, message: str) -> Json:
    """Writes an error of our own in a shape that both providers' SDKs read."""
    return {"type": "error", "error": {"type": _TYPES.get(status, _INVALID), "message": message}}
