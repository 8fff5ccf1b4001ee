"""The events that a worker has read and not yet applied, and how they are made into batches.

Several batches may be under way at once, but never two that share a session, so each session's
events keep their order. A session with large events or replies is batched apart from the others,
so that they do not wait for it. So is a tenant that floods.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from offturn.tasks.config import Config
from offturn.tasks.intake.batches import Progress
from offturn.tasks.intake.floods import Deferred, Floods
from offturn.tasks.intake.parsing import LaneEntry, ParsedEvent
from offturn.tasks.sessions import ordering

_LARGE_BYTES = 256 * 1024
_LARGE_FOR_SECONDS = 60
_FLOOD_BATCH = 50  # A batch takes this many events for each tenant that floods.
# While a batch is this young, it is cheaper to wait for it and take a larger one next.
_OVERLAP_AFTER_SECONDS = 0.005


@dataclass(eq=False)
class Batch:
    events: list[ParsedEvent]
    is_large: bool
    started: float = field(default_factory=time.monotonic)
    progress: Progress = field(default_factory=Progress)


class Backlog:
    def __init__(self, config: Config) -> None:
        self._config = config
        lock = threading.Lock()
        self._changed, self._finished = threading.Condition(lock), threading.Condition(lock)
        self._waiting: list[ParsedEvent] = []
        self._waiting_bytes: Counter[int] = Counter()
        """How much of each lane is waiting."""
        self._under_way: list[Batch] = []
        self.held: dict[str, ParsedEvent] = {}
        """The events that must wait for other sessions' earlier events, by their entry's name."""
        self._large_until: dict[str | None, float] = {}
        self._last_read: dict[int, str] = {}
        self._in_hand: Counter[int] = Counter()
        """How many of each lane's events are waiting, deferred or under way."""
        self._floods = Floods(config)

    def admit(
        self, entries: Sequence[LaneEntry], tenants: Sequence[str | None] | None
    ) -> Sequence[LaneEntry]:
        """Takes entries in hand, and returns those to `add` now. With no `tenants`, that is all."""
        with self._changed:
            for each in entries:
                self._last_read[each.lane] = each.id
                self._in_hand[each.lane] += 1
            if tenants is None:
                return entries
            return list(self._floods.defer_excess(entries, tenants, self._waiting))

    def add(self, events: Sequence[ParsedEvent]) -> None:
        with self._changed:
            for each in events:
                self._note_size(each, each.entry.size)
            self._waiting += events
            self._waiting_bytes += self._bytes_by_lane(events)
            self.held |= {x.entry.name: x for x in events if ordering.reaches_further(x)}
            self._changed.notify()

    @property
    def has_deferred(self) -> bool:
        return bool(self._floods.deferred)

    def deferred_with_room(self) -> list[Deferred]:
        """Returns the deferred entries to read again. Half the room is kept for new entries."""
        with self._changed:
            config, sizes = self._config, self._waiting_bytes
            # A held event may be waiting for one of them, and others for that event.
            lanes = [
                lane
                for lane in self._in_hand
                if self.held or max(sizes[lane], sizes.total() // 8) < config.batch_bytes // 2
            ]
            return self._floods.due(self._waiting, lanes)

    def resume(self, deferred: Sequence[Deferred], events: Sequence[ParsedEvent]) -> None:
        """Adds the events that were still in their lanes, of those that were read again."""
        with self._changed:
            self._floods.resumed(deferred)
            self._in_hand.subtract(each.share.lane for each in deferred)
            self._in_hand.update(each.entry.lane for each in events)
        self.add(events)

    def release(self, must_wait: Callable[[ParsedEvent], bool]) -> bool:
        """Lets those held events start that need wait no longer. Says whether there were any."""
        free = [name for name, each in self.held.items() if not must_wait(each)]
        with self._changed:
            for name in free:
                del self.held[name]
                self._changed.notify()
        return bool(free)

    def last_read(self) -> dict[int, str]:
        """Returns the last entry that was read, for each lane that has an event in hand."""
        with self._changed:
            return {lane: self._last_read[lane] for lane in +self._in_hand}

    def full_lanes(self) -> Collection[int]:
        """Returns the lanes of which enough is waiting, so that reading more would waste memory."""
        with self._changed:
            config, sizes = self._config, self._waiting_bytes.copy()
        if sizes.total() >= 8 * config.batch_bytes:
            return range(config.lanes)
        return [lane for lane, size in sizes.items() if size >= config.batch_bytes]

    def keep_only(self, lanes: Collection[int]) -> None:
        """Forgets what waits from any other lane, which another worker now reads."""
        with self._changed:
            if gone := (+self._in_hand).keys() - lanes:
                busy = {each.entry.lane for batch in self._under_way for each in batch.events}
                self._forget(gone - busy)

    def take(self, *, wait: float) -> Batch | None:
        """Returns the next batch, or None if there is none within `wait` seconds."""
        deadline = time.monotonic() + wait
        with self._changed:
            while True:
                now = time.monotonic()
                starts = [each.started for each in self._under_way if not each.is_large]
                pause = max(starts, default=0) + _OVERLAP_AFTER_SECONDS - now
                if pause <= 0 and (batch := self._next_batch(now)):
                    self._under_way.append(batch)
                    self._waiting_bytes -= self._bytes_by_lane(batch.events)
                    if self._waiting:
                        self._changed.notify()
                    return batch
                if now >= deadline:
                    return None
                self._changed.wait(pause if pause > 0 and self._waiting else deadline - now)

    def finish(self, batch: Batch) -> None:
        """Lets go of a batch. Those of its events that are not done go back to the front."""
        with self._changed:
            self._under_way.remove(batch)
            for each, reply_bytes in zip(batch.events, batch.progress.reply_bytes, strict=False):
                self._in_hand[each.entry.lane] -= 1
                self._note_size(each, reply_bytes)
            self._waiting[:0] = undone = batch.events[batch.progress.done :]
            self._waiting_bytes += self._bytes_by_lane(undone)
            self._finished.notify()

    def clear(self) -> bool:
        """Forgets what waits, which stays in its lanes, and lets the batches under way finish.

        It says whether there was anything in hand.
        """
        with self._finished:
            had_any = bool(self._waiting or self._under_way or self._floods.deferred)
            self._waiting = []
            while self._under_way:
                self._finished.wait()
                self._waiting = []
            self._floods.deferred = {}
            self._in_hand.clear()
            self._waiting_bytes.clear()
            self.held = {}
            return had_any

    def stuck(self, seconds: float) -> int:
        """Returns how many batches have been under way for longer than this."""
        with self._changed:
            return sum(time.monotonic() - each.started > seconds for each in self._under_way)

    def _forget(self, lanes: Collection[int]) -> None:
        # Rescued events are in order across lanes, so none of them may be left out.
        lanes = set(lanes) - {each.entry.lane for each in self._waiting if each.entry.rescued}
        self._waiting = [each for each in self._waiting if each.entry.lane not in lanes]
        self._floods.forget(lanes)
        for lane in lanes:
            del self._in_hand[lane], self._waiting_bytes[lane]

    def _bytes_by_lane(self, events: Sequence[ParsedEvent]) -> Counter[int]:
        least, sizes = self._config.least_event_bytes, Counter[int]()
        for each in events:
            sizes[each.entry.lane] += max(least, each.entry.size)
        return sizes

    def _note_size(self, event: ParsedEvent, size: int) -> None:
        if size >= _LARGE_BYTES:
            now = time.monotonic()
            self._large_until = {id: end for id, end in self._large_until.items() if end > now}
            self._large_until[event.session] = now + _LARGE_FOR_SECONDS

    def _next_batch(self, now: float) -> Batch | None:
        """Takes the first event that may start, and the others of its class that fit with it.

        It takes all that waits for a few sessions rather than a little for many, because each
        session's row is read and written once for a batch.
        """
        waiting_for = Counter(each.session for each in self._waiting)
        taken: set[str | None] = set()
        most = places = self._config.batch_size
        flooding = self._floods.crowding_out(now)
        busy = {each.session for batch in self._under_way for each in batch.events if each.session}
        # One large batch at a time bounds the worker's memory, and leaves threads for the rest.
        large_may_start = not any(each.is_large for each in self._under_way)
        batch, left, room = None, [], self._config.batch_bytes
        for index, each in enumerate(self._waiting):
            is_large = self._large_until.get(each.session, 0) > now or each.tenant in flooding
            fits = is_large == batch.is_large if batch else large_may_start or not is_large
            if self.held and each.entry.name in self.held:
                fits = False
                busy.update([each.session] if each.session else [])
            if not fits or each.session in busy or (places <= 0 and each.session not in taken):
                left.append(each)
                continue
            if each.session not in taken:
                taken.add(each.session)
                places -= waiting_for[each.session]
            batch = batch or Batch([], is_large)
            batch.events.append(each)
            room -= each.entry.size
            if each.tenant in flooding:
                most = min(most, _FLOOD_BATCH * len(flooding))
            if room <= 0 or len(batch.events) >= most:
                left += self._waiting[index + 1 :]
                break
        self._waiting = left
        return batch
