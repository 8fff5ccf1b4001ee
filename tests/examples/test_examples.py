"""Each example runs against the service and loopback stand-ins for its providers."""

import asyncio
import os
import runpy
import subprocess
import sys
from pathlib import Path

import discord
import pytest

import offturn
from tests.conftest import missing
from tests.support import discord_server, telegram_server
from tests.support.messages import user
from tests.support.provider import Provider, Reply, in_turn
from tests.support.servers import MissingProgram, program
from tests.support.waiting import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def service(running):
    return running(real_redis=True)


@pytest.fixture
def models(stack, service, monkeypatch):
    """The gateway's model, with the environment in which an example finds it and the service."""
    models = stack.enter_context(Provider(lambda body: "An answer."))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", models.url)
    monkeypatch.setenv("OFFTURN_REDIS_URL", service.url)
    monkeypatch.setenv("OFFTURN_PREFIX", service.prefix)
    return models


def test_the_terminal_chat_undoes_retries_titles_and_fetches(service, models):
    use = {"id": "t1", "name": "fetch_original", "input": {"ref": "m1"}}
    models.respond = in_turn("First.", "Second.", Reply(tool_use=use), "Again.")
    typed = "/undo\nPlan Oslo trip\n\nIn May\n/retry\n/title\n/title Norway\n/undo 1\n"
    command = [sys.executable, EXAMPLES / "terminal_chat.py", "chat"]
    printed = subprocess.check_output(command, input=typed, text=True).replace("> ", "")
    assert printed.splitlines()[2:] == [
        *("First.", "Second.", "Again."),
        *("Title: Plan Oslo trip", "Title: Norway", "Undid: In May"),
    ]
    assert models.requests[-1]["messages"][-1]["content"][0]["content"] == "Plan Oslo trip"
    assert service.wire.ok("chat", "get")["turns"] == 1


def test_the_discord_gateway_chats_in_a_thread_with_a_route(service, models, stack, monkeypatch):
    server = stack.enter_context(discord_server.DiscordServer())
    monkeypatch.setattr(discord.http.Route, "BASE", server.url)
    monkeypatch.syspath_prepend(EXAMPLES)
    models.respond = in_turn("🙂" * 1500, "Short.", "June it is.")

    async def converse():
        gateway = runpy.run_path(str(EXAMPLES / "discord_gateway.py"))["Gateway"]()

        async def read(data):
            channel = await gateway.fetch_channel(int(data["channel_id"]))
            return discord.Message(state=gateway._connection, channel=channel, data=data)

        async def say(place, text):
            data = server.message(place, text)
            await gateway.on_message(await read(data))
            return data

        async with gateway, gateway.sessions, gateway.assistant.model:
            await gateway.login(discord_server.TOKEN)
            general = server.add_channel()
            await say(general, "Not for the bot")
            thread = (await say(general, f"<@{gateway.user.id}> Plan Oslo trip"))["id"]
            first = await say(thread, "In May")
            await gateway.on_message(await read(first))  # Delivered twice, and answered once.
            edited = first | {"content": "In June", "edited_timestamp": "2026-01-01T00:00:00+00:00"}
            for _ in range(2):
                await gateway.on_message_edit(await read(first), await read(edited))
            await say(thread, "!undo")
        return thread

    thread = asyncio.run(converse())
    sent = [each["content"] for each in server.messages]
    assert sent == ["🙂" * 1000, "🙂" * 500, "Short.", "June it is.", "Undid: In June"]
    assert "In May" not in str(models.requests[-1])
    stored = service.wire.ok(f"discord:{thread}", "get")
    assert (stored["title"], stored["turns"]) == ("Plan Oslo trip", 1)
    assert stored["route"] == server.route(thread) | {"initial_name": server.name(thread)}


def test_an_edit_in_a_group_changes_that_message_alone(service):
    assistant_class = runpy.run_path(str(EXAMPLES / "assistant.py"))["Assistant"]
    route = {"platform": "test"}
    asks = [user(f"Ask {n}", meta={"id": n, "author": ("anna", "boris")[n % 2]}) for n in range(6)]
    mended = asks[1] | {"content": "Mended"}

    async def converse():
        async with offturn.AsyncClient(service.url, prefix=service.prefix) as client:
            assistant = assistant_class(client, None)
            for ask in asks:
                assert await assistant.hear("group", ask, route)
            for _ in range(2):
                assert not await assistant.hear("group", mended, route, edit="1")
            return await client.export("group")

    stored = asyncio.run(converse())
    assert stored.messages == [asks[0], mended, *asks[2:]]
    assert [each["message"] for each in stored.undone] == [asks[1]]


def test_the_telegram_gateway_chats_in_a_topic_and_reports_its_name(service, models, stack):
    server = stack.enter_context(telegram_server.TelegramServer())
    topic = server.add_thread()
    edited = server.say("Plan Olso trip", topic=topic) | {"text": "Plan Oslo trip"}
    server.updates.append({"update_id": 2, "edited_message": edited})
    server.say("/undo", topic=topic)
    server.say("/undo", topic=topic)
    server.say(topic=topic, forum_topic_edited={"name": "Mine"})
    names = {"OFFTURN_TELEGRAM_TOKEN": server.token, "OFFTURN_TELEGRAM_API_URL": server.url}
    gateway = subprocess.Popen(
        [sys.executable, EXAMPLES / "telegram_gateway.py"], env=os.environ | names
    )
    stack.callback(gateway.wait)
    stack.callback(gateway.kill)

    session = f"telegram:{telegram_server.CHAT}:{topic}"
    eventually(lambda: service.wire.ask(session, "get").get("title") == "Mine", 90, 0.1)
    assert [(each["message_thread_id"], each["text"]) for each in server.messages] == [
        (topic, text)
        for text in (
            "An answer.",
            "An answer.",
            "Undid: Plan Oslo trip",
            "There is nothing to undo.",
        )
    ]
    stored = service.wire.ok(session, "get")
    assert (stored["route"], stored["title_origin"]) == (server.route(topic), "platform")


@pytest.mark.parametrize("real_redis", [True, False], ids=["redis", "embedded"])
def test_the_node_script_needs_only_the_wire_contract(running, real_redis):
    try:
        node = program("node")
    except MissingProgram as error:
        missing(error)
    service = running(real_redis=real_redis, lanes=7)
    command = [node, EXAMPLES / "wire.mjs", "Tur til Tromsø"]
    printed = subprocess.check_output(command, env=service.environment, encoding="utf-8")
    assert printed.splitlines() == [
        'context: [{"role":"user","content":"Tur til Tromsø"}]',
        "title: Tur til Tromsø (derived)",
    ]
