"""Turns the model SDKs' objects into JSON, and a context into their arguments. It imports none."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NotRequired, Protocol, Self, TypedDict

from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.messages import Format
from offturn.messages.arrangement import convert_request
from offturn.messages.formats.marks import place_cache_marks
from offturn.messages.formats.replies import messages_of, with_inner_blocks, with_objects_dumped
from offturn.wire import replies


class SdkObject(Protocol):
    """A response, message, content block, tool call or usage object of a model SDK."""

    @property
    def model_dump(self) -> Any: ...


Data = Mapping[str, Any] | SdkObject
Messages = Data | Iterable[Data]
System = str | Iterable[Data]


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

    @classmethod
    def of(cls, fields: Json) -> Self:
        """Makes a context without copying or checking its messages, which may be thousands."""
        lists: Json = {name: fields[name] for name in ("messages", "origins") if name in fields}
        context = cls.model_validate({**fields, **dict.fromkeys(lists, ())})
        vars(context).update(lists)
        return context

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


def as_dict(value: Data, name: str) -> Json:
    if isinstance(value, Mapping):
        return dict(value)
    if not hasattr(value, "model_dump"):
        raise Invalid(f"{name}: a dict or an SDK object is required, not {type(value).__name__}.")
    fields = value.model_dump(
        mode="json",
        by_alias=True,
        exclude_unset=True,
        exclude=getattr(value, "__api_exclude__", None),
        warnings=False,
    )
    # Deeper nulls stay: a tool's arguments hold them, and a citation's title is required even so.
    return {name: each for name, each in fields.items() if each is not None}


def as_messages(messages: Messages) -> list[Json]:
    """Returns messages as dicts. A response of the Responses API gives all its output items."""
    # An SDK object is iterable too, over its fields.
    if hasattr(messages, "model_dump") or isinstance(messages, Mapping | str):
        return _messages_of(messages)
    if not isinstance(messages, Iterable):
        raise Invalid("messages: a message or a list of messages is required.")
    return [each for message in messages for each in _messages_of(message)]


def as_message(message: Any) -> Json:
    found = _messages_of(message)
    if len(found) != 1:
        raise Invalid("a message: put a response's output items in the list, not the response.")
    return found[0]


def as_content(content: Any) -> Any:
    """Returns content with its blocks as dicts. Anything else is left for validation to name."""
    if isinstance(content, str | bytes | Mapping) or not isinstance(content, Iterable):
        return content
    return [with_inner_blocks(as_dict(block, "a content block"), as_content) for block in content]


def _messages_of(message: Any) -> list[Json]:
    fields = as_dict(message, "a message")
    if isinstance(message, Mapping):
        # A gateway's own dict may hold the SDK's blocks or calls.
        fields = with_objects_dumped(fields, as_content, lambda call: as_dict(call, "a tool call"))
    return messages_of(fields, from_sdk=not isinstance(message, Mapping))
