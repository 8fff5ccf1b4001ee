"""The providers' formats. No code outside this package knows their field names."""

from collections.abc import Mapping

from offturn.messages.formats import anthropic, openai_chat, openai_responses
from offturn.messages.formats.interface import MessageFormat, Traits
from offturn.messages.parts import Format

FORMATS: Mapping[Format, MessageFormat] = {
    "openai": openai_chat,
    "anthropic": anthropic,
    "responses": openai_responses,
}
DEFAULT_FORMAT: Format = "openai"
"""The format of a context whose messages are plain enough for any."""


def traits(format: Format | None) -> Traits:
    """Returns what the format's provider demands, or what the default format's does."""
    return FORMATS[format or DEFAULT_FORMAT].TRAITS
