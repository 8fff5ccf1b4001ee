"""A request to a model, split into the history and everything else."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Raw

from offturn.cached import cached_property
from offturn.jsonio import Json, dumps, loads
from offturn.messages.formats.common import mapping, string, without
from offturn.messages.formats.reading import ROLES, read_content
from offturn.messages.formats.validity import check_message
from offturn.messages.parts import Format, Text

T = TypeVar("T")
Purpose = Literal["reply", "count", "compact"]


class Endpoint(NamedTuple):
    """A route of a provider that takes a history."""

    format: Format
    purpose: Purpose


_ENDPOINTS = {
    "/v1/messages": Endpoint("anthropic", "reply"),
    "/v1/messages/count_tokens": Endpoint("anthropic", "count"),
    "/chat/completions": Endpoint("openai", "reply"),
    "/responses": Endpoint("responses", "reply"),
    "/responses/input_tokens": Endpoint("responses", "count"),
    "/responses/compact": Endpoint("responses", "compact"),
}
_HELD_BY_PROVIDER = ("previous_response_id", "conversation", "thread")
_LIMITS_ON_ANSWER = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_OPENING_MESSAGES = 4
_FORCED_CHOICES = ("tool", "function", "custom")
# Claude Code opens its prompt with a block that changes between calls, and that the API removes.
_ATTRIBUTION = "x-anthropic-billing-header:"


@dataclass(frozen=True)
class ModelRequest:
    """The body of a call to Messages, Chat Completions or Responses."""

    format: Format
    body: Json
    preamble: list[Json]
    """The system messages and tool lists that open the list. They may change from call to call."""
    history: list[Json]
    """The messages after those."""
    purpose: Purpose = "reply"

    @property
    def model(self) -> str:
        return string(self.body.get("model"))

    @property
    def max_tokens(self) -> int | None:
        limits = map(self.body.get, _LIMITS_ON_ANSWER)
        return next((each for each in limits if type(each) is int and 0 <= each < 2**53), None)

    @cached_property
    def tools(self) -> list[Json]:
        """The declared tools. Codex sends its own as an item of the preamble."""
        lists = [self.body.get("tools") or self.body.get("functions")]
        lists += [item.get("tools") for item in self.preamble]
        return [mapping(tool) for each in lists if isinstance(each, list) for tool in each]

    @property
    def tool_names(self) -> list[str]:
        named = (mapping(tool.get("function")) or tool for tool in self.tools)
        return [string(each.get("name") or each.get("type")) for each in named]

    @property
    def may_pick_tools(self) -> bool:
        """Whether it has tools and does not force one, as a request for structured output does."""
        choice = mapping(self.body.get("tool_choice")).get("type")
        return bool(self.tools) and choice not in _FORCED_CHOICES

    @cached_property
    def system(self) -> str:
        """The system prompt as the model reads it, wherever the request carries it."""
        field = self.body.get("instructions" if self.format == "responses" else "system")
        contents = [field, *(message.get("content") for message in self.preamble)]
        texts = [
            part.text for each in contents for part in read_content(each) if type(part) is Text
        ]
        return "\n\n".join(text for text in texts if not text.startswith(_ATTRIBUTION))

    @property
    def only_reads(self) -> bool:
        """Whether it must get the context of the request before, since it adds no turn to it.

        It counts tokens, asks for the provider's own summary, or resumes an answer, which the
        provider does only for an unchanged request.
        """
        body = self.body
        resumes = body.get("fallback_credit_token") or mapping(body.get("resumption")).get("token")
        compacts = body.get("compaction") or self.history[-1].get("type") == "compaction_trigger"
        return bool(self.purpose != "reply" or resumes or compacts)

    def with_history(self, history: list[Json], *, after: bytes = b"") -> Json:
        """Returns the body with another history, less our `meta`, and the rest as it came.

        `after` is the JSON of earlier messages, with commas between them, for msgspec to copy.
        """
        listed = [*self.preamble, *([Raw(after)] if after else []), *without_meta(history)]
        return {**self.body, _list_field(self.format): listed}


def without_meta(history: list[Json]) -> list[Json]:
    return [without(each, "meta") if "meta" in each else each for each in history]


def endpoint_of(path: str) -> Endpoint | None:
    """Says which API a URL's path calls, whatever base URL comes before it."""
    path = path.rstrip("/")
    return next((found for route, found in _ENDPOINTS.items() if path.endswith(route)), None)


def read_request(format: Format, body: object, purpose: Purpose = "reply") -> ModelRequest | None:
    """Returns None unless the body carries its whole history.

    It raises `ValueError` if a message is malformed.
    """
    if not isinstance(body, dict) or any(body.get(name) for name in _HELD_BY_PROVIDER):
        return None
    messages = body.get(_list_field(format))
    if not isinstance(messages, list):
        return None
    messages = list(map(read_message, messages))
    # Anthropic's system messages are part of the history, since its prompt has a field.
    preamble = [] if format == "anthropic" else list(takewhile(_is_preamble, messages))
    history = messages[len(preamble) :]
    return ModelRequest(format, body, preamble, history, purpose) if history else None


def read_opening(endpoint: Endpoint, data: bytes) -> tuple[ModelRequest, list[Raw]] | None:
    """Works like `read_request`, but parses only the history's first few messages.

    It also returns all of the history's messages as bytes, which are quick to compare with those of
    the request before.
    """
    format, field = endpoint.format, _list_field(endpoint.format)
    fields = _split(data, dict[str, Raw])
    listed = fields.get(field, Raw(b"[]"))
    if format == "responses" and memoryview(listed)[0] == ord('"'):
        listed = Raw(b'[{"role":"user","content":%s}]' % bytes(listed))
    items, opening = _split(listed, list[Raw]), list[Json]()
    room = _OPENING_MESSAGES
    for item in items:
        opening.append(read_message(loads(bytes(item))))
        if not (room := room - (not _is_preamble(opening[-1]))):
            break
    body = {name: opening if name == field else loads(bytes(raw)) for name, raw in fields.items()}
    request = read_request(format, body, endpoint.purpose)
    return (request, items[len(request.preamble) :]) if request else None


def read_message(value: object) -> Json:
    if not isinstance(value, dict):
        raise ValueError("a message must be an object")
    return check_message(value)


def _split(data: bytes | Raw, shape: type[T]) -> T:
    """Splits an object or a list into its values, which it leaves unparsed."""
    try:
        return msgspec.json.decode(data, type=shape)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:  # It refuses a byte-order mark, and half of a surrogate pair.
        whole = loads(bytes(data))
        if isinstance(whole, dict):
            return msgspec.convert({k: Raw(dumps(v)) for k, v in whole.items()}, shape)
        return msgspec.convert([Raw(dumps(each)) for each in whole], shape)


def _list_field(format: Format) -> str:
    return "input" if format == "responses" else "messages"


def _is_preamble(message: Json) -> bool:
    is_prompt = ROLES.get(string(message.get("role"))) == "system" and "content" in message
    return is_prompt or message.get("type") == "additional_tools"
