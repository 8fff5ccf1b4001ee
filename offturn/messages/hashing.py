"""Tells whether two copies of a message are the same, and whether one history begins with another.

Clients rewrite what they hand back, so there are three kinds of "the same":

- `ByteHash`: the same bytes. A provider's prompt cache and signed thinking need that.
- `content_hash`: the same to a model. A sync takes such a message for the one that it has stored.
- `loose_text`: the same words and call ids. It finds a session whose old results were rewritten.

All of these hashes are stored, so their values must never change.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b, sha256
from itertools import accumulate, compress, count
from operator import ne
from typing import Any, Self

from offturn.messages.formats.common import without
from offturn.messages.message import Message, cached_on_message
from offturn.messages.parts import Call, Media, Opaque, Part, Reasoning, Result, Text

_MEANINGFUL_FIELDS = ("name", "clear_at", "output_config")
_INCIDENTAL_FIELDS = ("id", "status", "caller", "created_by")

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=str).encode


class ByteHash:
    """A running hash of a request's messages, byte for byte."""

    def __init__(self) -> None:
        self._state = sha256()

    def add(self, data: bytes) -> str:
        """Adds one encoded message, and returns the hash of all the messages so far."""
        self._state.update(data)
        return self._state.hexdigest()[:24]

    def copy(self) -> Self:
        copy = type(self)()
        copy._state = self._state.copy()
        return copy


@cached_on_message
def content_hash(message: Message) -> str:
    """Returns a hash that is equal for messages that mean the same to a model.

    It sees through `meta`, cache marks, key order, null fields, a string against one text block,
    arguments that were serialised again, and fields that only a response has. Chat clients differ
    in whether they send reasoning fields back, so those are left out too.
    """
    message = message.unmarked
    said = _parts(message.parts) or _parts_of_refusal(message)
    named = message.role in ("system", "user")
    fields = [_without_nulls(message.raw.get(name)) for name in _MEANINGFUL_FIELDS if named]
    return sha256(_encode([message.role, fields, said]).encode()).hexdigest()[:32]


def loose_text(messages: Sequence[Message]) -> str:
    """Returns the messages' words and call ids, without reasoning, arguments or results' text."""
    words = "".join([text.strip() for message in messages for text in message.texts])
    calls = [call.id for message in messages for call in message.calls]
    results = [result.call_id for message in messages for result in message.results]
    return "\n".join([words, *calls, *results])


def hash_of(*texts: str) -> str:
    """Returns one hash of several texts, such as an earlier hash and the next `loose_text`."""
    data = "\0".join(texts).encode(errors="surrogatepass")
    return blake2b(data, digest_size=16).hexdigest()


def prefix_hashes(content_hashes: Iterable[str], start: str = "") -> list[str]:
    """Returns `start`, and then the hash of the history up to each of these messages.

    `start` is the prefix hash of the messages that come before them, or "" if none do.
    """
    return list(accumulate(content_hashes, _extended, initial=start))


def common_prefix(
    one: Sequence[object], other: Sequence[object], *, differ: Callable[[Any, Any], bool] = ne
) -> int:
    """Returns how many leading items the two have in common."""
    return next(compress(count(), map(differ, one, other)), min(len(one), len(other)))


def _extended(prefix_hash: str, content_hash: str) -> str:
    return blake2b(f"{prefix_hash}:{content_hash}".encode(), digest_size=12).hexdigest()


def _parts(parts: tuple[Part, ...]) -> list[Any]:
    return [key for part in parts if (key := _part(part))]


def _parts_of_refusal(message: Message) -> list[Any]:
    return [refusal] if (refusal := message.raw.get("refusal")) else []


def _part(part: Part) -> Any:
    match part:
        case Text():
            return None if part.is_blank else part.text
        case Call():
            fixed_schema = part.format == "responses" and not isinstance(part.arguments, str)
            arguments = _without_nulls(part.parsed()) if fixed_schema else part.parsed()
            return ["call", part.id, part.name, _whole_numbers(arguments)]
        case Result():
            return ["result", part.call_id, part.failed, part.running, _parts(part.parts)]
        case Media():
            return ["media", part.data or part.url or _without_nulls(part.raw)]
        case Reasoning():
            return None if part.format == "openai" else ["reasoning", part.sealed or part.text]
        case Opaque() if part.kind == "item_reference":
            return [part.kind, part.raw.get("id")]
        case Opaque():
            return _without_nulls(without(part.raw, *_INCIDENTAL_FIELDS))


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return [_without_nulls(inner) for inner in value] if isinstance(value, list) else value


def _whole_numbers(arguments: Any) -> Any:
    """JavaScript writes 1.0 back as 1."""
    return _decode(_encode(arguments))


def _number(text: str) -> float:
    value = float(text)
    return int(value) if value.is_integer() else value


_decode = json.JSONDecoder(parse_float=_number).decode
