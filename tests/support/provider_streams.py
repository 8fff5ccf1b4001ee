"""A model's reply as each of the three APIs sends it, whole or as a stream."""

import json
from dataclasses import dataclass, field

_FINISH_REASONS = {
    "end_turn": "stop",
    "max_tokens": "length",
    "refusal": "content_filter",
    "tool_use": "tool_calls",
}
_ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    """Each is a tool's name and its arguments."""
    tool_use: dict | None = None
    """A call whose id matters, as `{"id", "name", "input"}`."""
    thinking: str | None = None
    status: int = 200
    """With an error status, `text` is the error's message."""
    error_code: str | None = None
    headers: dict = field(default_factory=dict)
    cut_off: bool = False
    """The reply reaches the token limit."""
    stop_reason: str | None = None
    """Any other reason to stop, in Anthropic's words for all the APIs."""
    input_tokens: int | None = None
    """By default, a quarter of the request's bytes."""
    output_tokens: int = 7
    fails_midway: bool = False
    """An error event with `text` as its message takes the place of the stream's second half."""
    breaks_midway: bool = False
    gzip: bool = False
    raw: bytes | None = None
    """A body to send as it is."""
    trickle: bool = False
    """Sends spaces for ever in place of a body."""

    @property
    def stop(self):
        usual = "tool_use" if self.calls or self.tool_use else "end_turn"
        return self.stop_reason or ("max_tokens" if self.cut_off else usual)

    def made(self, prefix):
        """Returns the id, the name and the arguments of each call."""
        named = [tuple(map(self.tool_use.get, ("id", "name", "input")))] if self.tool_use else []
        return named + [(f"{prefix}_{at}", *call) for at, call in enumerate(self.calls)]


def error_body(message, status=400, code=None):
    kind = "api_error" if status >= 500 else "invalid_request_error"
    error = {"type": _ERROR_TYPES.get(status, kind), "message": message}
    if code:
        error |= {"code": code, "details": {"error_code": code}}
    return {"type": "error", "error": error}


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def messages_answer(reply, number, model, tokens, signature):
    """Returns the whole body and the stream's events."""
    blocks = []
    if reply.thinking:
        blocks.append({"type": "thinking", "thinking": reply.thinking, "signature": signature})
    if reply.text:
        blocks.append({"type": "text", "text": reply.text})
    for id, name, arguments in reply.made(f"toolu_{number}"):
        call = {"type": "tool_use", "id": id, "name": name}
        blocks.append(call | {"input": arguments, "caller": {"type": "direct"}})
    written = {"output_tokens": reply.output_tokens}
    usage = {"input_tokens": tokens, "cache_read_input_tokens": 0, **written}
    body = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model}
    start = body | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": start}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        if block["type"] == "tool_use":
            empty, pieces = {"input": {}}, ("", *_halves(json.dumps(block["input"])))
            deltas = [{"type": "input_json_delta", "partial_json": each} for each in pieces]
        else:
            kind = block["type"]
            empty = {kind: ""}
            deltas = [{"type": f"{kind}_delta", kind: each} for each in _halves(block[kind])]
            if kind == "thinking":
                empty["signature"] = ""
                deltas.append({"type": "signature_delta", "signature": signature})
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | empty},
            *({"type": "content_block_delta", "index": index, "delta": each} for each in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    ending = {"stop_reason": reply.stop, "stop_sequence": None}
    events += [
        {"type": "message_delta", "delta": ending, "usage": written},
        {"type": "message_stop"},
    ]
    return body | ending | {"content": blocks, "usage": usage}, events


def chat_answer(reply, number, model, tokens, *, with_usage):
    message = {"role": "assistant", "content": reply.text or None, "refusal": None}
    deltas = [{"role": "assistant", "content": "", "refusal": None}]
    if reply.thinking:
        message["reasoning_content"] = reply.thinking
        deltas.append({"reasoning_content": reply.thinking})
    deltas += [{"content": each} for each in _halves(reply.text) if each]
    for at, (id, name, arguments) in enumerate(reply.made(f"call_{number}")):
        call, text = {"id": id, "type": "function"}, json.dumps(arguments)
        message.setdefault("tool_calls", []).append(
            call | {"function": {"name": name, "arguments": text}}
        )
        pieces = [call | {"function": {"name": name, "arguments": ""}}]
        pieces += [{"function": {"arguments": each}} for each in _halves(text)]
        deltas += [{"tool_calls": [{"index": at, **each}]} for each in pieces]
    finish, written = _FINISH_REASONS.get(reply.stop, reply.stop), reply.output_tokens
    usage = {
        "prompt_tokens": tokens,
        "completion_tokens": written,
        "total_tokens": tokens + written,
    }
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": model}
    chunk = head | {"object": "chat.completion.chunk"}
    choices = [{"index": 0, "delta": each, "finish_reason": None} for each in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": finish})
    events = [chunk | {"choices": [each]} for each in choices]
    if with_usage:
        events.append(chunk | {"choices": [], "usage": usage})
    choice = {"index": 0, "message": message | {"annotations": []}, "finish_reason": finish}
    body = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return body, [*events, "[DONE]"]


def responses_answer(reply, number, model, tokens, tools=()):
    items = []
    if reply.thinking:
        sealed = {"summary": [], "encrypted_content": f"sealed{number}"}
        items.append({"id": f"rs_{number}", "type": "reasoning", **sealed})
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant"}
        items.append(message | {"status": "completed", "content": [part]})
    for at, (id, name, arguments) in enumerate(reply.made(f"call_{number}")):
        call = {"id": f"fc_{number}_{at}", "type": "function_call", "status": "completed"}
        call |= {"call_id": id, "name": name}
        items.append(call | {"arguments": json.dumps(arguments)})
    head = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": model}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [*tools], "error": None}
    written = reply.output_tokens
    usage = {"input_tokens": tokens, "output_tokens": written, "total_tokens": tokens + written}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    status = "incomplete" if reply.stop == "max_tokens" else "completed"
    body = head | {"status": status, "output": items, "usage": usage}
    begun = head | {"status": "in_progress", "output": []}
    events = [{"type": "response.created", "response": begun}]
    for index, item in enumerate(items):
        events += _item_events(item, {"output_index": index})
    events.append({"type": f"response.{status}", "response": body})
    return body, [each | {"sequence_number": at} for at, each in enumerate(events)]


def _item_events(item, place):
    added, within, inner = item, place | {"item_id": item["id"]}, []
    if item["type"] == "message":
        added, part = item | {"content": []}, item["content"][0]
        within |= {"content_index": 0}
        texts = within | {"logprobs": []}
        inner = [
            {"type": "response.content_part.added", **within, "part": part | {"text": ""}},
            *(
                {"type": "response.output_text.delta", **texts, "delta": each}
                for each in _halves(part["text"])
            ),
            {"type": "response.output_text.done", **texts, "text": part["text"]},
            {"type": "response.content_part.done", **within, "part": part},
        ]
    elif item["type"] == "function_call":
        added, kind = item | {"arguments": ""}, "response.function_call_arguments"
        inner = [
            {"type": f"{kind}.delta", **within, "delta": x} for x in _halves(item["arguments"])
        ]
        inner.append({"type": f"{kind}.done", **within, "arguments": item["arguments"]})
    return [
        {"type": "response.output_item.added", **place, "item": added},
        *inner,
        {"type": "response.output_item.done", **place, "item": item},
    ]


def frame(event):
    """Returns an event as the bytes of a server-sent event."""
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()
