"""One copy of a renamer: its loops, and how they start, stop and outlast Redis."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import aclosing, suppress
from typing import Any

import structlog

from offturn import AsyncClient
from offturn.client.connection import Connection
from offturn.discovery import Address
from offturn.errors import NotFound, OffturnError, Overloaded, Unavailable
from offturn.jsonio import Json
from offturn.keys import Keys
from offturn.workers.bots.attempt import RenameAttempt
from offturn.workers.bots.feed import Feed
from offturn.workers.bots.platform import Limited, Passing, Platform, Refused
from offturn.workers.bots.recovery import Recovery
from offturn.workers.bots.rename_queue import RenameClaim, RenameQueue
from offturn.workers.bots.settings import BotSettings
from offturn.workers.bots.title_changes import Rules

log = structlog.get_logger()

CALLS_AT_ONCE = 32
_POLL_SECONDS = 0.25
_RECOVERY_SECONDS = 5
_RECONNECT_SECONDS = 1


async def run(
    platform: Platform, settings: BotSettings, locate: Callable[[], Address], stop: asyncio.Event
) -> None:
    """Renames until `stop`. Redis must answer at the start; later outages are waited out."""
    started = away = False
    async with platform.http:
        while not stop.is_set():
            try:
                # An embedded service may come back at another address.
                async with aclosing(_Renamer(platform, settings, locate())) as renamer:
                    await renamer.connection.call(
                        _race, stop.wait(), renamer.join(log_in=not started)
                    )
                    started, away = True, False
                    await renamer.connection.call(renamer.work, stop)
            except Unavailable as error:
                if not started:
                    raise
                if not away:
                    log.warning("Redis is away; reconnecting", cause=error.message)
                away = True
                await _wait(stop, _RECONNECT_SECONDS)


class _Renamer:
    """The work for as long as one Redis answers."""

    def __init__(self, platform: Platform, settings: BotSettings, address: Address) -> None:
        self._platform = platform
        self.connection = Connection(address.redis_url, address.prefix, blocking=False)
        redis, keys = self.connection.redis, Keys(address.prefix, settings.tenant)
        rules = Rules(platform, settings.bot_derived_titles)
        self._queue = RenameQueue(redis, keys, platform.name, settings)
        self._feed = Feed(redis, keys, rules, self._queue)
        self._recovery = Recovery(redis, keys, self._feed.group, rules, self._queue, self._ask)
        self._ready, self._wake = asyncio.Event(), asyncio.Event()
        self._store_is_silent = False
        self._client = AsyncClient(
            address.redis_url,
            prefix=address.prefix,
            tenant=settings.tenant,
            timeout=settings.bot_timeout,
        )
        self._attempts: set[asyncio.Task[None]] = set()

    async def join(self, *, log_in: bool) -> None:
        """`log_in` finds a bad token now, and not at the first title."""
        await self._feed.join()
        try:
            if log_in:
                await self._platform.log_in()
        except (Limited, Passing, Refused) as error:
            if isinstance(error, Limited) and error.everywhere:
                await self._queue.pause(error.seconds)
            log.warning("token not checked", cause=str(error))

    async def work(self, stop: asyncio.Event) -> None:
        """Runs until `stop` or a failure, and then lets the calls under way finish."""
        try:
            await _race(stop.wait(), self._follow(), self._dispatch(), self._watch_for_gaps())
            log.info("stopping", under_way=len(self._attempts))
        finally:
            await asyncio.gather(*self._attempts, return_exceptions=True)

    async def aclose(self) -> None:
        await self._client.aclose()
        await self.connection.close()

    async def _follow(self) -> None:
        # A title that waited through a restart may have been replaced meanwhile.
        await self._recover()
        await self._feed.catch_up()
        self._ready.set()
        log.info("renamer ready", platform=self._platform.name)
        while True:
            await self._feed.catch_up(wait=True)
            self._wake.set()

    async def _dispatch(self) -> None:
        await self._ready.wait()
        while True:
            self._wake.clear()
            for attempt in [attempt for attempt in self._attempts if attempt.done()]:
                self._attempts.remove(attempt)
                attempt.result()
            if not self._recovery.has_mark and not self._store_is_silent:
                await self._recover()  # Without it, our own earlier names would pass for people's.
            found = await self._queue.claim() if len(self._attempts) < CALLS_AT_ONCE else None
            if isinstance(found, RenameClaim):
                attempt = asyncio.create_task(
                    RenameAttempt(self._platform, self._queue, found, self._send).run()
                )
                attempt.add_done_callback(lambda _: self._wake.set())
                self._attempts.add(attempt)
            else:
                await _wait(self._wake, _POLL_SECONDS if found is None else found)

    async def _watch_for_gaps(self) -> None:
        await self._ready.wait()
        while True:
            await asyncio.sleep(_RECOVERY_SECONDS)
            await self._recover()

    async def _recover(self) -> None:
        try:
            await self._recovery.check()
        except NotFound:
            raise  # The tenant is unknown, which no retry mends.
        except OffturnError as error:
            self._store_is_silent = True
            log.warning("titles not recovered yet; will retry", cause=error.message)

    async def _ask(self, event: Json) -> Json:
        return await self._client.ask(event)

    async def _send(self, event: Json) -> None:
        with suppress(Overloaded):  # The note is a spare copy, and no reason to stop renaming.
            await self._client.send(event)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def _race(*works: Coroutine[Any, Any, object]) -> None:
    """Ends them all when the first one ends, and raises what that one raised."""
    tasks = [asyncio.create_task(work) for work in works]
    done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    while pending:
        # On Python 3.11, redis-py can swallow a cancellation that comes as a write completes.
        for task in pending:
            task.cancel()
        _, pending = await asyncio.wait(pending, timeout=0.1)
    await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()
