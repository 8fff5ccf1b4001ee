"""Leaves a flooding tenant's events in their lanes, so that the reader can go on to others'.

A lane is first in, first out, and tenants share it. So the backlog holds only a share of each lane
for each tenant. Of that tenant's further events it keeps just the ids, and reads them again, in
order, when the share has room.
"""

import time
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from offturn.tasks.config import Config
from offturn.tasks.intake.parsing import LaneEntry, ParsedEvent

_LATELY_SECONDS = 60


class Share(NamedTuple):
    lane: int
    tenant: str | None


class Deferred(NamedTuple):
    share: Share
    id: str
    size: int


class Floods:
    """The backlog's record of the shares. It is used under the backlog's lock."""

    def __init__(self, config: Config) -> None:
        self._least_bytes, self._share_bytes = config.least_event_bytes, config.share_bytes
        self.deferred: dict[Share, deque[Deferred]] = {}
        self._heard_at: dict[str | None, float] = {}

    def crowding_out(self, now: float) -> set[str | None]:
        """Returns the tenants that flood, if another that does not has been heard from lately."""
        flooding = {share.tenant for share in self.deferred}
        others = (at for tenant, at in self._heard_at.items() if tenant not in flooding)
        return flooding if flooding and any(now - at < _LATELY_SECONDS for at in others) else set()

    def defer_excess(
        self,
        entries: Sequence[LaneEntry],
        tenants: Sequence[str | None],
        waiting: Iterable[ParsedEvent],
    ) -> Iterator[LaneEntry]:
        """Yields the entries for which their tenants' shares have room, and defers the rest."""
        used, now = self._used(waiting), time.monotonic()
        self._heard_at.update(dict.fromkeys(tenants, now))
        for entry, tenant in zip(entries, tenants, strict=True):
            share = Share(entry.lane, tenant)
            has_room = share not in self.deferred and used[share] < self._share_bytes
            # A rescue has an order of its own, and an entry that was cut short is only refused.
            if has_room or entry.rescued or len(entry.raw or b"") != entry.size:
                used[share] += max(self._least_bytes, entry.size)
                yield entry
            else:
                queue = self.deferred.setdefault(share, deque())
                queue.append(Deferred(share, entry.id, entry.size))

    def due(self, waiting: Iterable[ParsedEvent], lanes: Collection[int]) -> list[Deferred]:
        """Returns what to read again: for each of these lanes, one half-empty share's worth."""
        used, found, open_lanes = self._used(waiting), [], set(lanes)
        for share, queue in self.deferred.items():
            if share.lane in open_lanes and used[share] <= self._share_bytes // 2:
                open_lanes.remove(share.lane)
                for each in queue:
                    if used[share] >= self._share_bytes:
                        break
                    used[share] += max(self._least_bytes, each.size)
                    found.append(each)
        return found

    def resumed(self, entries: Iterable[Deferred]) -> None:
        """Forgets what `due` gave. Their shares go to the back, so that floods take turns."""
        for each in entries:
            queue = self.deferred.pop(each.share)
            queue.popleft()
            if queue:
                self.deferred[each.share] = queue

    def forget(self, lanes: Collection[int]) -> None:
        self.deferred = {key: ids for key, ids in self.deferred.items() if key.lane not in lanes}

    def _used(self, waiting: Iterable[ParsedEvent]) -> Counter[tuple[int, str | None]]:
        used: Counter[tuple[int, str | None]] = Counter()
        for each in waiting:
            used[each.entry.lane, each.tenant] += max(self._least_bytes, each.entry.size)
        return used
