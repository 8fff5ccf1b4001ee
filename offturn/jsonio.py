"""JSON as offturn writes it."""

import json
from typing import Any, NoReturn

from pydantic_core import from_json

Json = dict[str, Any]

# ASCII output carries NUL and lone surrogates through Redis and PostgreSQL unharmed.
dumps = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def loads(text: str | bytes) -> Any:
    """Parses JSON like `json.loads`, in half the time, and refuses NaN and Infinity."""
    try:
        return from_json(text, allow_inf_nan=False, cache_strings="keys")
    except (ValueError, TypeError):
        # The standard library also takes lone surrogates and a byte-order mark.
        return json.loads(text, parse_constant=refuse_constant)


def refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")
