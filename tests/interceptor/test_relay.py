"""An answer reaches the caller as it comes and as it was sent, and only a whole one is recorded."""

import gzip
import socket

import httpx2
import pytest

from tests.support.provider import Reply
from tests.support.proxied import OPENER, SESSION, Chat
from tests.support.waiting import eventually


def raw_answer(rig, chat, **fields):
    response = rig.http.send(chat.request(**fields), stream=True)
    return response, b"".join(response.iter_raw())


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("compressed", [False, True])
def test_the_answer_passes_byte_for_byte_and_is_recorded(rig, format, stream, compressed):
    rig.provider.script = [Reply("Grüß\u2028Gott", gzip=compressed, headers={"Request-Id": "r1"})]
    chat = Chat(rig, format, headers={"Accept-Encoding": "br, gzip, zstd", "Anthropic-Beta": "b"})
    response, raw = raw_answer(rig, chat.ask("Hi"), stream=stream)
    assert raw == rig.last.sent
    assert not compressed or gzip.decompress(raw)
    assert response.headers["request-id"] == "r1"
    assert len(response.headers.get_list("date")) == 1
    assert rig.last.headers["accept-encoding"] == "gzip"
    assert rig.last.headers["anthropic-beta"] == "b"
    assert rig.said(response.headers[SESSION]) == ["Hi", "Grüß\u2028Gott"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_caller_that_hangs_up_cancels_the_call_and_may_ask_again(rig, stream):
    chat = Chat(rig)
    chat.say(OPENER)
    rig.provider.flowing.clear()
    request = chat.ask("Write a novel").request(stream=stream)
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    with socket.create_connection((request.url.host, request.url.port)) as caller:
        caller.sendall(f"POST /v1/messages HTTP/1.1\r\n{head}\r\n".encode() + request.content)
        eventually(lambda: len(rig.provider.received) == 2)
    eventually(lambda: rig.last.hung_up)
    rig.provider.flowing.set()
    chat.call()
    assert len(set(chat.sessions)) == 1
    assert rig.said(chat.session) == chat.texts


@pytest.mark.parametrize("status", [400, 401, 429, 529])
def test_an_error_passes_unchanged_and_is_not_tried_again(rig, format, status):
    chat = Chat(rig, format)
    chat.say("Hi")
    rig.provider.script = [Reply("No.", status=status, gzip=True, headers={"Retry-After": "7"})]
    response, raw = raw_answer(rig, chat.ask("More"))
    assert (response.status_code, raw) == (status, rig.last.sent)
    assert response.headers["retry-after"] == "7"
    assert len(rig.provider.received) == 2


@pytest.mark.parametrize(
    "reply",
    [
        Reply("Overloaded", fails_midway=True),
        Reply("Deleting.", calls=[("delete", {"path": "/tmp/cache"})], cut_off=True),
    ],
)
def test_half_a_reply_is_relayed_and_not_recorded(rig, format, reply):
    rig.provider.script = [reply]
    response, raw = raw_answer(rig, Chat(rig, format).ask("Hi"), stream=True)
    assert raw == rig.last.sent
    assert rig.said(response.headers[SESSION]) == ["Hi"]


def test_a_stream_that_breaks_off_breaks_off_for_the_caller_too(rig, format):
    rig.provider.script = [Reply("Half of this", breaks_midway=True)]
    response = rig.http.send(Chat(rig, format).ask("Hi").request(stream=True), stream=True)
    with pytest.raises(httpx2.RemoteProtocolError):
        response.read()
    assert rig.said(response.headers[SESSION]) == ["Hi"]


def test_the_reply_to_a_prefill_is_left_for_the_caller_to_join(rig):
    chat = Chat(rig).ask("Some JSON about trains, please")
    chat.history.append({"role": "assistant", "content": "{"})
    rest = chat.call()
    assert rig.last.history == chat.history[:2]
    chat.history[1:] = [{"role": "assistant", "content": "{" + rest}]
    chat.say("More")
    assert len(set(chat.sessions)) == 1


def test_a_stream_is_not_buffered(rig, format):
    rig.provider.flowing.clear()
    request = Chat(rig, format).ask("Hi").request(stream=True)
    chunks = rig.http.send(request, stream=True).iter_raw()
    first = next(chunks)
    assert first == rig.last.sent
    rig.provider.flowing.set()
    assert first + b"".join(chunks) == rig.last.sent


def test_the_bill_follows_the_providers_usage_and_claims_no_saving_that_was_not_made(rig, format):
    chat = Chat(rig, format, headers={SESSION: "billed-" + format})
    chat.ramble(3)
    rig.provider.script = [Reply("Overloaded", status=529)]
    chat.ask("A failed call is not billed.").post()
    costs = rig.client.costs(chat.session)
    assert costs.input_tokens == sum(len(each.raw) // 4 for each in rig.provider.received[:3])
    assert (costs.calls, costs.output_tokens, costs.tokens_saved) == (3, 21, 0)


def test_uploads_that_stall_hold_up_nobody_else(proxied):
    rig = proxied(context_window=2000)
    url = httpx2.URL(rig.url)
    for _ in range(20):
        stalled = rig.enter_context(socket.create_connection((url.host, url.port)))
        head = f"POST /v1/messages HTTP/1.1\r\nHost: {url.host}\r\nContent-Length: 900000\r\n\r\n"
        stalled.sendall(head.encode() + b"{")
    chat = Chat(rig, "openai")
    for number in range(40):
        chat.ask(f"Question {number}. " * 200).history.append(
            {"role": "assistant", "content": "Yes."}
        )
    chat.say("And now?")
    assert len(rig.last.raw) < 20_000


def test_a_stream_without_usage_counts_as_a_call_with_no_price(rig):
    chat = Chat(rig, "openai", headers={SESSION: "unmetered"}, model="gpt-4o")
    chat.ask(OPENER).post(stream=True)
    costs = rig.client.costs("unmetered")
    assert (costs.calls, costs.unpriced_calls, costs.input_tokens > 0) == (1, 1, True)
