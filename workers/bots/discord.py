"""Discord's threads."""

import re
from importlib.metadata import version

import httpx2

from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.wire.events import Route
from offturn.workers.bots.platform import Limited, Passing, Platform, Refused
from offturn.workers.bots.settings import BotSettings, usable_token

_THREAD_TYPES = (10, 11, 12)
# "Cloudflare is blocking your request" is about our address, and says nothing of the thread.
_BLOCKED_BY_CLOUDFLARE = 40333


class Discord(Platform):
    name = "discord"
    name_limit = 100

    def __init__(self, settings: BotSettings) -> None:
        token = usable_token(settings.discord_token, "OFFTURN_DISCORD_TOKEN")
        http = httpx2.AsyncClient(
            base_url=str(settings.discord_api_url),
            headers={
                "Authorization": f"Bot {token.get_secret_value()}",
                "User-Agent": f"DiscordBot (offturn, {version('offturn')})",
            },
        )
        super().__init__(http, token, settings.bot_timeout)

    def thread(self, route: Route) -> str:
        # The id goes into a URL's path.
        if not (found := re.fullmatch(r"\s*([0-9]{1,20})\s*", route.thread_id or "")):
            raise Invalid("route.thread_id must be a Discord id, digits only")
        return str(int(found[1]))

    async def log_in(self) -> None:
        await self._call("GET", "/users/@me")

    async def read_name(self, thread: str) -> str:
        channel = await self._call("GET", f"/channels/{thread}")
        if channel["type"] not in _THREAD_TYPES:
            # The same call would rename a server's whole channel.
            raise Refused("the id is a channel's, not a thread's")
        return str(channel["name"])

    async def rename(self, thread: str, name: str) -> str:
        channel = await self._call("PATCH", f"/channels/{thread}", {"name": name})
        return str(channel.get("name", name))

    async def _call(self, method: str, path: str, body: Json | None = None) -> Json:
        response, answer = await self._send(method, path, body)
        status = response.status_code
        if response.is_success and answer:
            return answer
        if status == 401:
            raise self._bad_token()
        if status == 429:
            # One without `retry_after` is from Cloudflare, which limits the whole address.
            everywhere = bool(answer.get("global")) or "retry_after" not in answer
            waits = answer.get("retry_after"), response.headers.get("Retry-After")
            raise Limited(*waits, everywhere=everywhere)
        if answer.get("code") == _BLOCKED_BY_CLOUDFLARE:
            raise Limited(response.headers.get("Retry-After"), everywhere=True)
        if response.is_client_error and answer.get("code"):
            raise Refused(self.redact(f"{answer.get('message')} (code {answer['code']})"))
        # With no code of Discord's, it says nothing about the thread: a proxy, or a wrong URL.
        raise Passing(f"HTTP {status}")
