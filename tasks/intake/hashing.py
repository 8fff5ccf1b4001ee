"""Hashes an event, so that a repeat can be told from another event with the same id.

Idempotency records store these hashes, so the text that is hashed must never change.
"""

import json
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import orjson

from offturn.errors import Invalid
from offturn.wire.events import Event

_PIECE = 128 * 1024
_canonical = json.JSONEncoder(sort_keys=True, allow_nan=False, default=dict).encode


def event_hash(event: Event, *, size: int) -> str:
    """Returns the event's hash. `size` is about how many bytes it has."""
    # Fields at their defaults are left out, so that adding one to the contract changes no hash.
    body = {name: v for name, v in event.__dict__.items() if v is not None and v is not False}
    body.pop("reply_to", None)
    body.pop("traceparent", None)
    state = blake2b(digest_size=16)
    try:
        for piece in _pieces(body, depth=6) if size > _PIECE else [_canonical(body)]:
            state.update(piece.encode())
    except ValueError:
        raise Invalid("The event holds a number too large for JSON.") from None
    return state.hexdigest()


def _pieces(value: Any, *, depth: int) -> Iterator[str]:
    """Yields the canonical text bit by bit, since no other thread runs while a bit is encoded.

    It looks for long strings only down to `depth` levels, which reaches an image's data.
    """
    if isinstance(value, str) and len(value) > _PIECE:
        yield '"'
        for start in range(0, len(value), _PIECE):
            yield _escaped(value[start : start + _PIECE])
        yield '"'
    elif depth >= 0 and value and isinstance(value, dict):
        for index, name in enumerate(sorted(value)):
            yield f"{', ' if index else '{'}{_canonical(name)}: "
            yield from _pieces(value[name], depth=depth - 1)
        yield "}"
    elif depth >= 0 and value and isinstance(value, list):
        for index, item in enumerate(value):
            yield ", " if index else "["
            yield from _pieces(item, depth=depth - 1)
        yield "]"
    else:
        yield _canonical(value)


def _escaped(text: str) -> str:
    """For ASCII without DEL, orjson writes the same text as `_canonical`, ten times as fast."""
    is_alike = text.isascii() and "\x7f" not in text
    return (orjson.dumps(text).decode() if is_alike else _canonical(text))[1:-1]
