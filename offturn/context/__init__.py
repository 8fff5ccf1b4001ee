"""The rules for contexts: pure functions, with no server and no model."""

from offturn.context._digest import DigestSummariser
from offturn.context._echo import echo
from offturn.context._llm import LlmSummariser
from offturn.context._policy import Plan, Policy
from offturn.context._size import count_messages
from offturn.context._summary import (
    ConcatSummariser,
    Provenance,
    Source,
    Summariser,
    Summary,
    SummaryRejected,
)
from offturn.context._trim import keep_first_and_last, keep_last, keep_within
from offturn.context.tokens import count_tokens, estimate_tokens
from offturn.prompt import Prompt

__all__ = [
    "ConcatSummariser",
    "DigestSummariser",
    "LlmSummariser",
    "Plan",
    "Policy",
    "Prompt",
    "Provenance",
    "Source",
    "Summariser",
    "Summary",
    "SummaryRejected",
    "count_messages",
    "count_tokens",
    "echo",
    "estimate_tokens",
    "keep_first_and_last",
    "keep_last",
    "keep_within",
]
