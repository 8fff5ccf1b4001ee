"""The typed message model, and the rules for reading a transcript.

`parse` wraps a message's JSON as a `Message` of typed parts, in any of the three formats. The rules
read and change messages through that model, and only `formats` knows a provider's field names.
"""

from offturn.messages.formats import DEFAULT_FORMAT, traits
from offturn.messages.formats.erasure import erased
from offturn.messages.formats.repair import sendable
from offturn.messages.formats.validity import check_content, check_message
from offturn.messages.message import Message, cached_on_message, new_message, parse
from offturn.messages.pairing import Pairing
from offturn.messages.parts import (
    Call,
    Content,
    Format,
    Media,
    Opaque,
    Part,
    Reasoning,
    Result,
    Role,
    Text,
    parse_json,
    readable,
)

__all__ = [
    "DEFAULT_FORMAT",
    "Call",
    "Content",
    "Format",
    "Media",
    "Message",
    "Opaque",
    "Pairing",
    "Part",
    "Reasoning",
    "Result",
    "Role",
    "Text",
    "cached_on_message",
    "check_content",
    "check_message",
    "erased",
    "new_message",
    "parse",
    "parse_json",
    "readable",
    "sendable",
    "traits",
]
