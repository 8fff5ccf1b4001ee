"""Only an error about the whole input's length makes a session's contexts smaller."""

import json

import pytest

from offturn.messages.formats.http.refusals import Refusal, read_refusal

TOO_LONG = [
    "prompt is too long: 213000 tokens > 200000 maximum",
    "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens.",
    "Your input exceeds the context window of this model.",
    "the request exceeds the available context size, try increasing it",
    "Input is too long for requested model.",
    "The input token count (1100000) exceeds the maximum number of tokens allowed (1048576).",
    "Invalid request: Your request exceeded model token limit: 5000 (requested: 6100)",
    "Range of input length should be [1, 30720]",
    "Prompt exceeds max length",
    "tokens in request more than max tokens allowed",
    "prompt too long; exceeded max context length by 1100 tokens",
    "prompt token count of 6100 exceeds the limit of 5000",
    "capability_rejected: prompt_too_long",
    "Please reduce the length of the messages or completion.",
]
UNRELATED = [
    "Invalid 'tools[0].function.description': string too long. Expected maximum length 1024.",
    "image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes",
    "The number of tools exceeds the limit of 128.",
    "max_tokens: 200000 > 64000, which is the maximum allowed number of output tokens",
    "Request too large for model on tokens per minute (TPM): Limit 6000, Requested 9000",
    "Extra inputs are not permitted [input_value='why is my prompt too long?', input_type=str]",
    "[{'msg': 'Field required', 'input': {'content': 'prompt is too long'}}]",
]


@pytest.mark.parametrize("message", TOO_LONG + UNRELATED)
def test_each_wording_is_read_as_json_and_as_plain_text(message):
    expected = Refusal.TOO_LONG if message in TOO_LONG else Refusal.OTHER
    assert read_refusal(json.dumps({"error": {"message": message}})) is expected
    assert read_refusal(message) is expected


def test_what_an_error_quotes_of_the_request_is_not_the_providers_wording():
    quoted = {"content": "It says: prompt is too long", "cache_control": {"type": "ephemeral"}}
    error = {"detail": [{"loc": ["body", "seed"], "msg": "Not an integer", "input": quoted}]}
    assert read_refusal(json.dumps(error)) is Refusal.OTHER
