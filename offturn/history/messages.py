"""The OpenAI and Anthropic message shapes. Only this package tells them apart."""

from offturn.jsonio import Json

_TEXT_TYPES = ("text", "input_text", "output_text")


def parts(message: Json) -> list[Json]:
    """The message's content as blocks, whether it was sent as a string or as a list."""
    content = message.get("content")
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content or []


def is_text(part: Json) -> bool:
    return part.get("type") in _TEXT_TYPES


def texts(message: Json) -> list[str]:
    """The message's own text parts, without the tool results that Anthropic's shape nests in it."""
    return [part["text"] for part in parts(message) if is_text(part)]


def is_system(message: Json) -> bool:
    return message["role"] in ("system", "developer")


def has_results(message: Json) -> bool:
    return message["role"] in ("tool", "function") or any(
        part.get("type") == "tool_result" for part in parts(message)
    )


def meta(message: Json, field: str) -> str | None:
    """A field of the message's `meta`, such as the platform's `id` or the `author`."""
    value = (message.get("meta") or {}).get(field)
    return None if value is None else str(value)
