"""What the real APIs refuse. Each check raises `Refusal` with the cause, as they would."""

import json

_MESSAGES_FIELDS = {
    *("model", "max_tokens", "messages", "system", "thinking", "output_config", "metadata"),
    *("tools", "tool_choice", "stream", "stop_sequences", "cache_control", "service_tier"),
}
_CHAT_FIELDS = {
    *("model", "messages", "max_tokens", "max_completion_tokens", "response_format", "stream"),
    *("reasoning_effort", "tools", "tool_choice", "temperature", "top_p", "stop", "user", "seed"),
}
_UNSUPPORTED_KEYWORDS = {"minLength", "maxLength", "minimum", "maximum", "maxItems"}


class Refusal(Exception):
    pass


def require(condition, cause):
    if not condition:
        raise Refusal(cause)


def check_messages_request(body):
    _check_common(body)
    for field in body.keys() - _MESSAGES_FIELDS:
        raise Refusal(f"{field}: Extra inputs are not permitted")
    limit = body.get("max_tokens")
    require(isinstance(limit, int) and limit > 0, "max_tokens: must be a positive integer")
    thinking = body.get("thinking", {}).get("type", "adaptive")
    require(thinking in ("enabled", "disabled", "adaptive", "between_tools"), "thinking: bad type")
    require(
        thinking != "disabled" or "sonnet" not in body["model"],
        "thinking: this model does not take the type disabled",
    )
    if form := body.get("output_config", {}).get("format"):
        require(form.get("type") == "json_schema", "output_config.format: bad type")
        _check_schema(form.get("schema"))
    marked = [*_blocks(body.get("system") or []), *body.get("tools", [])]
    calls = []
    for message in body["messages"]:
        require(message.keys() == {"role", "content"}, "messages: Extra inputs are not permitted")
        require(message["role"] in ("user", "assistant"), "messages: unexpected role")
        require(message["content"], "messages: content must not be empty")
        blocks = _blocks(message["content"])
        marked += blocks
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(sorted(results) == sorted(calls), "each tool_use needs its tool_result next")
        leading = blocks[: len(results)]
        require(all(b["type"] == "tool_result" for b in leading), "tool_result must come first")
        calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
    require(not calls, "each tool_use needs its tool_result next")
    for block in marked:
        require(block.get("type") != "text" or block["text"].strip(), "text must not be blank")
    require(sum("cache_control" in block for block in marked) <= 4, "at most 4 cache_control marks")


def check_chat_request(body):
    """Models named `gpt-…` get OpenAI's strictness. Local servers ignore unknown fields."""
    _check_common(body)
    model = body["model"]
    if model.startswith("gpt-"):
        for field in body.keys() - _CHAT_FIELDS:
            raise Refusal(f"Unknown parameter: '{field}'.")
        unsupported = "reasoning_effort" if model.startswith("gpt-4") else "max_tokens"
        require(unsupported not in body, f"Unsupported parameter: '{unsupported}'.")
    if (form := body.get("response_format", {})).get("type") == "json_schema":
        require("name" in form["json_schema"], "Missing required parameter: 'name'.")
        _check_schema(form["json_schema"].get("schema"))
    calls = set()
    for message in body["messages"]:
        require("meta" not in message, "Unknown parameter: 'meta'.")
        if message["role"] == "tool":
            require(message["tool_call_id"] in calls, "a tool message must answer a tool call")
            calls.remove(message["tool_call_id"])
        else:
            require(not calls, "each tool call needs its tool message next")
            calls = {call["id"] for call in message.get("tool_calls") or ()}
    require(not calls, "each tool call needs its tool message next")


def _check_common(body):
    require(isinstance(body.get("model"), str), "model: Field required")
    require(body.get("messages"), "messages: at least one is required")
    require(not body.get("stream"), "stream: this test server does not stream")
    try:
        json.dumps(body, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise Refusal("The request body is not valid JSON: lone surrogate") from None


def _check_schema(schema):
    require(isinstance(schema, dict), "schema: must be an object")
    require(not schema.keys() & _UNSUPPORTED_KEYWORDS, "schema: unsupported keyword")
    if schema.get("type") == "object":
        require(schema.get("additionalProperties") is False, "schema: additionalProperties")
    for child in schema.get("properties", {}).values():
        _check_schema(child)
    if "items" in schema:
        _check_schema(schema["items"])


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
