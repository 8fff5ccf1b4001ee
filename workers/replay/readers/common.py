"""What the readers share: checking a record, following a branch, and writing chat messages."""

from collections import deque
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError, WrapValidator, model_validator

from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.messages import check_message, parse_json
from offturn.messages.formats.common import json_text, string
from offturn.workers.replay.conversation import Conversation, Reading
from offturn.workers.replay.files import Record

OTHER_BRANCHES = "messages on other branches"
BOOKKEEPING = "bookkeeping lines"
ATTACHMENTS = "attachments"
REASONING = "reasoning notes"
ERRORS = "error notices"
UNKNOWN_ROLES = "messages of unknown kinds"

_DATETIME = TypeAdapter(datetime)
_LONGEST_NAME = 40
_LATEST_TIME = 1e11


def seconds(value: Any) -> float | None:
    """Reads an ISO date, or seconds or milliseconds since 1970. Anything else is no time."""
    try:
        time = _DATETIME.validate_python(value).timestamp()
    except (ValueError, OverflowError):
        return None
    return time if 0 < time < _LATEST_TIME else None


Time = Annotated[float | None, WrapValidator(lambda value, _: seconds(value))]


class Fields(BaseModel, coerce_numbers_to_str=True):
    """The fields of a record that a reader needs. A null counts as a missing field."""

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, value: Any) -> Any:
        return without_nulls(value) if isinstance(value, dict) else value


F = TypeVar("F", bound=Fields)
T = TypeVar("T")


def without_nulls(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def validated(model: type[F], record: Record, what: str) -> F:
    """Returns the record's fields, or raises `Invalid` with the first one that is wrong."""
    try:
        return model.model_validate(record.value)
    except ValidationError as error:
        first = error.errors()[0]
        cause = "Input should be an object" if first["type"] == "model_type" else first["msg"]
        field = ".".join(map(str, first["loc"])) or "this line"
        raise Invalid(f"{record.place}: this looks like {what}, but {field}: {cause}.") from None


def checked(message: Json, place: str) -> Json:
    """Returns a message that the service would store, or raises `Invalid` with the cause."""
    try:
        return check_message(message)
    except ValueError as error:
        raise Invalid(f"{place}: {error}.") from None


def branch(nodes: Mapping[str, T], leaf: str | None, parent: Callable[[T], str | None]) -> list[T]:
    """Returns the nodes from the root down to the leaf, which by default is the last leaf."""
    if leaf not in nodes:
        parents = set(map(parent, nodes.values()))
        leaf = next((id for id in reversed(list(nodes)) if id not in parents), None)
    found: dict[str, T] = {}
    while leaf is not None and leaf in nodes and leaf not in found:
        found[leaf] = nodes[leaf]
        leaf = parent(nodes[leaf])
    return list(reversed(found.values()))


def short_name(title: str) -> str:
    return title if len(title) <= _LONGEST_NAME else f"{title[: _LONGEST_NAME - 1]}…"


def part_name(name: str, number: int) -> str:
    """Names one of the conversations in a session's log, counted from 1."""
    return name if number == 1 else f"{name} part {number}"


class ChatWriter:
    """Writes a conversation in OpenAI's chat format, pairing calls and results by their order."""

    def __init__(self, name: str, system: str, reading: Reading) -> None:
        self._conversation = Conversation(short_name(name), system=system.strip() or None)
        self._reading = reading
        self._unanswered: deque[str] = deque()
        self._calls = 0

    def say(self, role: str, text: str, at: float | None) -> None:
        """Adds text. What an assistant says in several pieces becomes one reply."""
        if not (text := text.strip()):
            return
        self._close_calls()
        if role == "assistant" and (reply := self._last("assistant")):
            reply["content"] += f"\n\n{text}"
        else:
            self._conversation.add({"role": role, "content": text}, at)

    def call(self, name: str, arguments: Any, at: float | None) -> None:
        if not self._last("assistant"):
            self._close_calls()
            self._conversation.add({"role": "assistant", "content": None}, at)
        value = parse_json(arguments) if isinstance(arguments, str) else arguments
        value = value if isinstance(value, dict) else {"input": arguments or ""}
        self._calls += 1
        self._unanswered.append(id := f"call_{self._calls}")
        function = {"name": name, "arguments": json_text(value)}
        calls = self._conversation.messages[-1].setdefault("tool_calls", [])
        calls.append({"id": id, "type": "function", "function": function})

    def answer(self, text: str, at: float | None) -> None:
        """Adds the result of the earliest open call, or else more text to the last result."""
        if self._unanswered:
            id = self._unanswered.popleft()
            self._conversation.add({"role": "tool", "tool_call_id": id, "content": text}, at)
        elif result := self._last("tool"):
            result["content"] = "\n".join(filter(None, [result["content"], text]))
        else:
            # No provider takes a result without a call, but the model did read this text.
            self.say("user", text, at)

    def note_model(self, model: object) -> None:
        self._conversation.model = string(model) or self._conversation.model

    def finish(self) -> None:
        self._close_calls()
        self._reading.keep(self._conversation)

    def _last(self, role: str) -> Json | None:
        return next((m for m in self._conversation.messages[-1:] if m["role"] == role), None)

    def _close_calls(self) -> None:
        """Gives an empty result to each call whose result the program did not save."""
        while self._unanswered:
            self.answer("", None)
