"""An outage costs savings, and never a reply."""

import gc
import json
import signal
import threading

import httpx2
import pytest
from redis import Redis

from offturn.discovery import announce
from offturn.interceptor import Transport
from offturn.interceptor.history import RequestHistory
from tests.support.provider import Reply, as_the_model_reads
from tests.support.proxied import OPENER, SESSION, Chat, Proxied
from tests.support.servers import RedisServer
from tests.support.service import Running, new_prefix
from tests.support.waiting import eventually


@pytest.fixture
def redis(stack, redis_server):
    """A Redis of the test's own, which it may freeze."""
    server = stack.enter_context(RedisServer())
    stack.callback(server.process.send_signal, signal.SIGCONT)
    return server


@pytest.fixture
def fragile(stack, redis):
    service = stack.enter_context(Running(redis_url=redis.url, prefix=new_prefix()))
    settings = {"context_window": 2000, "proxy_deadline_seconds": 2}
    rig = stack.enter_context(Proxied(service.url, service.prefix, **settings))
    stack.callback(redis.process.send_signal, signal.SIGCONT)
    return rig


def until_healed(rig, chat):
    def healed():
        chat.say("Are you back?")
        return chat.session and len(rig.stored(chat.session).messages) == len(chat.history)

    eventually(healed, interval=0.2)


def test_the_last_context_goes_on_and_the_next_sync_heals_the_store(fragile, redis, caplog):
    chat = Chat(fragile)
    chat.ramble(10)
    before = as_the_model_reads(fragile.last.history)
    assert len(before) < 19
    redis.process.send_signal(signal.SIGSTOP)
    for number in range(5):
        chat.say(f"Still there, {number}?")
    new = as_the_model_reads(chat.history[19:-1])
    assert as_the_model_reads(fragile.last.history) == before + new
    assert caplog.text.count("Going without offturn") == 1  # Only one call waited.

    redis.process.send_signal(signal.SIGCONT)
    until_healed(fragile, chat)
    assert len(set(chat.sessions)) == 1
    assert fragile.said(chat.session) == chat.texts


def test_an_outage_that_begins_at_the_third_call_still_knows_the_session(fragile, redis):
    chat = Chat(fragile)
    chat.ramble(2)
    redis.process.send_signal(signal.SIGSTOP)
    chat.say("Still there?")
    assert len(set(chat.sessions)) == 1


def test_thinking_survives_requests_that_were_forwarded_as_they_came(fragile, redis):
    fragile.provider.script = [Reply(f"Answer {n}.", thinking="Hm.") for n in range(200)]
    chat = Chat(fragile, headers={SESSION: "mine"})
    chat.ramble(10)
    redis.process.send_signal(signal.SIGSTOP)
    chat.url = fragile.start_proxy(proxy_deadline_seconds=1, context_window=2000)
    chat.say("A proxy with no last context sends the whole history.")
    assert len(fragile.last.history) == 21
    redis.process.send_signal(signal.SIGCONT)
    until_healed(fragile, chat)
    refused = len(fragile.provider.refusals)
    chat.say("And from here on?")
    chat.say("No call is refused.")
    assert len(fragile.provider.refusals) == refused
    assert "[CONTEXT SUMMARY]" in json.dumps(fragile.last.history)


def test_with_no_worker_a_request_goes_as_it_came(stack, redis_server, format):
    rig = stack.enter_context(Proxied(redis_server.url, new_prefix(), proxy_deadline_seconds=0.1))
    request = Chat(rig, format).ask("Hi").request()
    assert rig.http.send(request).content == rig.last.sent
    assert rig.last.raw == request.content


def test_a_transport_finds_a_service_that_starts_after_it(rig, stack):
    rig.http = stack.enter_context(httpx2.Client(transport=Transport(deadline=20)))
    chat = Chat(rig)
    chat.url = rig.provider.url
    chat.say("Hi")
    assert chat.session is None
    with announce(rig.address):
        chat.say("More")
    assert rig.said(chat.session) == chat.texts


def test_a_session_is_found_though_its_last_call_was_never_recorded(rig):
    """A proxy that dies in the middle of an answer leaves only its claim behind."""
    chat = Chat(rig)
    chat.say(OPENER)
    rig.provider.flowing.clear()
    unfinished = rig.http.send(chat.ask("More").request(stream=True), stream=True)
    rig.callback(unfinished.close)
    chat.history.append({"role": "assistant", "content": "The part that arrived"})
    chat.url = rig.start_proxy()
    following = rig.http.send(chat.ask("Go on").request(stream=True), stream=True)
    rig.callback(following.close)
    assert following.headers[SESSION] == chat.session
    assert rig.said(chat.session) == chat.texts


def test_a_stalled_service_holds_up_one_call_and_no_more(stack, redis_server):
    rig = stack.enter_context(Proxied(redis_server.url, new_prefix(), proxy_deadline_seconds=0.2))
    chat = Chat(rig)
    for _ in range(5):
        chat.say("Anyone there?")
    with Redis.from_url(redis_server.url) as redis:
        lanes = redis.keys(f"{rig.address.prefix}:events:*")
        events = [json.loads(x[b"event"]) for lane in lanes for _, x in redis.xrange(lane)]
    assert [each["type"] for each in events].count("claim") == 1


@pytest.mark.parametrize(("event", "fields"), [("delete", {}), ("erase", {"message_ids": ["m1"]})])
def test_erased_text_leaves_the_proxys_memory(rig, event, fields):
    def holders():
        gc.collect()
        return [
            x for x in gc.get_objects() if type(x) is RequestHistory and "Marzipan" in str(x.raw)
        ]

    chat = Chat(rig, headers={SESSION: event})
    chat.say("Marzipan")
    assert holders()
    rig.client.ask({"type": event, "session": event, **fields})
    eventually(lambda: not holders(), interval=0.2)


def test_a_context_from_before_an_erasure_is_not_used_in_an_outage(fragile, redis):
    chat = Chat(fragile, headers={SESSION: "mine"})
    chat.ramble(10)
    fragile.client.erase("mine", message_ids=["m1"])
    Chat(fragile).say("By now the proxy has heard of it.")
    redis.process.send_signal(signal.SIGSTOP)
    chat.say("Still there?")
    assert "[CONTEXT SUMMARY]" not in fragile.last.raw.decode()


def test_a_transport_that_nobody_closed_leaves_no_thread_behind(rig):
    def listeners():
        gc.collect()
        return {each for each in threading.enumerate() if "finish" in each.name}

    before, chat = listeners(), Chat(rig).ask("Hi")
    chat.url = rig.provider.url
    transport = Transport(rig.address.redis_url, prefix=rig.address.prefix, deadline=20)
    transport.handle_request(chat.request()).read()
    assert listeners() - before
    del transport
    eventually(lambda: not listeners() - before, interval=0.3)
