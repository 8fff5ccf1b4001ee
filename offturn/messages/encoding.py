"""The bytes that a message has in a request."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

_SURROGATE = re.compile("[\ud800-\udfff]")

compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Encoded(NamedTuple):
    value: Any
    """The value with any lone surrogates replaced, since UTF-8 cannot carry them."""
    data: bytes


def encode(value: Any) -> Encoded:
    """Writes compact JSON. Stored hashes are made from these bytes, so they must never change."""
    if not _holds_float(value):
        # This is many times quicker on long text, and differs only in how it writes some floats.
        with suppress(UnicodeEncodeError, TypeError):
            return Encoded(value, msgspec.json.encode(value))
    text = compact_json(value)
    try:
        return Encoded(value, text.encode())
    except UnicodeEncodeError:
        text = _SURROGATE.sub("\ufffd", text)
        return Encoded(json.loads(text), text.encode())


def _holds_float(value: Any) -> bool:
    unread = [value]
    while unread:
        each = unread.pop()
        if isinstance(each, dict):
            unread += each.values()
        elif isinstance(each, list):
            unread += each
        elif isinstance(each, float):
            return True
    return False
