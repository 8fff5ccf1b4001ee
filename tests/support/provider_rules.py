"""What the real APIs refuse.

Every request's history is checked. The other fields are checked in offturn's own model calls, as a
caller behind the proxy may send any that its provider takes.
"""

import json

from tests.support import validator

_STALE = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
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
    def __init__(self, cause, status=400):
        super().__init__(cause)
        self.cause, self.status = cause, status


def cache_marks(value):
    """Returns the marks in a request or a part of one, in the order of the prompt."""
    if isinstance(value, list):
        return [mark for each in value for mark in cache_marks(each)]
    if not isinstance(value, dict):
        return []
    inner = cache_marks([value.get(name) for name in ("tools", "system", "messages", "content")])
    return inner + ([value["cache_control"]] if "cache_control" in value else [])


def as_the_model_reads(value):
    """Returns messages without cache marks and null fields, and with all content as blocks."""
    if isinstance(value, list):
        return list(map(as_the_model_reads, value))
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("content"), str) and value.get("role") in ("user", "assistant"):
        text = value["content"]
        value = value | {"content": [{"type": "text", "text": text}] if text else None}
    kept = {k: v for k, v in value.items() if k != "cache_control" and v is not None}
    return {k: v if k == "input" else as_the_model_reads(v) for k, v in kept.items()}


def signature(body):
    """Returns what Anthropic seals into thinking: the tools, the prompt and the history."""
    return validator.signature(_signed_frame(body), as_the_model_reads(body["messages"]))


def fault_in_history(format, body):
    history = body.get("messages") or body["input"]
    if isinstance(history, str) or "previous_response_id" in body:
        return None
    lifetimes = [mark.get("ttl", "5m") for mark in cache_marks(body)]
    if len(lifetimes) > 4 or lifetimes != sorted(lifetimes):
        return "too many cache marks, or a longer lifetime after a shorter one"
    system = as_the_model_reads(body.get("system") or body.get("instructions"))
    messages = history if format == "responses" else as_the_model_reads(history)
    try:
        validator.check_accepted({"format": format, "system": system, "messages": messages})
    except AssertionError as error:
        return f"invalid history: {error}"
    try:
        if format == "anthropic":
            validator.check_signed({"system": _signed_frame(body), "messages": messages})
    except AssertionError:
        return _STALE
    return None


def check_own_call(format, headers, body):
    key = headers.get("x-api-key") or headers.get("authorization", "")[len("Bearer ") :]
    if not key and (format == "anthropic" or body.get("model", "").startswith("gpt-")):
        raise Refusal("An API key is required", 401)
    {"anthropic": _check_messages_request, "openai": _check_chat_request}[format](body)


def _signed_frame(body):
    tools = [tool for tool in body.get("tools", ()) if not tool.get("defer_loading")]
    system = as_the_model_reads(body.get("system"))
    return [as_the_model_reads(tools), system] if tools else system


def require(condition, cause):
    if not condition:
        raise Refusal(cause)


def _check_messages_request(body):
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


def _check_chat_request(body):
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


def _check_common(body):
    require(isinstance(body.get("model"), str), "model: Field required")
    require(body.get("messages"), "messages: at least one is required")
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
