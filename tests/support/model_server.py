"""The earlier names of the stand-in provider."""

from tests.support.provider import Provider as ModelServer
from tests.support.provider import Reply as Answer
from tests.support.provider import default_answer, in_turn, prompt_of, titled, wants_title

__all__ = [
    "Answer",
    "ModelServer",
    "default_answer",
    "in_turn",
    "prompt_of",
    "titled",
    "wants_title",
]
