"""The loopback servers answer discord.py and python-telegram-bot as those libraries expect."""

import asyncio

import discord
import pytest
import telegram

from tests.support.discord_server import DiscordServer
from tests.support.platform_server import Window
from tests.support.telegram_server import CHAT, TelegramServer


@pytest.fixture
def with_discord_py(monkeypatch):
    def run(scenario, token=None):
        async def main():
            client = discord.Client(intents=discord.Intents.none(), max_ratelimit_timeout=30)
            async with client:
                await client.login(token or server.token)
                await scenario(client, server)

        with DiscordServer() as server:
            monkeypatch.setattr(discord.http.Route, "BASE", server.url)
            asyncio.run(main())

    return run


def with_telegram_bot(scenario, token=None):
    async def main():
        async with telegram.Bot(token or server.token, base_url=f"{server.url}/bot") as bot:
            await scenario(bot, server)

    with TelegramServer() as server:
        asyncio.run(main())


def test_discord_py_starts_a_thread_and_writes_in_it(with_discord_py):
    async def scenario(client, server):
        channel = await client.fetch_channel(int(server.add_channel()))
        asked = await channel.send("Hello")
        for thread in (
            await asked.create_thread(name=" New chat "),
            await channel.create_thread(name="New chat"),
        ):
            async with thread.typing():
                sent = await thread.send("An answer")
            assert (thread.name, thread.parent_id) == ("New chat", channel.id)
            assert sent.author == client.user
            assert server.messages[-1]["channel_id"] == str(thread.id)

    with_discord_py(scenario)


def test_discord_py_is_told_to_wait_ten_minutes_for_a_third_rename(with_discord_py):
    async def scenario(client, server):
        thread = await client.fetch_channel(int(server.add_thread()))
        assert [(await thread.edit(name=name)).name for name in "ab"] == ["a", "b"]
        with pytest.raises(discord.RateLimited) as raised:
            await thread.edit(name="c")
        assert 500 < raised.value.retry_after <= 600

    with_discord_py(scenario)


def test_discord_py_understands_each_refusal(with_discord_py):
    async def scenario(client, server):
        hidden, read_only = server.add_thread(), server.add_thread()
        server.hidden, server.read_only, server.blocked_words = {hidden}, {read_only}, {"spam"}
        for thread, name, kind, code in [
            ("1", "a", discord.NotFound, 10003),
            (hidden, "a", discord.Forbidden, 50001),
            (read_only, "a", discord.Forbidden, 50013),
            (server.add_thread(locked=True), "a", discord.Forbidden, 160005),
            (server.add_thread(archived=True), "a", discord.HTTPException, 50083),
            (server.add_thread(), "🙂" * 51, discord.HTTPException, 50035),
            (server.add_thread(), "spam", discord.HTTPException, 200001),
        ]:
            with pytest.raises(kind) as raised:
                await (await client.fetch_channel(int(thread))).edit(name=name)
            assert raised.value.code == code

    with_discord_py(scenario)


def test_both_libraries_see_a_wrong_token_refused(with_discord_py):
    with pytest.raises(discord.LoginFailure):
        with_discord_py(None, token="wrong")
    with pytest.raises(telegram.error.InvalidToken):
        with_telegram_bot(None, token="1:wrong")


def test_python_telegram_bot_reads_a_message_and_answers_in_a_new_topic():
    async def scenario(bot, server):
        server.say("/title Trip")
        [update] = await bot.get_updates()
        assert update.message.parse_entity(update.message.entities[0]) == "/title"
        assert await bot.get_updates(offset=update.update_id + 1) == ()

        topic = (await bot.create_forum_topic(update.message.chat_id, "New")).message_thread_id
        sent = await bot.send_message(CHAT, "An answer", message_thread_id=topic)
        assert (sent.text, sent.message_thread_id) == ("An answer", topic)
        assert await bot.edit_forum_topic(CHAT, topic, name="Trip")
        assert server.name(topic) == "Trip"

    with_telegram_bot(scenario)


@pytest.mark.filterwarnings("ignore::telegram.warnings.PTBDeprecationWarning")
def test_python_telegram_bot_understands_each_refusal():
    async def scenario(bot, server):
        topic, server.limit, server.migrated = server.add_thread(), Window(1, 600), {-5}
        await bot.edit_forum_topic(CHAT, topic, name="a")
        for chat, thread, name, kind, words in [
            (CHAT, topic, "a", telegram.error.BadRequest, "not_modified"),
            (CHAT, topic, "a" * 129, telegram.error.BadRequest, "title_invalid"),
            (CHAT, 999, "b", telegram.error.BadRequest, "id_invalid"),
            (-6, topic, "b", telegram.error.BadRequest, "not found"),
            (-5, topic, "b", telegram.error.ChatMigrated, str(CHAT)),
            (CHAT, topic, "b", telegram.error.RetryAfter, "Flood control"),
        ]:
            with pytest.raises(kind, match=words):
                await bot.edit_forum_topic(chat, thread, name=name)

    with_telegram_bot(scenario)
