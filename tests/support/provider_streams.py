"""A model's reply as each of the three APIs sends it, whole or as a stream."""

import json
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    """Each is a tool's name and its arguments."""
    thinking: str | None = None
    status: int = 200
    """With an error status, `text` is the error's message."""
    headers: dict = field(default_factory=dict)
    cut_off: bool = False
    """The reply reaches the token limit."""
    fails_midway: bool = False
    """An error event with `text` as its message takes the place of the stream's second half."""
    breaks_midway: bool = False
    gzip: bool = False


def error_body(message):
    return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def messages_answer(reply, number, model, tokens, signature):
    """Returns the whole body and the stream's events."""
    blocks = []
    if reply.thinking:
        blocks.append({"type": "thinking", "thinking": reply.thinking, "signature": signature})
    if reply.text:
        blocks.append({"type": "text", "text": reply.text})
    for at, (name, arguments) in enumerate(reply.calls):
        call = {"type": "tool_use", "id": f"toolu_{number}_{at}", "name": name}
        blocks.append(call | {"input": arguments, "caller": {"type": "direct"}})
    stop = "max_tokens" if reply.cut_off else "tool_use" if reply.calls else "end_turn"
    usage = {"input_tokens": tokens, "cache_read_input_tokens": 0, "output_tokens": 7}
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
    ending = {"stop_reason": stop, "stop_sequence": None}
    events += [
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 7}},
        {"type": "message_stop"},
    ]
    return body | ending | {"content": blocks, "usage": usage}, events


def chat_answer(reply, number, model, tokens, *, with_usage):
    message = {"role": "assistant", "content": reply.text or None, "refusal": None}
    deltas = [{"role": "assistant", "content": "", "refusal": None}]
    deltas += [{"content": each} for each in _halves(reply.text) if each]
    for at, (name, arguments) in enumerate(reply.calls):
        call, text = {"id": f"call_{number}_{at}", "type": "function"}, json.dumps(arguments)
        message.setdefault("tool_calls", []).append(
            call | {"function": {"name": name, "arguments": text}}
        )
        pieces = [call | {"function": {"name": name, "arguments": ""}}]
        pieces += [{"function": {"arguments": each}} for each in _halves(text)]
        deltas += [{"tool_calls": [{"index": at, **each}]} for each in pieces]
    finish = "length" if reply.cut_off else "tool_calls" if reply.calls else "stop"
    usage = {"prompt_tokens": tokens, "completion_tokens": 7, "total_tokens": tokens + 7}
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


def responses_answer(reply, number, model, tokens):
    items = []
    if reply.thinking:
        sealed = {"summary": [], "encrypted_content": f"sealed{number}"}
        items.append({"id": f"rs_{number}", "type": "reasoning", **sealed})
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant"}
        items.append(message | {"status": "completed", "content": [part]})
    for at, (name, arguments) in enumerate(reply.calls):
        call = {"id": f"fc_{number}_{at}", "type": "function_call", "status": "completed"}
        call |= {"call_id": f"call_{number}_{at}", "name": name}
        items.append(call | {"arguments": json.dumps(arguments)})
    head = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": model}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "error": None}
    usage = {"input_tokens": tokens, "output_tokens": 7, "total_tokens": tokens + 7}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    status = "incomplete" if reply.cut_off else "completed"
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
