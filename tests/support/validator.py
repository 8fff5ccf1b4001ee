"""What providers demand of a context, and what offturn promises of one.

It imports nothing from offturn, so that a fault in the builder cannot hide here too.
"""

import hashlib
import json
import re

SUMMARY = "[CONTEXT SUMMARY]:"
THINKING = ("thinking", "redacted_thinking")


def blocks(message):
    content = message.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def own_texts(message):
    return [block["text"] for block in blocks(message) if block["type"] == "text"]


def summaries(context):
    return [
        text
        for message in context["messages"]
        for text in own_texts(message)
        if message["role"] == "user" and text.startswith(SUMMARY)
    ]


def signature(system, messages):
    """What a model would seal into thinking that it writes after these messages."""
    return hashlib.sha256(json.dumps([system, messages], sort_keys=True).encode()).hexdigest()[:20]


def check_accepted(context):
    """Asserts that the provider would take it."""
    messages = context["messages"]
    json.dumps([context["system"], messages], ensure_ascii=False).encode()
    for holder in _holders([*messages, {"content": context["system"]}]):
        assert "cache_control" not in holder
        if holder.get("type") == "text":
            assert holder["text"].strip(), "a blank text block"
    for message in messages:
        assert "meta" not in message
        assert message.get("tool_calls") != []
        calls = message.get("tool_calls") or message.get("function_call")
        if message["role"] not in ("tool", "function") and not calls:
            assert message["content"], "an empty message"
            assert any(text.strip() for text in own_texts(message)) or not own_texts(message)
    if context["format"] == "anthropic":
        assert {message["role"] for message in messages} <= {"user", "assistant"}
        for first in messages[:1]:
            assert first["role"] == "user" or blocks(first)[0]["type"] == "compaction"
    else:
        assert context["system"] is None
    _check_openai_calls(messages)
    _check_anthropic_calls(messages)


def check_signed(context):
    """Asserts that all that precedes each thinking block is what it was written after."""
    for index, message in enumerate(context["messages"]):
        for block in blocks(message):
            if block["type"] == "thinking":
                assert block["signature"] == signature(
                    context["system"], context["messages"][:index]
                )
            if block["type"] == "compaction" and block.get("signature"):
                assert (index, block) == (0, blocks(message)[0])


def check_holds(context, transcript, system=None):
    """Asserts that the system messages and the latest user message are there word for word."""
    prompts = [m for m in transcript if m["role"] in ("system", "developer")]
    served = [m for m in context["messages"] if m["role"] in ("system", "developer")]
    assert _words([{"content": context["system"]}, *served]) == _words(
        [{"content": system}, *prompts]
    )
    users = [message for message in transcript if message["role"] == "user"]
    latest = next((words for message in reversed(users) if (words := _words([message]))), [])
    said = _words(message for message in context["messages"] if message["role"] == "user")
    assert all(text in said for text in latest), "the latest user message is missing"
    assert len(summaries(context)) <= 1


def begins_with(context, earlier):
    start = context["messages"][: len(earlier["messages"])]
    return json.dumps([context["system"], start]) == json.dumps(
        [earlier["system"], earlier["messages"]]
    )


def check_epoch(context, previous):
    assert context["epoch"] == previous["epoch"] + (not begins_with(context, previous))


def _words(messages):
    texts = (text for message in messages for text in own_texts(message) if text.strip())
    return [re.sub("[\ud800-\udfff]", "\ufffd", text) for text in texts]


def _holders(holders):
    for holder in holders:
        yield holder
        if isinstance(holder.get("content"), list):
            yield from _holders(holder["content"])


def _check_openai_calls(messages):
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] in waiting, "a result without its call"
            assert message["content"] is not None
            waiting.remove(message["tool_call_id"])
            continue
        assert not waiting, "a call without its result"
        for call in message.get("tool_calls") or ():
            assert call["id"] not in waiting, "an id twice in one message"
            waiting.append(call["id"])
            if "function" in call:
                json.loads(call["function"]["arguments"])
    assert not waiting, "a call without its result"


def _check_anthropic_calls(messages):
    used, waiting, running = set(), set(), set()
    for message in messages:
        content = blocks(message)
        results = [block for block in content if block["type"] == "tool_result"]
        assert content[: len(results)] == results, "results must come first"
        for result in results:
            assert message["role"] == "user"
            assert result["tool_use_id"] in waiting | running, "a result without its call"
            assert result.get("content") or not result.get("is_error")
            waiting.discard(result["tool_use_id"])
            running.discard(result["tool_use_id"])
            if result.get("status") == "running":
                running.add(result["tool_use_id"])
        assert not waiting, "a call without its result"
        for call in (block for block in content if block["type"] == "tool_use"):
            assert re.fullmatch(r"[\w-]+", call["id"], re.ASCII)
            assert call["id"] not in used, "a tool_use id twice"
            assert isinstance(call["input"], dict)
            used.add(call["id"])
            waiting.add(call["id"])
    assert not waiting, "a call without its result"
