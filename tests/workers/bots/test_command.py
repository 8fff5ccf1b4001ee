"""`offturn bot ...` as a process: its settings, its exits, and a token that never shows."""

import signal

import pytest

from offturn.errors import Invalid
from offturn.workers.bots.discord import Discord
from offturn.workers.bots.settings import BotSettings
from offturn.workers.settings import load
from tests.support.platform_server import HANG_UP, Answer
from tests.support.servers import free_port
from tests.support.telegram_server import error
from tests.support.waiting import eventually


def test_sigterm_lets_a_rename_finish_and_exits_cleanly(discord):
    thread, command = discord.server.add_thread(), discord.command()
    with discord.server.stalling(discord.server.is_rename):
        discord.title(thread, "Title")
        eventually(lambda: discord.server.rename_calls)
        command.send_signal(signal.SIGTERM)
        eventually(lambda: "stopping" in command.output)
    assert command.wait(30) == 0
    assert (discord.server.name(thread), discord.waiting()) == ("Title", 0)
    assert "Traceback" not in command.output


def test_the_token_never_shows_whatever_goes_wrong(telegram):
    server, secret = telegram.server, telegram.server.token.partition(":")[2]
    url = f"/bot{server.token}/editForumTopic"
    server.faults += [
        HANG_UP,
        Answer(502, f"Cannot reach {url}"),
        Answer(301, "Moved", {"Location": url}),
        Answer(200, "Broken", {"Content-Length": url}),
        Answer(429, {"ok": False, "parameters": url}),
        error(400, f"Bad Request: {url.replace(':', '%3A')}\x1b[2J"),
    ]
    for _ in server.faults:
        telegram.title(server.add_thread(), "Private title")
    command = telegram.command(log_level="debug")
    eventually(lambda: "renamer ready" in command.output)
    telegram.settle()
    server.token = "123456:replaced"
    telegram.title(server.add_thread(), "Private title")

    assert command.wait(30) == 1
    assert "OFFTURN_TELEGRAM_TOKEN" in command.output.splitlines()[-1]
    assert command.output.count("will retry") >= 5
    assert "giving up" in command.output
    for hidden in (secret, "Private title", "Traceback", "\x1b"):
        assert hidden not in command.output


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"discord_token": ""}, "Set OFFTURN_DISCORD_TOKEN"),
        ({"discord_token": "hunter2"}, "Discord refused the token"),
        ({"redis_url": "redis://:hunter2@127.0.0.1:{port}"}, "cannot be reached"),
    ],
)
def test_a_renamer_that_cannot_start_says_why_in_one_line(discord, settings, words):
    settings = {name: value.format(port=free_port()) for name, value in settings.items()}
    command = discord.command(**settings)
    assert command.wait(30) == 1
    [line] = command.output.splitlines()
    assert words in line
    assert "hunter2" not in line


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("OFFTURN_DISCORD_TOKEN", '"hunter2"'),
        ("OFFTURN_DISCORD_TOKEN", "hunter2\nX-Header: 1"),
        ("OFFTURN_DISCORD_API_URL", "hunter2"),
        ("OFFTURN_BOT_TIMEOUT", "nan"),
        ("OFFTURN_BOT_RENAMES_PER_SECOND", "0"),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(Invalid, match=variable) as raised:
        Discord(load(BotSettings))
    assert "hunter2" not in raised.value.message


def test_a_token_and_a_url_work_as_they_are_usually_pasted(rig):
    prefix = {"discord": "Bot ", "telegram": "bot"}[rig.platform]
    thread = rig.server.add_thread()
    rig.start(
        **{
            f"{rig.platform}_token": f" {prefix}{rig.server.token}\r\n",
            f"{rig.platform}_api_url": f"{rig.server.url}/",
        }
    )
    rig.title(thread, "Title")
    rig.named(thread, "Title")
