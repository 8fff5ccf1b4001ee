"""A platform, an update stream that the test writes, and renamers between the two."""

import asyncio
import json
import subprocess
import sys
import threading
import uuid
from collections import Counter
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from tempfile import TemporaryDirectory

import redis
from structlog.testing import capture_logs

from offturn.discovery import Address
from offturn.keys import Keys
from offturn.workers.bots import renamer
from offturn.workers.bots.discord import Discord
from offturn.workers.bots.settings import BotSettings
from offturn.workers.bots.telegram import Telegram
from tests.support.discord_server import DiscordServer
from tests.support.servers import clean_environment
from tests.support.telegram_server import TelegramServer
from tests.support.waiting import eventually

PLATFORMS = {"discord": (Discord, DiscordServer), "telegram": (Telegram, TelegramServer)}


class Copy:
    """A renamer on a thread of this process. `ended` holds what it raised."""

    def __init__(self, *arguments):
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self.ended = Future()
        threading.Thread(target=self._run, args=arguments, daemon=True).start()

    def _run(self, *arguments):
        task = self._loop.create_task(renamer.run(*arguments, self._stop))
        self._loop.run_until_complete(asyncio.wait([task]))
        self._loop.close()
        self.ended.set_result(task.exception())

    def stop(self):
        with suppress(RuntimeError):  # It has ended already.
            self._loop.call_soon_threadsafe(self._stop.set)
        return self.ended.result(30)


class Command(subprocess.Popen):
    """`offturn bot PLATFORM`, with all that it prints in a file."""

    def __init__(self, platform, environment, folder):
        self._path = f"{folder}/{uuid.uuid4().hex}"
        with open(self._path, "wb") as log:
            command = [sys.executable, "-m", "offturn", "bot", platform]
            super().__init__(command, env=environment, stdout=log, stderr=log)

    @property
    def output(self):
        with open(self._path, encoding="utf-8") as log:
            return log.read()


class Rig(ExitStack):
    def __init__(self, platform, server, redis_url, prefix=None):
        super().__init__()
        self.platform, self.server = platform, server
        self.address = Address(redis_url, prefix or f"bots-{uuid.uuid4().hex}")
        self.keys = Keys(self.address.prefix)
        self.redis = self.enter_context(redis.Redis.from_url(redis_url, decode_responses=True))
        self.logs = self.enter_context(capture_logs())
        self._folder = self.enter_context(TemporaryDirectory())
        self._seqs = Counter()

    def _settings(self, overrides):
        return {
            f"{self.platform}_token": self.server.token,
            f"{self.platform}_api_url": self.server.url,
            "bot_renames_per_second": 1000,
        } | overrides

    def start(self, **overrides):
        settings = BotSettings(**self._settings(overrides))
        platform = PLATFORMS[self.platform][0](settings)
        copy = Copy(platform, settings, lambda: self.address)
        self.callback(copy.stop)
        return copy

    def command(self, **overrides):
        where = {"redis_url": self.address.redis_url, "prefix": self.address.prefix}
        settings = where | self._settings(overrides)
        variables = {f"OFFTURN_{name.upper()}": str(value) for name, value in settings.items()}
        command = Command(self.platform, clean_environment() | variables, self._folder)
        self.enter_context(command)
        self.callback(command.kill)
        return command

    def publish(self, thread, kind, **fields):
        """An update of the thread's own session, unless `fields` say otherwise."""
        session = fields.setdefault("session", f"session-{thread}")
        self._seqs[session] += 1
        update = {"type": kind, "seq": self._seqs[session], "route": self.server.route(thread)}
        return self.redis.xadd(self.keys.updates, {"update": json.dumps(update | fields)})

    def title(self, thread, title, source="llm", **fields):
        return self.publish(thread, "title", title=title, source=source, **fields)

    def named(self, thread, name):
        eventually(lambda: self.server.name(thread) == name)

    def logged(self, event):
        return [entry for entry in self.logs if entry["event"] == event]

    def waiting(self):
        """How many threads wait for a name, once every update has been read and acknowledged."""

        def all_read():
            newest = self.redis.xinfo_stream(self.keys.updates)["last-generated-id"]
            return any(
                (group["last-delivered-id"], group["pending"]) == (newest, 0)
                for group in self.redis.xinfo_groups(self.keys.updates)
            )

        eventually(all_read)
        return self.redis.zcard(self.keys.bot(self.platform, "due"))

    def settle(self):
        eventually(lambda: self.waiting() == 0)

    def stored(self):
        """The renamers' keys, each with its time to live and any fields."""
        return {
            key: (
                self.redis.ttl(key),
                self.redis.hgetall(key) if self.redis.type(key) == "hash" else {},
            )
            for key in self.redis.scan_iter(self.keys.bot(self.platform, "*"))
        }
