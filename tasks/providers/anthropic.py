"""Anthropic's Messages API, through its SDK."""

from typing import Any

import httpx2
from pydantic import BaseModel

from offturn import tracing
from offturn.prompt import OWN_CALL_HEADER, Prompt
from offturn.tasks.providers import http
from offturn.tasks.providers.base import Completion, Ending, accept, sendable, token_limit
from offturn.titles.settings import Thinking

_PLAIN_HEADERS = ("accept", "content-type", "user-agent", "anthropic-version")
_ENDINGS: dict[str | None, Ending] = {
    "end_turn": Ending.FINISHED,
    "refusal": Ending.REFUSED,
    "schema_enforcement_failed": Ending.FAILED,
}


class _Block(BaseModel):
    type: str
    text: str = ""


class _Usage(BaseModel):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None


class _Message(BaseModel):
    """The SDK builds its own models unchecked, so a proxy's error page would pass for one."""

    content: list[_Block]
    stop_reason: str | None
    usage: _Usage = _Usage()


class AnthropicModel:
    provider = "anthropic"

    def __init__(self, *, api_key: str, base_url: str | None = None) -> None:
        import anthropic  # Only a worker that has a key pays for the SDK's memory.

        client = anthropic.Anthropic(
            api_key=api_key.strip(),
            base_url=base_url,
            max_retries=0,
            open_telemetry=False,  # Its spans would double ours, and a variable adds text to them.
            http_client=httpx2.Client(limits=http.LIMITS),
        )
        # The SDK adds headers from ANTHROPIC_CUSTOM_HEADERS, where other tools keep credentials.
        added = (name for name in client.default_headers if name.lower() not in _PLAIN_HEADERS)
        self._headers = {
            **dict.fromkeys(map(str.lower, added), anthropic.omit),
            **{name.lower(): value for name, value in client.auth_headers.items()},
            OWN_CALL_HEADER: "1",
        }
        # The SDK loads this part on first use, which would hold up the first titles.
        self._create = client.messages.with_streaming_response.create
        self._always_think: set[str] = set()

    def complete(
        self, prompt: Prompt, *, model: str, thinking: Thinking, timeout: float
    ) -> Completion:
        import anthropic

        deadline = http.Deadline(timeout)
        if thinking == "disabled" and model in self._always_think:
            thinking = "default"
        try:
            request = _request(prompt, model, thinking)
            request["extra_headers"] = self._headers | tracing.headers()
            with self._create(**request, timeout=deadline.timeout()) as answer:
                message = http.parse(_Message, deadline.read(answer.iter_bytes()))
        except anthropic.APIStatusError as error:
            said, status = error.api_message or "", error.status_code
            if thinking == "disabled" and status == 400 and "thinking" in said:
                # Some models cannot be told not to think.
                answered = self.complete(prompt, model=model, thinking="default", timeout=timeout)
                self._always_think.add(model)
                return answered
            cause, headers = error.error_code or error.type, error.response.headers
            raise http.status_error(status, headers, error_code=cause, said=said) from None
        except anthropic.APIConnectionError as error:
            raise http.connection_error(error.__cause__) from None
        except httpx2.HTTPError as error:
            raise http.connection_error(error) from None
        usage = message.usage
        read = usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens
        text = "".join(block.text for block in message.content if block.type == "text")
        return accept(
            Completion(text, sum(filter(None, read)), usage.output_tokens or 0),
            _ENDINGS.get(message.stop_reason, Ending.CUT_OFF),
        )


def _request(prompt: Prompt, model: str, thinking: Thinking) -> dict[str, Any]:
    request: dict[str, Any] = {
        "model": model,
        "max_tokens": token_limit(prompt, thinks=thinking != "disabled"),
        "messages": [{"role": "user", "content": sendable(prompt.user)}],
    }
    if prompt.system:
        request["system"] = sendable(prompt.system)
    if thinking != "default":
        request["thinking"] = {"type": thinking}
    if prompt.schema:
        request["output_config"] = {"format": {"type": "json_schema", "schema": prompt.schema}}
    return request
