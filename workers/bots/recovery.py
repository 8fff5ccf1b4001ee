"""Gets titles from the store when their updates were lost before a renamer read them."""

import math
from collections.abc import Awaitable, Callable

import structlog
from redis.asyncio import Redis

from offturn.errors import NotFound
from offturn.jsonio import Json
from offturn.keys import Keys
from offturn.wire.replies import SessionInfo, SessionList
from offturn.workers.bots.rename_queue import RenameQueue
from offturn.workers.bots.title_changes import Rules, TitleChange, position

log = structlog.get_logger()

Ask = Callable[[Json], Awaitable[Json]]

_PAGE = 500
_PASSES = 5
# A model's title can come long after the session's last activity, when its job was retried.
_MARGIN_SECONDS = 86400


class Recovery:
    """Keeps a mark: every update up to it was noted. A trim past the mark may have lost some.

    The group's own position cannot serve, as one read takes it past the gap. With no mark, this
    is a first run or Redis has lost its data, and only the store remembers the threads' names.
    """

    def __init__(
        self, redis: Redis, keys: Keys, group: str, rules: Rules, queue: RenameQueue, ask: Ask
    ) -> None:
        self._redis, self._keys, self._group = redis, keys, group
        self._rules, self._queue, self._ask = rules, queue, ask
        self._mark = keys.bot(rules.platform.name, "mark")
        self.has_mark = False

    async def check(self) -> None:
        async with self._redis.pipeline() as pipe:
            pipe.mget(self._mark, self._keys.trimmed)
            pipe.xpending(self._keys.updates, self._group)
            pipe.xinfo_groups(self._keys.updates)
            pipe.exists(self._keys.workers)
            (mark, trimmed), pending, groups, has_workers = await pipe.execute()
        self.has_mark = mark is not None
        if not (self.has_mark or has_workers or trimmed):
            return  # Nobody could answer yet.
        mark, trimmed = int(mark or 0), position(trimmed or "0")
        if trimmed > mark or not self.has_mark:
            log.info("recovering titles from the store")
            await self._recheck_waiting()
            await self._list(mark / 1e6 - _MARGIN_SECONDS)
            reached = trimmed
        elif pending["pending"]:
            reached = position(pending["min"]) - 1
        else:
            [group] = (group for group in groups if group["name"].decode() == self._group)
            reached = position(group["last-delivered-id"])
        if reached > mark or not self.has_mark:
            await self._redis.set(self._mark, reached)
            self.has_mark = True

    async def _recheck_waiting(self) -> None:
        """A list does not show that a session was deleted."""
        for rename in await self._queue.pending_renames():
            try:
                info = await self._ask({"type": "get", "session": rename.session, "limit": 1})
                change = self._rules.from_store(SessionInfo.model_validate(info))
            except NotFound:
                change = TitleChange(rename.session, rename.seq + 1, at=0)
            await self._queue.note([change])

    async def _list(self, since: float) -> None:
        # A session that becomes active moves to the front, behind the cursor. So each further
        # pass covers what moved during the one before.
        for _ in range(_PASSES):
            newest, cursor, pages = -math.inf, None, 0
            while True:
                reply = await self._ask({"type": "list", "cursor": cursor, "limit": _PAGE})
                page = SessionList.model_validate(reply)
                recent = [info for info in page.sessions if info.updated_at >= since]
                await self._queue.note(self._rules.from_store(i) for i in recent if i.route)
                newest = max([newest, *(info.updated_at for info in recent)])
                cursor, pages = page.next_cursor, pages + 1
                if cursor is None or len(recent) < len(page.sessions):
                    break
            if pages == 1:
                return
            since = newest
