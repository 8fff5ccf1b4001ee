"""A large turn is shrunk as it is stored, and only a huge one waits for the fit job."""

import pytest

from tests.support.messages import assistant, user


@pytest.mark.parametrize(("size", "waits"), [(900_000, False), (1_100_000, True)])
def test_only_more_than_a_megabyte_of_new_text_waits_for_the_job(manual, size, waits):
    service = manual(defaults={"retrieval": True, "context_window": 1_000_000})
    call = {"id": "c1", "type": "function", "function": {"name": "run", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "c1", "content": "It is slow. " * 8 + "\n"}
    result["content"] *= size // len(result["content"])
    history = [user("Why?"), assistant(None, tool_calls=[call]), result]
    token = service.wire.begin("s", "sync", messages=history, want_context=True)
    service.take_in()
    assert service.run_job("quick") == waits
    assert len(service.wire.reply(token)["context"]["messages"][-1]["content"]) < 1000
