"""A context as the keyword arguments that each SDK takes."""

from typing import Any, Literal, NotRequired, TypedDict

from offturn.jsonio import Json
from offturn.messages import Format
from offturn.messages.arrangement import convert_request
from offturn.messages.formats.marks import place_cache_marks
from offturn.wire import replies


# Naming the keys lets a type checker see that `stream` is not among them, and pick the overload.
class _OpenAIArguments(TypedDict):
    messages: list[Any]


class _AnthropicArguments(_OpenAIArguments):
    system: NotRequired[Any]


class _ResponsesArguments(TypedDict):
    input: list[Any]
    instructions: NotRequired[str]


class Context(replies.Context):
    """The messages for the next model call.

    Each method converts them if they are in another format. It is better to ask `context` for the
    format that you need, since the service then counts it and says what could not be converted.
    """

    def for_anthropic(self, *, cache: bool | Literal["5m", "1h"] = False) -> _AnthropicArguments:
        """Returns the arguments for Anthropic's `messages.create`.

        `cache` places up to three `cache_control` marks, which leaves one for the tools: after
        the system prompt, where the previous request ended, and at the end.
        """
        system, messages = self._in("anthropic")
        if cache:
            ttl = None if cache is True else cache
            system, messages = place_cache_marks(system, messages, ttl=ttl)
        return {"system": system, "messages": messages} if system else {"messages": messages}

    def for_openai(self) -> _OpenAIArguments:
        """Returns the arguments for OpenAI's `chat.completions.create`."""
        system, messages = self._in("openai")
        prompt = [{"role": "system", "content": system}] if system else []
        return {"messages": [*prompt, *messages]}

    def for_responses(self) -> _ResponsesArguments:
        """Returns the arguments for OpenAI's `responses.create`."""
        system, items = self._in("responses")
        return {"instructions": system, "input": items} if system else {"input": items}

    def _in(self, format: Format) -> tuple[Any, list[Json]]:
        system, messages = self.system, self.messages
        if format != self.format:
            system, messages = convert_request(system, messages, format)
        return system, [dict(message) for message in messages]
