"""Any server that speaks OpenAI's chat completions: OpenAI, llama.cpp, vLLM, Ollama."""

import json
import re

import httpx2
from pydantic import BaseModel, Field

from offturn.jsonio import Json
from offturn.prompt import Prompt
from offturn.tasks.providers import http
from offturn.tasks.providers.base import Completion, accept, sendable, token_limit
from offturn.titles.settings import Thinking

# No one request suits every server: OpenAI's newer models refuse `max_tokens`, which is the only
# limit that Ollama reads, and each has its own switch for thinking. A field that a server refuses
# by name is left out from then on.
_NEGOTIABLE = ("chat_template_kwargs", "reasoning_effort", "max_tokens", "response_format")
_INLINE_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>\s*|\Z)", re.DOTALL)


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Answer(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class OpenAICompatibleModel:
    provider = "openai"

    def __init__(self, *, base_url: str, api_key: str | None = None) -> None:
        base = httpx2.URL(base_url.strip())
        self._url = base.copy_with(path=(base.path.rstrip("/") or "/v1") + "/chat/completions")
        headers = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}
        self._client = httpx2.Client(headers=headers, limits=http.LIMITS)
        self._refused_fields: dict[str, frozenset[str]] = {}

    def complete(
        self, prompt: Prompt, *, model: str, thinking: Thinking, timeout: float
    ) -> Completion:
        deadline = http.Deadline(timeout)
        refused = self._refused_fields.get(model, frozenset())
        while True:
            request = _request(prompt, model, thinking, without=refused)
            response, body = self._post(request, deadline)
            if response.is_success:
                break
            named = {field for field in _NEGOTIABLE if field in request and field.encode() in body}
            if response.status_code not in (400, 422) or not named:
                raise http.status_error(response.status_code, response.headers, _error_code(body))
            refused |= named
        if refused:
            self._refused_fields[model] = refused
        return _completion(http.parse(_Answer, body))

    def _post(self, request: Json, deadline: http.Deadline) -> tuple[httpx2.Response, bytes]:
        try:
            timeout = deadline.timeout()
            with self._client.stream("POST", self._url, json=request, timeout=timeout) as response:
                return response, deadline.read(response.iter_bytes())
        except httpx2.HTTPError as error:
            raise http.connection_error(error) from None


def _request(prompt: Prompt, model: str, thinking: Thinking, *, without: frozenset[str]) -> Json:
    said = (("system", prompt.system), ("user", prompt.user))
    limit = "max_completion_tokens" if "max_tokens" in without else "max_tokens"
    request: Json = {
        "model": model,
        "messages": [{"role": role, "content": sendable(text)} for role, text in said if text],
        limit: token_limit(prompt, thinking),
    }
    if thinking == "disabled":
        request["reasoning_effort"] = "none"
        request["chat_template_kwargs"] = {"enable_thinking": False}
    if prompt.schema:
        schema = {"name": "answer", "strict": True, "schema": prompt.schema}
        request["response_format"] = {"type": "json_schema", "json_schema": schema}
    return {field: value for field, value in request.items() if field not in without}


def _completion(answer: _Answer) -> Completion:
    choice, usage = answer.choices[0], answer.usage or _Usage()
    text = _INLINE_THINKING.sub("", choice.message.content or "")
    return accept(
        Completion(text, usage.prompt_tokens or 0, usage.completion_tokens or 0),
        finished=choice.finish_reason == "stop",
        refused=bool(choice.message.refusal) or choice.finish_reason == "content_filter",
    )


def _error_code(body: bytes) -> object:
    try:
        return json.loads(body)["error"]["code"]
    except (ValueError, LookupError, TypeError):
        return None
