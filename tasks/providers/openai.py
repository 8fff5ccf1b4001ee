"""Any server that speaks OpenAI's chat completions, such as Azure, OpenRouter or llama.cpp.

No one request suits them all. OpenAI's newer models refuse `max_tokens`, which is the only limit
that Ollama reads, each server has its own switch for thinking, and some models think whatever
they are told. So the first call to a model learns its dialect from the answers.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import httpx2
from pydantic import BaseModel, Field, ValidationError

from offturn import tracing
from offturn.jsonio import Json
from offturn.prompt import OWN_CALL_HEADER, Prompt
from offturn.tasks.providers import http
from offturn.tasks.providers.base import Completion, Ending, accept, sendable, token_limit
from offturn.titles.settings import Thinking

_INLINE_THINKING = re.compile(
    r"\A\s*(?:<think>|\[THINK]).*?(?:</think>|\[/THINK]|\Z)\s*", re.DOTALL
)
_ENDINGS: dict[str | None, Ending] = {
    "stop": Ending.FINISHED,
    "content_filter": Ending.REFUSED,
    "error": Ending.FAILED,
    "insufficient_system_resource": Ending.FAILED,
}


class _Chunk(BaseModel):
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Chunk] | None = None
    refusal: str | None = None
    reasoning: object = None
    reasoning_content: object = None

    @property
    def text(self) -> str:
        content = self.content or ""
        return content if isinstance(content, str) else "".join(chunk.text for chunk in content)


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _OutputDetails(BaseModel):
    reasoning_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    completion_tokens_details: _OutputDetails | None = None


class _Answer(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None

    @property
    def ran_out_while_thinking(self) -> bool:
        message, details = (
            self.choices[0].message,
            (self.usage or _Usage()).completion_tokens_details,
        )
        thought = (
            message.reasoning
            or message.reasoning_content
            or (details and details.reasoning_tokens)
            or _INLINE_THINKING.match(message.text)
        )
        return self.choices[0].finish_reason == "length" and bool(thought or not message.text)


class _Error(BaseModel):
    code: int | str | None = None
    type: str | None = None
    message: str | None = None


class _Failure(BaseModel):
    error: _Error


@dataclass(frozen=True)
class _Dialect:
    """What one model takes."""

    left_out: frozenset[str] = frozenset()
    efforts: tuple[str, ...] = ("none", "low")
    """The values of `reasoning_effort` that it has not refused yet, least thinking first."""
    always_thinks: bool = False

    def after_refusal(self, request: Json, body: bytes) -> "_Dialect":
        """Returns the dialect without what a 400 objects to, or unchanged if that is unclear."""
        optional = ("chat_template_kwargs", "max_tokens", "response_format")
        named = {field for field in optional if field in request and field.encode() in body}
        # OpenRouter says only "Reasoning is mandatory", and names no field.
        too_little = "reasoning_effort" in request and b"reasoning" in body.lower()
        efforts = self.efforts[1:] if too_little else self.efforts
        # A model that refuses every effort has no such switch, and may not think at all.
        always_thinks = bool(efforts) if too_little else self.always_thinks
        return _Dialect(self.left_out | named, efforts, always_thinks)


class OpenAICompatibleModel:
    provider = "openai"

    def __init__(self, *, base_url: str, api_key: str | None = None) -> None:
        base, key = httpx2.URL(base_url.strip()), (api_key or "").strip()
        on_azure = base.host.endswith(".azure.com") or "api-version" in base.params
        path = base.path.rstrip("/").removesuffix("/chat/completions")
        path = path or ("/openai/v1" if on_azure else "/v1")
        self._url = base.copy_with(path=f"{path}/chat/completions")
        headers = {OWN_CALL_HEADER: "1"}
        if key:
            headers |= {"api-key": key} if on_azure else {"Authorization": f"Bearer {key}"}
        self._client = httpx2.Client(headers=headers, limits=http.LIMITS)
        self._dialects: dict[str, _Dialect] = {}

    def complete(
        self, prompt: Prompt, *, model: str, thinking: Thinking, timeout: float
    ) -> Completion:
        deadline, dialect = http.Deadline(timeout), self._dialects.get(model, _Dialect())
        read = wrote = 0
        while True:
            answer, dialect = self._ask(prompt, model, thinking, dialect, deadline)
            usage = answer.usage or _Usage()
            read, wrote = read + (usage.prompt_tokens or 0), wrote + (usage.completion_tokens or 0)
            if thinking != "disabled" or dialect.always_thinks or not answer.ran_out_while_thinking:
                break
            dialect = replace(dialect, always_thinks=True)
        self._dialects[model] = dialect
        choice = answer.choices[0]
        ending = _ENDINGS.get(choice.finish_reason, Ending.CUT_OFF)
        completion = Completion(_INLINE_THINKING.sub("", choice.message.text), read, wrote)
        return accept(completion, Ending.REFUSED if choice.message.refusal else ending)

    def _ask(
        self,
        prompt: Prompt,
        model: str,
        thinking: Thinking,
        dialect: _Dialect,
        deadline: http.Deadline,
    ) -> tuple[_Answer, _Dialect]:
        """Sends the prompt until the server takes it, and returns the dialect that it took."""
        while True:
            request = _request(prompt, model, thinking, dialect)
            response, body = self._post(request, deadline)
            status, error = response.status_code, _error(body)
            if response.is_success:
                if not isinstance(error.code, int):
                    return http.parse(_Answer, body), dialect
                status = error.code  # OpenRouter sends its 200 before the model has answered.
            # llama-cpp-python's server reports a field that it does not take as its own fault.
            is_refusal = status in (400, 422) or (status == 500 and b"validation error" in body)
            if not is_refusal or dialect.after_refusal(request, body) == dialect:
                cause, said = error.code if isinstance(error.code, str) else "", error.message or ""
                raise http.status_error(
                    status, response.headers, error_code=cause or error.type, said=said
                )
            dialect = dialect.after_refusal(request, body)

    def _post(self, request: Json, deadline: http.Deadline) -> tuple[httpx2.Response, bytes]:
        try:
            timeout = deadline.timeout()
            with self._client.stream(
                "POST", self._url, json=request, headers=tracing.headers(), timeout=timeout
            ) as response:
                return response, deadline.read(response.iter_bytes())
        except httpx2.HTTPError as error:
            raise http.connection_error(error) from None


def _request(prompt: Prompt, model: str, thinking: Thinking, dialect: _Dialect) -> Json:
    said = (("system", prompt.system), ("user", prompt.user))
    limit = "max_completion_tokens" if "max_tokens" in dialect.left_out else "max_tokens"
    request: Json = {
        "model": model,
        "messages": [{"role": role, "content": sendable(text)} for role, text in said if text],
        limit: token_limit(prompt, thinks=thinking != "disabled" or dialect.always_thinks),
    }
    if thinking == "disabled":
        request["chat_template_kwargs"] = {"enable_thinking": False}
        if dialect.efforts:
            request["reasoning_effort"] = dialect.efforts[0]
    if prompt.schema:
        schema = {"name": "answer", "strict": True, "schema": prompt.schema}
        request["response_format"] = {"type": "json_schema", "json_schema": schema}
    return {field: value for field, value in request.items() if field not in dialect.left_out}


def _error(body: bytes) -> _Error:
    with suppress(ValidationError):
        return _Failure.model_validate_json(body).error
    return _Error()
