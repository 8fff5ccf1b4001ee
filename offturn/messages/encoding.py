"""The bytes that a message has in a request."""

import json
import re
from typing import Any, NamedTuple

_SURROGATE = re.compile("[\ud800-\udfff]")

compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Encoded(NamedTuple):
    value: Any
    """The value with any lone surrogates replaced, since UTF-8 cannot carry them."""
    data: bytes


def encode(value: Any) -> Encoded:
    """Writes compact JSON. Stored hashes are made from these bytes, so they must never change."""
    text = compact_json(value)
    try:
        return Encoded(value, text.encode())
    except UnicodeEncodeError:
        text = _SURROGATE.sub("\ufffd", text)
        return Encoded(json.loads(text), text.encode())
