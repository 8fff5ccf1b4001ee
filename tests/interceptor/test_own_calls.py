"""The service's own model calls may come through its proxy, as when both read one base URL."""

import pytest

from offturn.prompt import Prompt
from offturn.tasks.providers.anthropic import AnthropicModel
from offturn.tasks.providers.openai import OpenAICompatibleModel


@pytest.mark.parametrize("provider", [AnthropicModel, OpenAICompatibleModel])
def test_a_title_call_starts_no_session_that_would_need_a_title_too(rig, provider):
    model = provider(base_url=rig.url, api_key="dummy")
    prompt = Prompt(system="Label it.", user="Plan a weekend in Oslo", max_tokens=64)
    assert model.complete(prompt, model="small", thinking="default", timeout=60).text
    assert rig.client.sessions().sessions == []
