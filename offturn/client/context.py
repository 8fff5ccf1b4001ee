"""A context as the keyword arguments that each SDK takes."""

from typing import Any, Literal, NotRequired, TypedDict

from offturn.history.messages import is_system, parts
from offturn.jsonio import Json
from offturn.wire import replies

_UNMARKABLE = ("thinking", "redacted_thinking", "fallback", "mcp_tool_listing")


# Naming the keys lets a type checker see that `stream` is not among them, and pick the overload.
class _OpenAIArguments(TypedDict):
    messages: list[Any]


class _AnthropicArguments(_OpenAIArguments):
    system: NotRequired[Any]


class Context(replies.Context):
    """The messages for the next model call."""

    def for_anthropic(self, *, cache: bool | Literal["5m", "1h"] = False) -> _AnthropicArguments:
        """Arguments for `messages.create`.

        `cache` places up to three `cache_control` marks, which leaves one for the tools: after
        the system prompt, where the previous request ended, and at the end.
        """
        system, messages = self.system, [dict(message) for message in self.messages]
        if self.format != "anthropic":
            blocks = [part for message in messages if is_system(message) for part in parts(message)]
            system, messages = blocks, [message for message in messages if not is_system(message)]
        if cache:
            mark = {"type": "ephemeral"} | ({} if cache is True else {"ttl": cache})
            system = _marked({"content": system}, mark)["content"]
            for index in _cache_points(messages):
                messages[index] = _marked(messages[index], mark)
        return {"system": system, "messages": messages} if system else {"messages": messages}

    def for_openai(self) -> _OpenAIArguments:
        """Arguments for `chat.completions.create`."""
        system = [{"role": "system", "content": self.system}] if self.system else []
        return {"messages": [*system, *map(dict, self.messages)]}


def _cache_points(messages: list[Json]) -> list[int]:
    markable = [
        index for index, message in enumerate(messages) if any(map(_markable, parts(message)))
    ]
    # The provider looks only some 20 blocks back from a mark for a cached prefix, and one round of
    # parallel tool calls can be longer than that.
    answers = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    earlier = [index for index in markable if answers and index < answers[-1]]
    return earlier[-1:] + markable[-1:]


def _markable(block: Json) -> bool:
    return block["type"] not in _UNMARKABLE and block.get("text") != ""


def _marked(message: Json, mark: Json) -> Json:
    blocks = list(parts(message))
    for index in reversed(range(len(blocks))):
        if _markable(blocks[index]):
            blocks[index] = blocks[index] | {"cache_control": dict(mark)}
            return message | {"content": blocks}
    return message
