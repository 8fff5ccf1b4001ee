"""What every provider offers, and how it fails."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from offturn.errors import OffturnError
from offturn.prompt import Prompt
from offturn.titles.settings import Thinking

_THINKING_TOKENS = 8192


@dataclass(frozen=True)
class Completion:
    text: str
    input_tokens: int
    output_tokens: int


class Model(Protocol):
    provider: str

    def complete(
        self, prompt: Prompt, *, model: str, thinking: Thinking, timeout: float
    ) -> Completion:
        """Gives a finished answer that is not blank, or raises ModelError. It never retries."""


class ModelError(OffturnError):
    """A call gave no usable answer. The message holds no prompt text and no key."""

    code = "model_error"

    def __init__(
        self,
        message: str,
        *,
        code: str,
        passing: bool = False,
        outage: bool = False,
        retry_after: float | None = None,
        input_tokens: int = 0,
        output_tokens: int = 0,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.passing = passing
        """The same call may succeed later."""
        self.outage = outage
        """Other calls would fail too, so every worker should back off."""
        self.retry_after = retry_after
        self.input_tokens = input_tokens
        """What a rejected answer cost, with `output_tokens`."""
        self.output_tokens = output_tokens


def token_limit(prompt: Prompt, *, thinks: bool) -> int:
    """Gives thinking room of its own, or it would use up a title's before the title begins."""
    return prompt.max_tokens + (_THINKING_TOKENS if thinks else 0)


def sendable(text: str) -> str:
    """UTF-8 cannot carry a lone surrogate, and servers written in C end a string at NUL."""
    return text.encode(errors="replace").decode().replace("\0", " ")


class Ending(Enum):
    """Why a model stopped writing."""

    FINISHED = auto()
    REFUSED = auto()
    CUT_OFF = auto()
    FAILED = auto()
    """The provider broke down after it had begun to answer, so another try may succeed."""


def accept(completion: Completion, ending: Ending) -> Completion:
    """Returns the completion if it is whole and says something, or raises why it is of no use."""
    if ending is Ending.FINISHED and completion.text.strip():
        return completion
    code, message = {
        Ending.FINISHED: ("empty", "The model's answer was empty."),
        Ending.REFUSED: ("refused", "The model declined to answer."),
        Ending.CUT_OFF: ("cut_off", "The model stopped before it finished its answer."),
        Ending.FAILED: ("bad_response", "The provider failed while the model was answering."),
    }[ending]
    raise ModelError(
        message,
        code=code,
        passing=ending is Ending.FAILED,
        input_tokens=completion.input_tokens,
        output_tokens=completion.output_tokens,
    )
