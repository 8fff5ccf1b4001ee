"""What providers demand of a context, and what offturn promises of one.

It imports nothing from offturn, so that a fault in the builder cannot hide here too. The rules here
are about order and pairing. `sdk_shapes.py` checks each message's fields against the SDKs' types.
"""

import hashlib
import json
import re
from itertools import pairwise

SUMMARY = "[CONTEXT SUMMARY]:"
THINKING = ("thinking", "redacted_thinking")
TEXTS = ("text", "input_text", "output_text")
SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
RESPONSE_ONLY = {"model", "usage", "stop_reason", "stop_sequence", "meta", "parts"}
LONGEST_ID = 64


def blocks(message):
    content = message.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def own_texts(message):
    return [block["text"] for block in blocks(message) if block["type"] in TEXTS]


def summaries(context):
    return [
        text
        for message in context["messages"]
        for text in own_texts(message)
        if message.get("role") == "user" and text.startswith(SUMMARY)
    ]


def signature(system, messages):
    """What a model would seal into thinking that it writes after these messages."""
    return hashlib.sha256(json.dumps([system, messages], sort_keys=True).encode()).hexdigest()[:20]


def check_accepted(context):
    """Asserts that the provider would take it."""
    messages = context["messages"]
    json.dumps([context["system"], messages], ensure_ascii=False).encode()
    for holder in _holders([*messages, {"content": context["system"]}]):
        assert not holder.keys() & {"cache_control", "prompt_cache_breakpoint"}
        if holder.get("type") == "text":
            assert holder["text"].strip(), "a blank text block"
    for message in messages:
        assert not message.keys() & RESPONSE_ONLY, "a field that requests do not have"
        assert message.get("tool_calls") != []
    {"openai": _check_chat, "anthropic": _check_anthropic, "responses": _check_responses}[
        context["format"]
    ](context["system"], messages)


def check_alternates(context):
    """Asserts what strict chat templates demand: no role speaks twice in a row."""
    roles = [each["role"] for each in context["messages"] if each["role"] != "system"]
    assert all(a != b or a == "tool" for a, b in pairwise(roles)), roles


def check_signed(context):
    """Asserts that all that precedes each thinking block is what it was written after."""
    for index, message in enumerate(context["messages"]):
        if message.get("type") == "reasoning":
            assert message["encrypted_content"] == signature(
                context["system"], context["messages"][:index]
            )
            continue
        for block in blocks(message):
            if block["type"] == "thinking":
                assert block["signature"] == signature(
                    context["system"], context["messages"][:index]
                )
            if block["type"] == "compaction" and block.get("signature"):
                assert (index, block) == (0, blocks(message)[0])


def check_holds(context, transcript, system=None):
    """Asserts that the system messages and the latest user message are there word for word."""
    prompts = [m for m in transcript if m.get("role") in ("system", "developer")]
    served = [m for m in context["messages"] if m.get("role") in ("system", "developer")]
    assert _words([{"content": context["system"]}, *served]) == _words(
        [{"content": system}, *prompts]
    )
    users = [message for message in transcript if message.get("role") == "user"]
    latest = next((words for message in reversed(users) if (words := _words([message]))), [])
    said = _words(message for message in context["messages"] if message.get("role") == "user")
    # Recalled messages may stand before its words, and volatile text after them.
    paragraphs = [f"\n\n{text}\n\n" for text in said]
    for text in latest:
        assert any(f"\n\n{text}\n\n" in each for each in paragraphs), "the latest ask is missing"
    asked_last = bool(transcript) and transcript[-1].get("role") == "user"
    for last in context["messages"][-1:] if asked_last else ():
        is_stray = any(block["type"] == "tool_result" for block in blocks(transcript[-1]))
        assert last.get("role") != "assistant" or is_stray, "it ends on the assistant"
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


def _check_says_something(message):
    assert message.get("content"), "an empty message"
    assert any(text.strip() for text in own_texts(message)) or not own_texts(message)


def _check_chat(system, messages):
    assert system is None
    waiting = []
    for message in messages:
        assert "role" in message
        assert not message.keys() & {"id", "type"}
        kinds = {block["type"] for block in blocks(message)}
        assert not kinds & {"tool_use", "tool_result", *SERVER_CALLS}, "another format's block"
        if message["role"] == "tool":
            assert message["tool_call_id"] in waiting, "a result without its call"
            assert message["content"] is not None
            waiting.remove(message["tool_call_id"])
            continue
        assert not waiting, "a call without its result"
        calls = message.get("tool_calls") or ()
        if not (calls or message.get("function_call") or message["role"] == "function"):
            _check_says_something(message)
        for call in calls:
            assert call["id"] not in waiting, "an id twice in one message"
            assert len(call["id"]) <= LONGEST_ID, "an id that is too long"
            waiting.append(call["id"])
            if "function" in call:
                json.loads(call["function"]["arguments"])
    assert not waiting, "a call without its result"


def _check_anthropic(system, messages):
    assert all(block["type"] == "text" for block in blocks({"content": system})), "system is text"
    for first in messages[:1]:
        assert first["role"] == "user" or blocks(first)[0]["type"] == "compaction"
    for message in messages:
        if message.get("role") == "system":
            assert message.keys() <= {"role", "content", "clear_at", "output_config"}
            assert message.get("content") or message.get("output_config")
            assert {b["type"] for b in blocks(message)} <= {"text", "tool_addition", "tool_removal"}
            continue
        assert message["role"] in ("user", "assistant")
        assert not message.keys() & {"id", "type", "name", "tool_calls", "reasoning_content"}, (
            "chat's"
        )
        _check_says_something(message)
        kinds = {holder["type"] for holder in _holders(blocks(message))}
        assert not kinds & {"image_url", "input_image", "file", *TEXTS[1:]}, "another format's"
    _check_anthropic_calls(messages)
    _check_server_calls(messages)


def _check_anthropic_calls(messages):
    made, waiting, running = {}, set(), set()
    for message in messages:
        content = blocks(message)
        results = [block for block in content if block["type"] == "tool_result"]
        assert content[: len(results)] == results, "results must come first"
        for result in results:
            id = result["tool_use_id"]
            assert message["role"] == "user"
            assert id in waiting | running, "a result without its call"
            assert result.get("content") or not result.get("is_error")
            assert not ("status" in result and "is_error" in result)
            assert result.get("toolset_name") == made[id].get("toolset_name"), "no toolset_name"
            kinds = {block["type"] for block in blocks(result)}
            assert "search_result" not in kinds or len(kinds) == 1, "search results beside text"
            waiting.discard(id)
            running.discard(id)
            if result.get("status") == "running":
                running.add(id)
        # The API joins neighbours in one role into a single turn.
        assert not waiting or message["role"] == "assistant", "a call without its result"
        for call in (block for block in content if block["type"] == "tool_use"):
            assert re.fullmatch(rf"[\w-]{{1,{LONGEST_ID}}}", call["id"], re.ASCII)
            assert call["id"] not in made, "a tool_use id twice"
            assert isinstance(call["input"], dict)
            made[call["id"]] = call
            waiting.add(call["id"])
    assert not waiting, "a call without its result"


def _check_server_calls(messages):
    """A provider's own call may wait for its result only while nothing but results follows it."""
    made, waiting = set(), set()
    for message in messages:
        for block in blocks(message):
            if caller := (block.get("caller") or {}).get("tool_id"):
                assert caller in made, "a call by code that is not there"
            if block["type"] in SERVER_CALLS:
                made.add(block["id"])
                waiting.add(block["id"])
            elif block["type"].endswith("_tool_result"):
                assert block["tool_use_id"] in waiting, "a server tool's result without its call"
                waiting.remove(block["tool_use_id"])
            elif message["role"] == "user" and block["type"] != "tool_result":
                assert not waiting, "a server tool's call without its result"


def _check_responses(instructions, items):
    assert isinstance(instructions, str | None)
    made, waiting, approvals = set(), {}, set()
    for item, following in pairwise([*items, {"role": "user"}]):
        kind = item.get("type", "message")
        assert not item.keys() & {"tool_calls", "tool_call_id"}
        assert item.get("role") != "tool"
        if kind == "message":
            _check_responses_message(item)
            assert item["role"] != "user" or not (waiting or approvals), "a call left waiting"
        elif kind == "reasoning":
            follower = following.get("type", "message")
            assert following.get("role", "assistant") == "assistant", "reasoning alone"
            assert follower == "tool_search_output" or not follower.endswith("_output")
        elif kind == "compaction_trigger":
            assert item is items[-1]
        elif kind == "mcp_approval_request":
            approvals.add(item["id"])
        elif kind == "mcp_approval_response":
            assert item["approval_request_id"] in approvals, "an approval without its request"
            approvals.remove(item["approval_request_id"])
        elif kind.endswith("_call") and item.get("call_id"):
            assert item["call_id"] not in made, "a call_id twice"
            assert len(item["call_id"]) <= LONGEST_ID, "an id that is too long"
            made.add(item["call_id"])
            if not item.get("async"):
                waiting[item["call_id"]] = kind
            if kind == "function_call":
                json.loads(item["arguments"])
        elif kind.endswith("_output") and kind != "program_output" and item.get("call_id"):
            assert item["call_id"] in made, "a result without its call"
            call = waiting.pop(item["call_id"], kind.removesuffix("_output"))
            assert call.removesuffix("_call") == kind.removesuffix("_output").removesuffix("_call")
    assert not waiting, "a call without its result"


def _check_responses_message(item):
    if isinstance(item["content"], list):
        prefixes = ("output_", "refusal") if item["role"] == "assistant" else ("input_",)
        assert all(block["type"].startswith(prefixes) for block in item["content"])


def check_reasoning_kept_with_ids(context, transcript):
    """Asserts that an item which followed reasoning has its id only if that reasoning is served."""
    served = {item.get("id") for item in context["messages"]}
    reasoning = None
    for item in transcript:
        if item.get("type") == "reasoning":
            reasoning = item["id"]
        elif item.get("role", "assistant") != "assistant" or "output" in item:
            reasoning = None
        elif reasoning and item.get("id") and item["id"] in served:
            assert reasoning in served, "an item without its reasoning"
