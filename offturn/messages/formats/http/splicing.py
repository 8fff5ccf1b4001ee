"""Joins the responses of several rounds into one, without the calls that the proxy answered.

The first round opens the response and the last one ends it. Usage is the last round's, since
clients take it for the size of their context.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from offturn.jsonio import Json
from offturn.messages.formats.common import mapping, string, without
from offturn.messages.formats.openai_chat import REASONING_FIELDS
from offturn.messages.formats.tools import full_name
from offturn.messages.parts import Format

_BETWEEN_TEXTS = "\n\n"


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What became of a round, which decides what the caller sees of it."""

    goes_on: bool = False
    """Whether another round follows."""
    hides_text: bool = False
    """Whether its text is left out, as it would spoil structured output."""
    note: str = ""
    """Words of our own that end the reply."""


class Splicer(ABC):
    """Takes one response's rounds. A malformed event or body may raise any built-in error.

    Each event goes to `notice` as it arrives, and to `show` when it may be passed on. `show`
    returns the same object if nothing about it changes.
    """

    PING: ClassVar[bytes] = b": ping\n\n"

    def __init__(self, is_ours: Callable[[str], bool]) -> None:
        """`is_ours` takes a tool's full name."""
        self._is_ours = is_ours
        self.ids: list[str] = []
        """Where a provider stores responses, their ids, from the one that the caller got on."""
        self._round = -1
        self._shown = 0
        """How many blocks, items or calls the caller has been shown."""
        self.begin_round()

    def begin_round(self) -> None:
        self._round += 1
        self._indexes: dict[int, int | None] = {}
        """Where the caller sees each of this round's blocks, items or calls. None hides it."""
        self.calls_ours = False
        """Whether this round has begun a call that may be of one of our tools."""
        self.text_start: str | None = None
        """The first characters of this round's text, once it has begun any."""

    @abstractmethod
    def notice(self, event: Json) -> None: ...

    @abstractmethod
    def show(self, event: Json, outcome: Outcome) -> list[Json]: ...

    @abstractmethod
    def join(self, rounds: Sequence[tuple[Json, Outcome]]) -> Json:
        """Returns one body for the whole bodies of the rounds."""

    def error_event(self, error: Json) -> Json:
        """Returns the event that ends the stream when a later round fails."""
        return {"type": "error", "error": error}

    def _note_text(self, text: object) -> None:
        self.text_start = self.text_start or string(text).lstrip()

    def _place(self, index: int, *, is_hidden: bool) -> int | None:
        """Returns the index at which the caller sees something, which is settled when it begins."""
        if index not in self._indexes:
            self._indexes[index] = None if is_hidden else self._shown
            self._shown += not is_hidden
        return self._indexes[index]

    @property
    def _is_untouched(self) -> bool:
        return not self._round and None not in self._indexes.values()


class _Messages(Splicer):
    PING = b'event: ping\ndata: {"type": "ping"}\n\n'

    def begin_round(self) -> None:
        super().begin_round()
        self._usage: Json = {}
        self._calls_theirs = False

    def notice(self, event: Json) -> None:
        block, delta = mapping(event.get("content_block")), mapping(event.get("delta"))
        self.calls_ours |= self._is_our_call(block)
        self._calls_theirs |= block.get("type") == "tool_use" and not self._is_our_call(block)
        if block.get("type") == "text" or delta.get("type") == "text_delta":
            self._note_text((block or delta).get("text"))

    def show(self, event: Json, outcome: Outcome) -> list[Json]:
        if "index" in event:
            is_hidden = self._hides(mapping(event.get("content_block")), outcome)
            if (index := self._place(event["index"], is_hidden=is_hidden)) is None:
                return []
            return [event if self._is_untouched else {**event, "index": index}]
        match event.get("type"):
            case "message_start" if self._round:
                self._usage = mapping(event["message"].get("usage"))
                return []
            case "message_delta" | "message_stop" if outcome.goes_on:
                return []
            case "message_delta" if not self._is_untouched:
                totals = {k: v for k, v in mapping(event.get("usage")).items() if v is not None}
                delta = self._ended(event["delta"], has_calls=self._calls_theirs)
                ending = {**event, "delta": delta, "usage": self._usage | totals}
                return [*self._note_events(outcome.note), ending]
        return [event]

    def join(self, rounds: Sequence[tuple[Json, Outcome]]) -> Json:
        blocks = []
        for body, outcome in rounds:
            blocks += [block for block in body["content"] if not self._hides(block, outcome)]
            blocks += [{"type": "text", "text": outcome.note}] if outcome.note else []
        has_calls = any(block["type"] == "tool_use" for block in blocks)
        return self._ended({**rounds[-1][0], "content": blocks}, has_calls=has_calls)

    def _is_our_call(self, block: Json) -> bool:
        return block.get("type") == "tool_use" and self._is_ours(full_name(block))

    def _hides(self, block: Json, outcome: Outcome) -> bool:
        return self._is_our_call(block) or (outcome.hides_text and block.get("type") == "text")

    def _ended(self, fields: Json, *, has_calls: bool) -> Json:
        waits_in_vain = fields.get("stop_reason") == "tool_use" and not has_calls
        return {**fields, "stop_reason": "end_turn"} if waits_in_vain else fields

    def _note_events(self, note: str) -> list[Json]:
        at = {"index": self._shown}
        events = [
            {"type": "content_block_start", **at, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", **at, "delta": {"type": "text_delta", "text": note}},
            {"type": "content_block_stop", **at},
        ]
        return events if note else []


class _ChatCompletions(Splicer):
    def __init__(self, is_ours: Callable[[str], bool]) -> None:
        self._head: Json = {}
        """The fields that all chunks of one response share."""
        self._has_text = False
        super().__init__(is_ours)

    def begin_round(self) -> None:
        super().begin_round()
        self._separator = _BETWEEN_TEXTS if self._has_text else ""
        self._calls: list[Json] = []
        """The index, the id and the name of each call."""
        self._numbers: list[int] = []
        """For each piece of a call that was noticed and not yet shown, its place in `_calls`."""

    def notice(self, event: Json) -> None:
        self._head = self._head or {
            k: event[k] for k in ("id", "created") if event.get("id") and k in event
        }
        for choice in event.get("choices") or ():
            delta = mapping(choice.get("delta"))
            if delta.get("content"):
                self._note_text(delta["content"])
            self._numbers += map(self._call_of, delta.get("tool_calls") or ())
        # Some servers send a call's name only after its id.
        self.calls_ours = any(not x["name"] or self._is_ours(x["name"]) for x in self._calls)

    def show(self, event: Json, outcome: Outcome) -> list[Json]:
        if "choices" not in event:
            return [event]
        choices = [self._shown_choice(each, outcome) for each in event["choices"] or ()]
        if self._is_untouched and not outcome.hides_text:
            return [event]
        chunk = {**event, **self._head, "choices": [each for each in choices if each]}
        chunk = without(chunk, "usage") if outcome.goes_on else chunk
        return [chunk] if chunk["choices"] or chunk.get("usage") else []

    def join(self, rounds: Sequence[tuple[Json, Outcome]]) -> Json:
        last, outcome = rounds[-1]
        choice = last["choices"][0]
        said = [(body["choices"][0]["message"], each) for body, each in rounds]
        texts = [string(each.get("content")) for each, was in said if not was.hides_text]
        message = without(choice["message"], "tool_calls")
        if any(texts[:-1]) or outcome.note:
            message["content"] = _BETWEEN_TEXTS.join(filter(None, (*texts, outcome.note)))
        # A caller that hands reasoning back must find the field, if any round had it.
        for each, _ in reversed(said):
            message |= {k: each[k] for k in REASONING_FIELDS if each.get(k) and not message.get(k)}
        made = choice["message"].get("tool_calls") or ()
        if theirs := [call for call in made if not self._is_ours(full_name(call))]:
            message["tool_calls"] = theirs
        choice = self._ended({**choice, "message": message}, has_calls=bool(theirs))
        return {**last, "choices": [choice]}

    def error_event(self, error: Json) -> Json:
        return {"error": error}

    def _call_of(self, piece: Json) -> int:
        """A piece continues the last call with its index, unless it has an id of its own."""
        same = [at for at, call in enumerate(self._calls) if call["index"] == piece.get("index")]
        if not same or piece.get("id") not in (None, "", self._calls[same[-1]]["id"]):
            same.append(len(self._calls))
            self._calls.append({"index": piece.get("index"), "id": piece.get("id"), "name": ""})
        call = self._calls[same[-1]]
        call["name"] = call["name"] or full_name(piece)
        return same[-1]

    def _shown_choice(self, choice: Json, outcome: Outcome) -> Json | None:
        delta = without(mapping(choice.get("delta")), "tool_calls")
        if self._round:
            delta.pop("role", None)  # The SDK would join it to the first round's.
        if pieces := self._shown_pieces(mapping(choice.get("delta")).get("tool_calls") or ()):
            delta["tool_calls"] = pieces
        text = "" if outcome.hides_text else string(delta.get("content"))
        if choice.get("finish_reason") and outcome.note:
            text += (_BETWEEN_TEXTS if text or self.text_start else "") + outcome.note
        if text:
            delta["content"], self._separator, self._has_text = self._separator + text, "", True
        elif outcome.hides_text:
            delta.pop("content", None)
        shown = self._ended({**choice, "delta": delta}, has_calls=self._shown > 0)
        shown |= {"finish_reason": None} if outcome.goes_on else {}
        return shown if any(delta.values()) or shown.get("finish_reason") else None

    def _shown_pieces(self, pieces: Sequence[Json]) -> list[Json]:
        shown = []
        for piece in pieces:
            number = self._numbers.pop(0)
            index = self._place(number, is_hidden=self._is_ours(self._calls[number]["name"]))
            shown += [] if index is None else [{**piece, "index": index}]
        return shown

    def _ended(self, choice: Json, *, has_calls: bool) -> Json:
        waits_in_vain = choice.get("finish_reason") == "tool_calls" and not has_calls
        return {**choice, "finish_reason": "stop"} if waits_in_vain else choice


class _Responses(Splicer):
    _ENDINGS = ("response.completed", "response.incomplete", "response.failed")

    def __init__(self, is_ours: Callable[[str], bool]) -> None:
        super().__init__(is_ours)
        self._items: list[Json] = []
        """The finished items that the caller has been shown."""
        self._sequence = 0

    def notice(self, event: Json) -> None:
        item = mapping(event.get("item"))
        self.calls_ours |= self._is_our_call(item)
        if item.get("type") == "message" or event.get("type") == "response.output_text.delta":
            self._note_text(event.get("delta"))

    def show(self, event: Json, outcome: Outcome) -> list[Json]:
        shown = self._shown_events(event, outcome)
        if self._is_untouched:
            self._sequence = event.get("sequence_number", self._sequence) + 1
            return shown
        first, self._sequence = self._sequence, self._sequence + len(shown)
        return [{**each, "sequence_number": at} for at, each in enumerate(shown, first)]

    def join(self, rounds: Sequence[tuple[Json, Outcome]]) -> Json:
        items = []
        for body, outcome in rounds:
            items += [item for item in body["output"] if not self._hides(item, outcome)]
            items += [_note_item(outcome.note, body)] if outcome.note else []
        self.ids = [string(rounds[-1][0].get("id"))]
        return {**self._without_our_tools(rounds[-1][0]), "output": items}

    def error_event(self, error: Json) -> Json:
        flat = {name: error.get(name) for name in ("code", "message", "param")}
        return {**super().error_event(error), **flat, "sequence_number": self._sequence}

    def _shown_events(self, event: Json, outcome: Outcome) -> list[Json]:
        if "output_index" in event:
            is_hidden = self._hides(mapping(event.get("item")), outcome)
            if (index := self._place(event["output_index"], is_hidden=is_hidden)) is None:
                return []
            self._items += [event["item"]] if event["type"] == "response.output_item.done" else []
            return [event if self._is_untouched else {**event, "output_index": index}]
        if not isinstance(event.get("response"), dict):
            return [event]
        response, is_end = (
            self._without_our_tools(event["response"]),
            event["type"] in self._ENDINGS,
        )
        self.ids += [string(response.get("id"))] if len(self.ids) <= self._round else []
        if outcome.goes_on if is_end else self._round:
            return []
        if not is_end or self._is_untouched:
            return [event if response is event["response"] else {**event, "response": response}]
        notes = [_note_item(outcome.note, response)] if outcome.note else []
        response = {**response, "id": self.ids[0], "output": [*self._items, *notes]}
        noted = [each for item in notes for each in _item_events(item, self._shown)]
        return [*noted, {**event, "response": response}]

    def _is_our_call(self, item: Json) -> bool:
        return item.get("type") == "function_call" and self._is_ours(full_name(item))

    def _hides(self, item: Json, outcome: Outcome) -> bool:
        return self._is_our_call(item) or (outcome.hides_text and item.get("type") == "message")

    def _without_our_tools(self, response: Json) -> Json:
        """A response repeats the request's tools."""
        tools = response.get("tools") or []
        theirs = [tool for tool in tools if not self._is_ours(full_name(tool))]
        return response if len(theirs) == len(tools) else {**response, "tools": theirs}


def new_splicer(format: Format, is_ours: Callable[[str], bool]) -> Splicer:
    if format == "anthropic":
        return _Messages(is_ours)
    return (_Responses if format == "responses" else _ChatCompletions)(is_ours)


def _note_item(note: str, response: Json) -> Json:
    part = {"type": "output_text", "text": note, "annotations": []}
    item = {"id": f"msg_{response.get('id')}", "type": "message", "role": "assistant"}
    return {**item, "status": "completed", "content": [part]}


def _item_events(item: Json, index: int) -> list[Json]:
    (part,) = item["content"]
    at, within = {"output_index": index}, {"item_id": item["id"], "content_index": 0}
    events = [
        ("output_item.added", {"item": {**item, "status": "in_progress", "content": []}}),
        ("content_part.added", {**within, "part": {**part, "text": ""}}),
        ("output_text.delta", {**within, "delta": part["text"], "logprobs": []}),
        ("output_text.done", {**within, "text": part["text"], "logprobs": []}),
        ("content_part.done", {**within, "part": part}),
        ("output_item.done", {"item": item}),
    ]
    return [{"type": f"response.{kind}", **at, **fields} for kind, fields in events]
