"""Moves titles from the update stream to the rename queue."""

import json
from typing import Any

import structlog
from redis.asyncio import Redis
from redis.exceptions import ResponseError

from offturn.client.connection import BLOCK
from offturn.keys import Keys
from offturn.wire.updates import parse_update
from offturn.workers.bots.rename_queue import RenameQueue
from offturn.workers.bots.title_changes import Rules, TitleChange, position

log = structlog.get_logger()

_BATCH = 500
_BLOCK_MS = int(BLOCK * 1000)
# Noting a title twice is harmless, so all copies are one consumer. Whatever a dead copy left
# unacknowledged is then every other's to read, with nothing to claim and no names to prune.
_CONSUMER = "renamer"


class Feed:
    def __init__(self, redis: Redis, keys: Keys, rules: Rules, queue: RenameQueue) -> None:
        self._redis, self._rules, self._queue = redis, rules, queue
        self._stream = keys.updates
        self.group = f"offturn-bot-{rules.platform.name}"

    async def join(self) -> None:
        try:
            await self._redis.xgroup_create(self._stream, self.group, id="0", mkstream=True)
        except ResponseError as error:
            if not str(error).startswith("BUSYGROUP"):
                raise

    async def catch_up(self, *, wait: bool = False) -> None:
        """Notes all there is. With `wait`, gives a new update a moment to come."""
        while await self._read("0") == _BATCH:
            pass
        while await self._read(">", _BLOCK_MS if wait else None) == _BATCH:
            wait = False

    async def _read(self, start: str, block: int | None = None) -> int:
        streams: Any = await self._redis.xreadgroup(
            self.group, _CONSUMER, {self._stream: start}, count=_BATCH, block=block
        )
        entries = [entry for _, found in streams for entry in found]
        if entries:
            # An entry that was removed while pending has no fields.
            changes = (self._change(id_.decode(), fields) for id_, fields in entries if fields)
            await self._queue.note(filter(None, changes))
            await self._redis.xack(self._stream, self.group, *(id_ for id_, _ in entries))
        return len(entries)

    def _change(self, entry_id: str, fields: dict[bytes, bytes]) -> TitleChange | None:
        try:
            update = json.loads(fields[b"update"])
            # Another platform's route counts too: the session may have moved there from ours.
            if update["type"] in ("title", "deleted") and update.get("route"):
                return self._rules.from_update(parse_update(update), position(entry_id))
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            log.warning("update unreadable", entry=entry_id, cause=type(error).__name__)
        return None
