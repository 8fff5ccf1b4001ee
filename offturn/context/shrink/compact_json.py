"""Writes JSON without most of its punctuation, with one record on each line.

    {id=7 tags=[new "on sale"] lines=[
    {sku=A1 size={w=20 h=30} note=fragile}
    {sku=B2 size={w=25 h=40}}]
    total=40}

Every value stands beside its key. Tables are smaller, but a model that had to count columns looked
values up wrongly more often (see benchmarks/readability). `decode_json` reads the form back.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from offturn.errors import Invalid

_BARE = r'[^\s"\\{}\[\]()<>=;]+'
_NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"

_MAX_DEPTH = 64
_MAX_FRAME = 400
_MAX_SETTINGS_FILE = 8000

_OPENING = re.compile(r'^(?=\{\s*"|\[\s*[{\["])', re.MULTILINE)
_NEXT_VALUE = re.compile(r'\n*+(?=\{\s*"|\[\s*[{\["])')

_is_bare = re.compile(rf"(?!(?:{_NUMBER}|true|false|null|-)\Z){_BARE}").fullmatch
_quote = json.JSONEncoder(ensure_ascii=False).encode
_SURROGATE = re.compile("[\ud800-\udfff]")
_LITERALS = {True: "true", False: "false", None: "null"}

_STRING = rf'"(?:[^"\\]|\\.)*+"|{_BARE}'
_TOKEN = re.compile(rf"{_STRING}|\S")
_is_string = re.compile(_STRING).fullmatch
_is_json = re.compile(rf'{_NUMBER}|true|false|null|".*').fullmatch


class _Number(str):
    """A number as it was written, so that 1.0, 1e5 and long integers keep every digit."""

    __slots__ = ()


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("parsers disagree on what a repeated key means")
    return record


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


_DECODER = json.JSONDecoder(
    object_pairs_hook=_unique, parse_int=_Number, parse_float=_Number, parse_constant=_refuse
)


def parse(text: str) -> Any:
    """Returns the value of JSON text. It raises ValueError where parsers could disagree on it."""
    return _DECODER.decode(text)


def compact(value: Any) -> str:
    """Returns the compact form of a parsed value, or raises ValueError if that is too deep."""
    return _value(value, 0)


def may_be_edited(text: str, value: Any) -> bool:
    """Returns true for a short, indented object and a line break, as in a settings file."""
    is_indented = "\n " in text or "\n\t" in text
    is_short = len(text) <= _MAX_SETTINGS_FILE
    return is_short and is_indented and type(value) is dict and text.endswith("\n")


def compact_json_within(text: str) -> str:
    """Compacts JSON or JSON Lines between a few other lines, such as a command and its status."""
    opening = _OPENING.search(text, 0, _MAX_FRAME)
    if not opening:
        return text
    values, end = [], opening.start()
    try:
        while line := _NEXT_VALUE.match(text, end):
            value, end = _DECODER.raw_decode(text, line.end())
            values.append(value)
        whole = values[0] if len(values) == 1 else values
        form = compact(whole)
    except (ValueError, RecursionError):
        return text
    before, after = text[: opening.start()], text[end:]
    frame = len(before) + len(after)
    if frame > min(_MAX_FRAME, len(text) // 4) or after[:1] not in ("", "\n"):
        return text
    if may_be_edited(text + "\n", whole):
        return text
    return before + "[JSON Lines, as one list]\n" * (len(values) > 1) + form + after


def _string(text: str) -> str:
    if text.isprintable():
        return text if _is_bare(text) else _quote(text)
    # A lone surrogate that arrived as an escape must leave as one: providers refuse it raw.
    return _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):x}", _quote(text))


def _deeper(depth: int) -> int:
    if depth >= _MAX_DEPTH:
        raise ValueError("nested too deeply")
    return depth + 1


def _value(value: Any, depth: int) -> str:
    kind = type(value)
    if kind is str:
        return _string(value)
    if kind is _Number:
        return str(value)
    if kind is dict:
        return _object(value, _deeper(depth))
    if kind is list:
        return _array(value, _deeper(depth))
    return _LITERALS[value]


def _object(record: dict[str, Any], depth: int) -> str:
    members = [f"{_string(key)}={_value(value, depth)}" for key, value in record.items()]
    if len(members) > 1 and all(type(value) is dict for value in record.values()):
        return "{\n" + "\n".join(members) + "}"
    # What follows a list of records starts a line, so as not to be read as part of the last one.
    return "{" + "".join([each + ("\n" if "\n" in each else " ") for each in members])[:-1] + "}"


def _array(items: list[Any], depth: int) -> str:
    members = [_value(item, depth) for item in items]
    if len(members) > 1 and all(type(item) in (dict, list) for item in items):
        return "[\n" + "\n".join(members) + "]"
    return "[" + " ".join(members) + "]"


def decode_json(text: str) -> Any:
    """Returns the value that a `Shrunk` of kind `json` stands for. Other text raises Invalid."""
    reader = _Reader(text)
    try:
        value = reader.value()
        reader.expect("")
    except (ValueError, RecursionError) as error:
        raise Invalid(f"not offturn's compact JSON, near character {reader.at}") from error
    return value


class _Reader:
    def __init__(self, text: str) -> None:
        self._tokens = _TOKEN.finditer(text)
        self.ahead, self.at = "", 0
        self.take()

    def take(self) -> str:
        token, match = self.ahead, next(self._tokens, None)
        self.ahead, self.at = (match[0], match.start()) if match else ("", self.at)
        return token

    def accept(self, token: str) -> bool:
        found = self.ahead == token
        if found:
            self.take()
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise ValueError(f"expected {token!r}")

    def until(self, closer: str) -> Iterator[None]:
        while not self.accept(closer):
            yield

    def scalar(self) -> Any:
        token = self.take()
        if not _is_string(token):
            raise ValueError("expected a string, number or literal")
        return json.loads(token) if _is_json(token) else token

    def key(self) -> str:
        key = str(self.scalar())
        self.expect("=")
        return key

    def value(self) -> Any:
        if self.accept("{"):
            return {self.key(): self.value() for _ in self.until("}")}
        if self.accept("["):
            return [self.value() for _ in self.until("]")]
        return self.scalar()
