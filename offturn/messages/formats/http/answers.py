"""Gathers a model's reply and its usage from a response, whole or as the events of a stream."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from offturn.jsonio import Json
from offturn.messages.formats.common import mapping, without
from offturn.messages.parts import Format, parse_json

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
"""What reading a malformed event or body may raise."""

_END_OF_CHAT_STREAM = b"[DONE]"
_OUT_OF_TOKENS = ("max_tokens", "model_context_window_exceeded")


@dataclass(frozen=True)
class Answer:
    """What a call gave. A reply that is broken off, or one of several, has no `messages`."""

    messages: list[Json] = field(default_factory=list)
    """The reply as the caller would hand it back in its next request."""
    usage: Json | None = None
    error: str = ""
    """The error event that ended the stream, as JSON."""


class Gatherer(ABC):
    """Takes a stream's events, or a whole body. Malformed ones may raise any built-in error."""

    def __init__(self) -> None:
        self.ended = False
        """Whether the last event has come."""
        self._usage: Json = {}
        self._error = ""

    def add_event(self, data: bytes) -> None:
        if data == _END_OF_CHAT_STREAM:
            self.ended = True
            return
        event = json.loads(data)
        if event.get("error") or event.get("type") == "error":
            self._fail(event)
        else:
            self._add(event)

    def add_body(self, data: bytes) -> None:
        body = json.loads(data)
        if body.get("error"):
            self._fail(body)
        else:
            self._take_whole(body)
        self.ended = True

    def answer(self) -> Answer:
        return Answer([] if self._error else self._reply(), self._usage or None, self._error)

    def _fail(self, event: Json) -> None:
        self.ended, self._error = True, json.dumps(event.get("error") or event)

    @abstractmethod
    def _add(self, event: Json) -> None: ...

    @abstractmethod
    def _take_whole(self, body: Json) -> None: ...

    @abstractmethod
    def _reply(self) -> list[Json]: ...


class _Messages(Gatherer):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, Json] = {}
        self._open_pieces: dict[int, defaultdict[str, list[str]]] = {}
        self._stop_reason: str | None = None

    def _add(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self._take_whole(event["message"])
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
                self._open_pieces[event["index"]] = defaultdict(list)
            case "content_block_delta":
                self._add_delta(event["index"], event["delta"])
            case "content_block_stop":
                self._close_block(event["index"], keep=not event.get("incomplete"))
            case "message_delta":
                self._stop_reason = event["delta"].get("stop_reason")
                self._usage |= _without_nulls(mapping(event.get("usage")))  # They are totals.
            case "message_stop":
                self.ended = True

    def _add_delta(self, index: int, delta: Json) -> None:
        block, fields = self._blocks[index], without(delta, "type")
        if delta["type"] in ("text_delta", "thinking_delta", "input_json_delta"):
            for name in fields.keys() & {"text", "thinking", "partial_json"}:
                self._open_pieces[index][name].append(fields[name])
        elif delta["type"] == "citations_delta":
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        else:
            block.update(fields)

    def _close_block(self, index: int, *, keep: bool) -> None:
        block = self._blocks[index]
        for name, pieces in self._open_pieces.pop(index).items():
            if name != "partial_json":
                block[name] = (block.get(name) or "") + "".join(pieces)
            elif any(pieces):
                block["input"] = parse_json("".join(pieces))
        if not keep:
            del self._blocks[index]

    def _take_whole(self, body: Json) -> None:
        self._blocks = dict(enumerate(body.get("content") or ()))
        self._stop_reason, self._usage = body.get("stop_reason"), mapping(body.get("usage"))

    def _reply(self) -> list[Json]:
        blocks = list(self._blocks.values())
        if not (self.ended and blocks) or self._open_pieces or self._stop_reason == "refusal":
            return []
        if self._stop_reason in _OUT_OF_TOKENS and "input" in blocks[-1]:
            return []  # The call's arguments are cut off.
        return [{"role": "assistant", "content": list(map(_without_nulls, blocks))}]


class _ChatCompletions(Gatherer):
    def __init__(self) -> None:
        super().__init__()
        self._message: Json = {}
        self._finish_reason: str | None = None
        self._several = False

    def _add(self, event: Json) -> None:
        self._usage = mapping(event.get("usage")) or self._usage
        for choice in event.get("choices") or ():
            self._several |= bool(choice.get("index"))
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            _merge(self._message, choice.get("delta") or choice.get("message") or {})

    def _take_whole(self, body: Json) -> None:
        self._add(body)

    def _reply(self) -> list[Json]:
        message = _joined(without(self._message, "annotations"))
        broken = self._finish_reason in (None, "error", "content_filter")
        cut_off_call = self._finish_reason == "length" and "tool_calls" in message
        said = any(message.get(name) for name in ("content", "tool_calls", "function_call"))
        if broken or cut_off_call or self._several or not said or "audio" in message:
            return []
        if "tool_calls" in message:
            # Some servers give their calls no id.
            message["tool_calls"] = [
                {"id": "", **without(x, "index")} for x in message["tool_calls"]
            ]
        return [{"role": "assistant", "content": None, **message}]


class _Responses(Gatherer):
    def __init__(self) -> None:
        super().__init__()
        self._items: dict[int, Json] = {}
        self._status: str | None = None

    def _add(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_item.done":
                self._items[event.get("output_index", len(self._items))] = event["item"]
            case "response.completed" | "response.incomplete" | "response.failed":
                self._take_whole(event["response"])
                self.ended = True

    def _take_whole(self, body: Json) -> None:
        self._items = self._items or dict(enumerate(body.get("output") or ()))
        self._status, self._usage = body.get("status", "completed"), mapping(body.get("usage"))
        if body.get("error"):
            self._fail(body)

    def _reply(self) -> list[Json]:
        items = [_without_nulls(item) for _, item in sorted(self._items.items())]
        # Text that reached the token limit is a reply. A call or reasoning that did is not.
        cut_off_text = self._status == "incomplete" and items and items[-1]["type"] == "message"
        return items if self._status == "completed" or cut_off_text else []


def new_gatherer(format: Format) -> Gatherer:
    if format == "anthropic":
        return _Messages()
    return _Responses() if format == "responses" else _ChatCompletions()


def read_events(format: Format, events: Iterable[bytes]) -> Answer:
    """Reads the data of a stream's events. What is malformed gives an empty answer."""
    gatherer = new_gatherer(format)
    try:
        for data in events:
            gatherer.add_event(data)
        return gatherer.answer()
    except MALFORMED:
        return Answer()


def read_body(format: Format, body: bytes) -> Answer:
    """Reads a whole response. One that is malformed gives an empty answer."""
    gatherer = new_gatherer(format)
    try:
        gatherer.add_body(body)
        return gatherer.answer()
    except MALFORMED:
        return Answer()


class _Pieces(list[str]):
    """A string that arrives in pieces."""


# Some servers repeat these in every chunk, where the others continue a string.
_SENT_WHOLE = ("role", "id", "type", "name", "format", "signature", "thought_signature")


def _merge(whole: Json, delta: Json) -> None:
    """Adds a chat chunk's delta to what came before it."""
    for name, value in delta.items():
        if isinstance(value, str) and name not in _SENT_WHOLE:
            whole.setdefault(name, _Pieces()).append(value)
        elif isinstance(value, dict):
            _merge(whole.setdefault(name, {}), value)
        elif isinstance(value, list):
            for item in value:
                _merge_item(whole.setdefault(name, []), item)
        elif value not in (None, ""):
            whole[name] = value


def _merge_item(items: list[Json], item: Json) -> None:
    """An item continues the last with its index, unless it has an id or a type of its own."""
    last = next((each for each in reversed(items) if each.get("index") == item.get("index")), None)
    names = [name for name in ("id", "type") if item.get(name)]
    if last is None or any(last.get(name, item[name]) != item[name] for name in names):
        items.append(last := {})
    _merge(last, item)


def _joined(whole: Json) -> Json:
    done = dict(whole)
    for name, value in whole.items():
        if isinstance(value, _Pieces):
            done[name] = "".join(value)
        elif isinstance(value, dict):
            done[name] = _joined(value)
        elif isinstance(value, list):
            done[name] = list(map(_joined, value))
    return done


def _without_nulls(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
