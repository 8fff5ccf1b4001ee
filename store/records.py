"""Reads and writes the JSON that the store holds.

A record is declared as a `msgspec.Struct` or a dataclass, whose fields are the stored keys. Unknown
keys are ignored, so a new field with a default needs no new version. The version, under the key
`v`, changes only when an old reader would misread the record; `upgrades` then converts old ones.
"""

from typing import Any, TypeVar

import msgspec
import orjson

from offturn.errors import OffturnError
from offturn.jsonio import Json, dumps, loads

T = TypeVar("T")


class Unreadable(OffturnError):
    """A stored record is damaged, or was written by a newer offturn."""


def read(kind: type[T], record: Json, *, version: int = 1) -> T:
    """Returns a stored record as its declared type. One that has no `v` is version 1."""
    if (found := record.get("v", 1)) not in range(version + 1):
        raise Unreadable(f"it has version {found}, which needs a newer offturn")
    try:
        return msgspec.convert(record, kind, str_keys=True)
    except msgspec.ValidationError as error:
        raise Unreadable(str(error)) from None


def write(value: object, *, version: int = 1) -> Json:
    """Returns a declared record as the JSON object that is stored."""
    record: Json = msgspec.to_builtins(value, str_keys=True)
    if version > 1:
        record["v"] = version
    return record


def encode(value: Any) -> bytes:
    """Writes JSON many times faster than `dumps`, though not in the same bytes: never hash it."""
    try:
        return orjson.dumps(value, default=_as_list)
    except orjson.JSONEncodeError:  # It refuses lone surrogates and very large integers.
        return dumps(value).encode()


def dump(value: Any) -> str:
    return encode(value).decode()


def load(text: str) -> Json:
    """Parses the text of a record."""
    try:
        record = loads(text)
    except ValueError:
        raise Unreadable("it is not JSON") from None
    if not isinstance(record, dict):
        raise Unreadable("it is not a JSON object")
    return record


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, tuple):  # orjson takes plain tuples, but not named ones.
        return list(value)
    raise TypeError(f"{type(value).__name__} is not JSON")
