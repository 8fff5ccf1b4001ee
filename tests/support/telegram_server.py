"""Telegram's Bot API on loopback, with its limits and errors for forum topics.

Point python-telegram-bot at it with `base_url=f"{server.url}/bot"`.
"""

import itertools
import math
import time

from tests.support.platform_server import Answer, PlatformServer, Window

TOKEN = "123456:dummy-telegram-token"
CHAT = -1001000000001
BOT = {"id": 123456, "is_bot": True, "first_name": "offturn", "username": "offturn_bot"}
PERSON = {"id": 777, "is_bot": False, "first_name": "person"}


def ok(result):
    return Answer(200, {"ok": True, "result": result})


def error(status, description, **parameters):
    body = {"ok": False, "error_code": status, "description": description}
    return Answer(status, body | ({"parameters": parameters} if parameters else {}))


def limited(seconds):
    seconds = math.ceil(seconds)
    return error(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)


class TelegramServer(PlatformServer):
    """One forum, `CHAT`. A topic is known by its `message_thread_id`."""

    def __init__(self, *, token=TOKEN):
        super().__init__()
        self.token = token
        self.limit = Window(20, 60)
        self.topics = {}
        self.messages = []
        """What the bot sent, as message objects."""
        self.updates = []
        self.read_only = set()
        self.migrated = set()
        """The ids that `CHAT` had before it became a supergroup."""
        self._ids = itertools.count(2)

    @property
    def url(self):
        return self.origin

    def add_thread(self, name="New chat"):
        topic = next(self._ids)
        self.topics[topic] = name
        return topic

    def name(self, topic):
        return self.topics[topic]

    def route(self, topic):
        return {"platform": "telegram", "chat_id": str(CHAT), "thread_id": str(topic)}

    def say(self, text=None, *, topic=None, **fields):
        """Queues a person's message for `getUpdates`. `fields` can make it a service message."""
        if text and text.startswith("/"):
            command = {"type": "bot_command", "offset": 0, "length": len(text.split()[0])}
            fields["entities"] = [command]
        with self.changed:
            message = self._message(PERSON, text, topic) | fields
            self.updates.append({"update_id": len(self.updates) + 1, "message": message})
            self.changed.notify_all()
        return message

    def is_rename(self, call):
        return call.path.endswith("/editForumTopic")

    def answer(self, call):
        bot, _, method = call.path.removeprefix("/").partition("/")
        if not bot.startswith("bot") or ":" not in bot:
            return error(404, "Not Found")
        if bot != f"bot{self.token}":
            return error(401, "Unauthorized")
        chat, topic = str(call.body.get("chat_id")), int(call.body.get("message_thread_id", 0))
        match method:
            case "getMe":
                return ok(BOT)
            case "deleteWebhook" | "sendChatAction":
                return ok(True)
            case "getUpdates":
                return self._poll(call.body)
            case _ if chat in map(str, self.migrated):
                cause = "Bad Request: group chat was upgraded to a supergroup chat"
                return error(400, cause, migrate_to_chat_id=CHAT)
            case _ if chat != str(CHAT):
                return error(400, "Bad Request: chat not found")
            case "createForumTopic":
                return self._create(call.body.get("name", "").strip())
            case "editForumTopic":
                return self._edit(topic, call.body.get("name", "").strip())
            case "sendMessage":
                return self._send(topic, call.body.get("text", ""))
        return error(404, "Not Found")

    def _message(self, sender, text, topic):
        return {
            "message_id": next(self._ids),
            "date": int(time.time()),
            "chat": {"id": CHAT, "type": "supergroup", "title": "Forum", "is_forum": True},
            "from": sender,
            **({"text": text} if text else {}),
            **({"message_thread_id": topic, "is_topic_message": True} if topic else {}),
        }

    def _poll(self, body):
        first = max(int(body.get("offset", 0)) - 1, 0)
        # Shorter than asked, so that a client under test stops promptly.
        self.changed.wait_for(lambda: self.updates[first:], min(float(body.get("timeout", 0)), 0.2))
        return ok(self.updates[first:])

    def _create(self, name):
        if not 1 <= len(name) <= 128:
            return error(400, "Bad Request: TOPIC_TITLE_INVALID")
        topic = self.add_thread(name)
        return ok({"message_thread_id": topic, "name": name, "icon_color": 7322096})

    def _edit(self, topic, name):
        if topic not in self.topics:
            return error(400, "Bad Request: TOPIC_ID_INVALID")
        if topic in self.read_only:
            return error(400, "Bad Request: not enough rights to edit the topic")
        # Telegram itself cuts a longer name wherever the limit falls; refusing shows the fault.
        if len(name) > 128:
            return error(400, "Bad Request: TOPIC_TITLE_INVALID")
        if name in ("", self.topics[topic]):
            return error(400, "Bad Request: TOPIC_NOT_MODIFIED")
        if wait := self.limit.spend(topic):
            return limited(wait)
        self.topics[topic] = name
        self.renames[topic].append(name)
        return ok(True)

    def _send(self, topic, text):
        if topic and topic not in self.topics:
            return error(400, "Bad Request: message thread not found")
        if not text.strip():
            return error(400, "Bad Request: message text is empty")
        if len(text) > 4096:
            return error(400, "Bad Request: message is too long")
        self.messages.append(self._message(BOT, text, topic))
        return ok(self.messages[-1])
