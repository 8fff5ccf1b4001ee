"""A request to a model, split into the history and everything else."""

from dataclasses import dataclass
from itertools import takewhile

from offturn.jsonio import Json
from offturn.messages.formats.common import string
from offturn.messages.formats.reading import ROLES, read_content
from offturn.messages.formats.validity import check_message
from offturn.messages.parts import Format, Text

_ROUTES: dict[str, Format] = {
    "/v1/messages": "anthropic",
    "/chat/completions": "openai",
    "/responses": "responses",
}
# With these the provider holds the history, or goes on with an answer to one exact request.
_HELD_BY_PROVIDER = ("previous_response_id", "conversation", "thread", "fallback_credit_token")
# Claude Code opens its prompt with a block that changes between calls, and that the API removes.
_ATTRIBUTION = "x-anthropic-billing-header:"


@dataclass(frozen=True)
class ModelRequest:
    """The body of a call to Messages, Chat Completions or Responses."""

    format: Format
    body: Json
    preamble: list[Json]
    """The system messages that open the list. They may change from call to call."""
    history: list[Json]
    """The messages after those."""

    @property
    def model(self) -> str:
        return string(self.body.get("model"))

    @property
    def tools(self) -> list[Json]:
        return self.body.get("tools") or self.body.get("functions") or []

    @property
    def system(self) -> str:
        """The system prompt as the model reads it, wherever the request carries it."""
        field = self.body.get("instructions" if self.format == "responses" else "system")
        contents = [field, *(message["content"] for message in self.preamble)]
        texts = [
            part.text for each in contents for part in read_content(each) if type(part) is Text
        ]
        return "\n\n".join(text for text in texts if not text.startswith(_ATTRIBUTION))

    @property
    def asks_for_compaction(self) -> bool:
        """Whether the answer will be the provider's own summary, and not a reply."""
        return bool(self.body.get("compaction"))

    def with_history(self, history: list[Json]) -> Json:
        """Returns the body with another history, and every other field as it came."""
        return {**self.body, _list_field(self.format): [*self.preamble, *history]}


def format_of_route(path: str) -> Format | None:
    """Says which API a URL's path calls, whatever base URL comes before it."""
    path = path.rstrip("/")
    return next((format for route, format in _ROUTES.items() if path.endswith(route)), None)


def read_request(format: Format, body: object) -> ModelRequest | None:
    """Returns None unless the body carries its whole history in a shape that we know."""
    if not isinstance(body, dict) or any(body.get(name) for name in _HELD_BY_PROVIDER):
        return None
    messages = body.get(_list_field(format))
    if isinstance(messages, str) and format == "responses":
        messages = [{"role": "user", "content": messages}]
    if not isinstance(messages, list) or not all(map(_is_message, messages)):
        return None
    # Anthropic's system messages are part of the history, since its prompt has a field.
    preamble = [] if format == "anthropic" else list(takewhile(_is_system, messages))
    history = messages[len(preamble) :]
    return ModelRequest(format, body, preamble, history) if history else None


def _list_field(format: Format) -> str:
    return "input" if format == "responses" else "messages"


def _is_system(message: Json) -> bool:
    return ROLES.get(message.get("role", "")) == "system" and "content" in message


def _is_message(value: object) -> bool:
    try:
        return isinstance(value, dict) and bool(check_message(value))
    except ValueError:
        return False
