"""Telegram's forum topics."""

import re

import httpx2

from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.wire.events import Route
from offturn.workers.bots.platform import Limited, Passing, Platform, Refused
from offturn.workers.bots.settings import BotSettings, usable_token

_GENERAL_TOPIC = 1


class Telegram(Platform):
    name = "telegram"
    # Telegram says "characters". A name within as many UTF-16 units fits however it counts.
    name_limit = 128

    def __init__(self, settings: BotSettings) -> None:
        token = usable_token(settings.telegram_token, "OFFTURN_TELEGRAM_TOKEN")
        url = f"{str(settings.telegram_api_url).rstrip('/')}/bot{token.get_secret_value()}"
        super().__init__(httpx2.AsyncClient(base_url=url), token, settings.bot_timeout)

    def thread(self, route: Route) -> str | None:
        chat, topic = (route.chat_id or "").strip(), (route.thread_id or "0").strip()
        if not re.fullmatch(r"-?[0-9]{1,20}|@\w{1,64}", chat, re.ASCII):
            raise Invalid("route.chat_id must be a Telegram chat's number or @username")
        if not re.fullmatch(r"[0-9]{1,10}", topic):
            raise Invalid("route.thread_id must be a Telegram topic's number")
        return f"{chat.lower()}:{int(topic)}" if int(topic) > _GENERAL_TOPIC else None

    async def log_in(self) -> None:
        await self._call("getMe", {})

    async def read_name(self, thread: str) -> None:
        """The Bot API has no call that reads a topic."""

    async def rename(self, thread: str, name: str) -> str:
        chat, topic = thread.split(":")
        edit = {
            "chat_id": chat if chat.startswith("@") else int(chat),
            "message_thread_id": int(topic),
            "name": name,
        }
        await self._call("editForumTopic", edit)
        return name

    async def _call(self, method: str, body: Json) -> None:
        response, answer = await self._send("POST", f"/{method}", body)
        status, cause = response.status_code, self.redact(answer.get("description", ""))
        parameters = answer.get("parameters") or {}
        if answer.get("ok") or "TOPIC_NOT_MODIFIED" in cause:
            return None
        if status == 429:
            waits = parameters.get("retry_after"), response.headers.get("Retry-After")
            raise Limited(*waits, everywhere=not answer)
        if "ok" not in answer or not response.is_client_error:
            raise Passing(f"HTTP {status}")
        if status in (401, 404):  # 404 is for a token of the wrong shape.
            raise self._bad_token()
        if (moved := parameters.get("migrate_to_chat_id")) and moved != body.get("chat_id"):
            return await self._call(method, body | {"chat_id": moved})
        raise Refused(cause)
