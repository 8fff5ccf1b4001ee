"""The providers' formats. No code outside this package knows their field names."""

from collections.abc import Mapping

from offturn.messages.formats import anthropic, openai_chat, openai_responses
from offturn.messages.formats.interface import MessageFormat
from offturn.messages.parts import Format

FORMATS: Mapping[Format, MessageFormat] = {
    "openai": openai_chat,
    "anthropic": anthropic,
    "responses": openai_responses,
}
