"""What is known of a model by its name and by the request."""

import subprocess
import sys
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price

from offturn.models import ModelFacts, facts_of

NOON = datetime(2026, 12, 15, 12, tzinfo=UTC)


def facts(model, **request):
    return facts_of(model, at=NOON.timestamp(), **request)


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("claude-sonnet-4-5-20250929", 200_000),
        ("claude-sonnet-4-20250514", 200_000),
        ("claude-3-5-haiku-latest", 200_000),
        ("us.anthropic.claude-opus-4-6-v1", 1_000_000),
        ("claude-haiku-5-5", 1_000_000),
        ("claude-mythos-preview", 1_000_000),
        ("openai/gpt-4o-mini", 128_000),
        ("gpt-4", 8192),
        ("gpt-4.1-nano", 1_000_000),
        ("gpt-5", 272_000),
        ("gpt-5.2-2025-12-11", 272_000),
        ("gpt-5.4-mini", 272_000),
        ("gpt-5-chat-latest", 128_000),
        (" GPT-5.6-sol", 922_000),
        ("gpt-5.6-cyber", 272_000),
        ("o3-mini", 200_000),
        ("deepseek-v4-pro", 1_000_000),
        ("models/gemini-pro-latest", 1_000_000),
        ("gemini-3.8-live", 131_072),
        ("kimi-k3", 1_048_576),
        ("glm-5.3", 1_000_000),
        ("qwen3.8-max", 1_000_000),
        ("grok-4.7", 500_000),
    ],
)
def test_the_window_is_the_most_input(model, window):
    assert facts(model).context_window == window


def test_only_some_families_count_the_answer_against_the_window():
    assert all(facts(each).window_includes_answer for each in ("gpt-4o", "deepseek-v4-pro"))
    assert not any(facts(each).window_includes_answer for each in ("gpt-5", "claude-opus-5-5"))


@pytest.mark.parametrize("model", ["my-own-model", "qwen3:8b", "", None, "a/" * 100])
def test_an_unknown_model_has_no_window_no_prices_and_a_cache_that_never_expires(model):
    assert facts(model) == ModelFacts()
    assert facts(model).prices_at(1000) is None


@pytest.mark.parametrize(
    ("model", "asked", "read", "write", "seconds"),
    [
        ("claude-sonnet-4-5", None, 0.1, 1.25, 300),
        ("claude-opus-5-5", 3600, 0.05, 2, 3600),
        ("anthropic/claude-sonnet-5.5", 300, 0.05, 1.25, 300),
        ("claude-sonnet-5-5[1m]", None, 0.05, 1.25, 300),
        ("claude-fable-5-1", None, 0.025, 1.25, 300),
        ("gpt-4o", None, 0.5, 1, 86_400),
        ("gpt-5.2", 86_400, 0.1, 1, 86_400),
        ("gpt-6.2-sol", None, 0.05, 1.25, 1800),
        ("gpt-6.2-sol", 43_200, 0.05, 2.5, 43_200),
        ("deepseek-v4-flash", None, 0.02, 1, None),
        ("gemini-3.5-flash", None, 0.1, 1, None),
    ],
)
def test_the_cache_follows_the_model_and_the_request(model, asked, read, write, seconds):
    found = facts(model, cache_seconds=asked)
    assert found.cache_read_multiplier == read
    assert found.cache_write_multiplier == write
    assert found.cache_seconds == seconds


@pytest.mark.parametrize("model", ["claude-haiku-5-5", "gpt-6.2-sol", "gemini-3.1-pro-preview"])
@pytest.mark.parametrize("size", [1000, 100_000, 100_001, 272_001])
def test_a_whole_request_has_the_price_of_its_step(model, size):
    input_price, output_price = facts(model).prices_at(size)
    usage = Usage(input_tokens=size, output_tokens=500)
    listed = calc_price(usage, model, genai_request_timestamp=NOON).total_price
    assert (size * input_price + 500 * output_price) / 1e6 == pytest.approx(float(listed))


def test_a_price_is_that_of_the_time_of_the_call():
    before_the_cut = datetime(2025, 5, 1, tzinfo=UTC).timestamp()
    assert facts_of("o3", at=before_the_cut).input_price == 10
    assert facts("o3").input_price == 2


def test_settings_override_only_what_they_name():
    haiku = facts("claude-haiku-5-5")
    assert haiku.overridden(context_window=None, input_price=None) == haiku
    assert haiku.overridden(context_window=128_000).steps == haiku.steps
    assert haiku.overridden(input_price=7).prices_at(500_000) == (7, 0.5)
    assert haiku.overridden(output_price=9).prices_at(500_000) == (0.5, 9)


def test_importing_the_module_does_not_need_the_library():
    code = "import sys, offturn.models; sys.exit('genai_prices' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
