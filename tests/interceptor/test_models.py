"""What is known of models and their providers' errors."""

import pytest

from offturn.interceptor.windows import window_of
from offturn.messages.formats.http.refusals import Refusal, read_refusal


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("claude-sonnet-4-5-20250929", 200_000),
        ("claude-sonnet-4-20250514", 200_000),
        ("claude-3-5-haiku-latest", 200_000),
        ("us.anthropic.claude-opus-4-6-v1", 1_000_000),
        ("claude-haiku-5-5", 1_000_000),
        ("openai/gpt-4o-mini", 128_000),
        ("gpt-4.1-nano", 1_000_000),
        ("gpt-5", 272_000),
        ("gpt-5.2-2025-12-11", 272_000),
        ("gpt-5.4-mini", 272_000),
        ("gpt-5-chat-latest", 128_000),
        ("GPT-5.6-sol", 922_000),
        ("o3-mini", 200_000),
        ("my-own-model", None),
    ],
)
def test_windows(model, window):
    assert window_of(model) == window


def test_the_long_context_beta_widens_the_models_that_have_it():
    assert window_of("claude-sonnet-4-5", "a,context-1m-2025-08-07") == 1_000_000
    assert window_of("claude-haiku-4-5", "context-1m-2025-08-07") == 200_000


@pytest.mark.parametrize(
    "error",
    [
        "prompt is too long: 208310 tokens > 200000 maximum",
        "input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000",
        '{"code": "context_length_exceeded"}',
        "This endpoint's maximum context length is 131072 tokens.",
        "the request exceeds the available context size, try increasing it",
        "The input token count (1200000) exceeds the maximum number of tokens allowed",
    ],
)
def test_too_long_in_each_providers_words(error):
    assert read_refusal(error) is Refusal.TOO_LONG


def test_other_limits_are_not_the_window():
    for error in ("max_tokens: 99999 > 64000, which is the maximum", "name: string too long"):
        assert read_refusal(error) is Refusal.OTHER
