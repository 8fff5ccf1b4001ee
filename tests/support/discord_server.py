"""Discord's REST API on loopback, with its limits and errors for threads.

Point discord.py at it with `discord.http.Route.BASE = server.url`. There is no websocket gateway.
"""

import itertools
import math

from tests.support.platform_server import Answer, PlatformServer, Window

TOKEN = "dummy.discord.token"
GUILD = "900000000000000001"
BOT = {
    "id": "900000000000000002",
    "username": "offturn",
    "discriminator": "0",
    "avatar": None,
    "bot": True,
}
PERSON = {**BOT, "id": "900000000000000003", "username": "person", "bot": False}
APPLICATION = {
    "id": BOT["id"],
    "name": "offturn",
    "description": "",
    "icon": None,
    "bot_public": False,
    "bot_require_code_grant": False,
    "owner": PERSON,
    "verify_key": "",
}
TIMESTAMP = "2026-01-01T00:00:00+00:00"


def error(status, code, message):
    return Answer(status, {"code": code, "message": message})


def limited(seconds, *, everywhere=False):
    body = {"message": "You are being rate limited.", "retry_after": seconds, "global": everywhere}
    # Without Via, discord.py takes a 429 for a ban by Cloudflare.
    return Answer(429, body, {"Via": "1.1 google", "Retry-After": math.ceil(seconds)})


def _fits(text, limit):
    return isinstance(text, str) and 1 <= len(text.strip().encode("utf-16-le")) // 2 <= limit


class DiscordServer(PlatformServer):
    def __init__(self, *, token=TOKEN):
        super().__init__()
        self.token = token
        self.limit = Window(2, 600)
        self.channels = {}
        self.messages = []
        """What the bot sent, as message objects."""
        self.hidden, self.read_only, self.blocked_words = set(), set(), set()
        self._ids = map(str, itertools.count(10**18))

    @property
    def url(self):
        return f"{self.origin}/api/v10"

    def add_channel(self, name="general", **fields):
        channel = {"id": next(self._ids), "type": 0, "guild_id": GUILD, "name": name, "position": 0}
        channel |= fields
        self.channels[channel["id"]] = channel
        return channel["id"]

    def add_thread(self, name="New chat", *, parent=None, archived=False, locked=False, **fields):
        return self.add_channel(
            name,
            type=11,
            parent_id=parent or self.add_channel(),
            owner_id=BOT["id"],
            message_count=0,
            member_count=1,
            thread_metadata={
                "archived": archived,
                "locked": locked,
                "auto_archive_duration": 1440,
                "archive_timestamp": TIMESTAMP,
            },
            **fields,
        )

    def name(self, thread):
        return self.channels[thread]["name"]

    def route(self, thread):
        return {"platform": "discord", "thread_id": thread}

    def message(self, channel, content, author=PERSON):
        """A message object, from which a test can build a `discord.Message`."""
        return {
            "id": next(self._ids),
            "type": 0,
            "channel_id": str(channel),
            "author": author,
            "content": content,
            "timestamp": TIMESTAMP,
            "mentions": [],
        }

    def is_rename(self, call):
        return call.method == "PATCH"

    def answer(self, call):
        if not call.headers.get("user-agent", "").startswith("DiscordBot ("):
            return Answer(403, "error code: 1010")
        if call.headers.get("authorization") != f"Bot {self.token}":
            return error(401, 0, "401: Unauthorized")
        match call.method, call.path.removeprefix("/api/v10/").split("/"):
            case "GET", ["users", "@me"]:
                return Answer(200, BOT)
            case "GET", ["oauth2", "applications", "@me"]:
                return Answer(200, APPLICATION)
            case _, ["channels", channel, *_] if channel not in self.channels:
                return error(404, 10003, "Unknown Channel")
            case _, ["channels", channel, *_] if channel in self.hidden:
                return error(403, 50001, "Missing Access")
            case "GET", ["channels", channel]:
                return Answer(200, self.channels[channel])
            case "PATCH", ["channels", channel]:
                return self._edit(self.channels[channel], call.body)
            case "POST", ["channels", channel, "threads"]:
                return self._start_thread(call.body, parent=channel)
            case "POST", ["channels", channel, "messages", message, "threads"]:
                return self._start_thread(call.body, parent=channel, id=message)
            case "POST", ["channels", channel, "messages"]:
                return self._send(channel, call.body)
            case "POST", ["channels", _, "typing"]:
                return Answer(204, "")
        return error(404, 0, "404: Not Found")

    def _refuse_name(self, name):
        if not _fits(name, 100):
            return error(400, 50035, "Invalid Form Body")
        if self.blocked_words & set(name.lower().split()):
            return error(400, 200001, "Title was blocked by automatic moderation")
        return None

    def _edit(self, channel, body):
        state = channel.get("thread_metadata", {})
        if channel["id"] in self.read_only:
            return error(403, 50013, "Missing Permissions")
        if state.get("locked"):
            return error(403, 160005, "Thread is locked")
        if state.get("archived") and body.get("archived") is not False:
            return error(400, 50083, "Thread is archived")
        if "name" in body:
            if refusal := self._refuse_name(body["name"]):
                return refusal
            if wait := self.limit.spend(channel["id"]):
                return limited(wait)
            channel["name"] = body["name"].strip()
            self.renames[channel["id"]].append(channel["name"])
        if "archived" in body:
            state["archived"] = body["archived"]
        return Answer(200, channel)

    def _start_thread(self, body, **fields):
        if refusal := self._refuse_name(body.get("name")):
            return refusal
        return Answer(201, self.channels[self.add_thread(body["name"].strip(), **fields)])

    def _send(self, channel, body):
        if not _fits(body.get("content"), 2000):
            return error(400, 50035, "Invalid Form Body")
        self.messages.append(self.message(channel, body["content"], BOT))
        return Answer(200, self.messages[-1])
