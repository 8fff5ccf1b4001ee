"""The rules for contexts: pure functions, with no server and no model."""

from offturn.context.compaction.digest.digest import DigestSummariser
from offturn.context.compaction.llm import LlmSummariser
from offturn.context.compaction.summariser import (
    ConcatSummariser,
    Provenance,
    Source,
    Summariser,
    Summary,
    SummaryRejected,
)
from offturn.context.library import Plan, Policy, keep_first_and_last, keep_last, keep_within
from offturn.context.steps.echo import echo
from offturn.context.tokens.sizes import count_messages
from offturn.context.tokens.text import count_tokens, estimate_tokens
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
