"""Puts updates in order, once each, however they arrive. It does no I/O.

Live updates may come twice, late or never. `UpdateOrder` says which stored updates it needs to
fill a hole, and whoever drives it fetches them:

    order.add(update)
    while read := order.next_read():
        order.take(read, await fetch(read.event))
    ...  # hand over order.ready

A fetch may fail or be cancelled at any point. The same read is then asked for again.
"""

import json
from collections import OrderedDict, deque
from dataclasses import dataclass

from offturn.errors import Gap
from offturn.jsonio import Json

StreamId = tuple[int, ...]
"""The id of an entry in a Redis stream, as numbers that sort in the stream's order."""

_REMEMBERED_SESSIONS = 50_000


def stream_id(text: str | bytes) -> StreamId:
    return tuple(map(int, (text.decode() if isinstance(text, bytes) else text).split("-")))


@dataclass(frozen=True, slots=True)
class Read:
    """A page of stored updates that is needed before the order can go on."""

    session: str
    after_seq: int
    waiting: Json | None = None
    """The live update that the page is read for, if there is one."""

    @property
    def event(self) -> Json:
        return {"type": "updates", "session": self.session, "after_seq": self.after_seq}


class UpdateOrder:
    def __init__(self) -> None:
        self.ready: deque[Json] = deque()
        """The updates that can be handed over, oldest first."""
        self._arrived: deque[Json] = deque()
        self._behind: set[str] = set()
        self._seqs: OrderedDict[str, int] = OrderedDict()
        self._newest: dict[str, int] = {}
        """A hash of the last update that became ready, for each session."""

    @property
    def is_idle(self) -> bool:
        """Whether nothing more will become ready until an update is added."""
        return not self._arrived and not self._behind

    def seq(self, session: str) -> int | None:
        """Returns the number of the session's last update that became ready or was skipped."""
        return self._seqs.get(session)

    def start(self, session: str, after_seq: int) -> None:
        """Sets where a session's updates go on from. Without this, its first live update does."""
        if self._seqs.get(session) != after_seq:
            self._newest.pop(session, None)
        self._seqs[session] = after_seq
        self._seqs.move_to_end(session)
        if len(self._seqs) > _REMEMBERED_SESSIONS:
            self._newest.pop(self._seqs.popitem(last=False)[0], None)

    def add(self, update: Json) -> None:
        self._arrived.append(update)

    def fall_behind(self, session: str) -> None:
        """Notes that live updates of a started session may have been missed."""
        self._behind.add(session)

    def next_read(self) -> Read | None:
        """Moves what it can to `ready`, and returns the read that it needs to go on, if any.

        It asks for none while updates are ready, so that those are handed over before a `Gap`.
        """
        read = None
        while self._arrived and read is None:
            update = self._arrived[0]
            session, known = update["session"], self._seqs.get(update["session"])
            if known is not None and update["seq"] > known + 1:
                read = Read(session, known, update)
            elif known is not None and update["seq"] <= known and not self._is_newest(update):
                read = Read(session, known - 1, update)
            else:
                self._accept(self._arrived.popleft())
        if read is None and self._behind:
            session = next(iter(self._behind))
            read = Read(session, self._seqs[session])
        return None if self.ready else read

    def take(self, read: Read, page: Json | Gap) -> None:
        """Takes the reply to a read, or the `Gap` that refused it.

        It raises `Gap` once for updates that are lost, and then goes on with those that are not.
        """
        if read.waiting and read.waiting["seq"] <= read.after_seq + 1:
            self._check_repeat(read.waiting, page)
        else:
            self._fill(read, page)

    def _fill(self, read: Read, page: Json | Gap) -> None:
        session, seq = read.session, read.after_seq
        if isinstance(page, Gap):
            self.start(session, max(seq + 1, page.details["first_seq"] - 1))
            raise Gap(page.message, **page.details | {"session": session})
        for update in page["updates"]:
            self._accept(update)
        if not page["updates"] or self._seqs[session] >= page["seq"]:
            self._behind.discard(session)
        if page["seq"] < seq or (read.waiting and not page["updates"]):
            # The store was replaced, or has dropped the session. Waiting would be for ever.
            first = read.waiting["seq"] if read.waiting else page["seq"] + 1
            self.start(session, first - 1)
            message = f"The service does not know the updates after {seq}."
            raise Gap(message, session=session, first_seq=first)

    def _check_repeat(self, update: Json, page: Json | Gap) -> None:
        """Drops an update that is a repeat, or raises `Gap` if it is new in a store that went back.

        Workers skip the numbers that Redis has seen, so that takes the loss of both at once.
        """
        session = update["session"]
        if not isinstance(page, Gap):
            stored = next(iter(page["updates"]), None)
            comparable = stored and stored["type"] != "erased" and session in self._newest
            if not stored or (comparable and not self._is_newest(stored)):
                self.start(session, update["seq"] - 1)
                message = "The service has gone back to an earlier state of this session."
                raise Gap(message, session=session, first_seq=update["seq"])
        self._arrived.popleft()

    def _accept(self, update: Json) -> None:
        if update["seq"] > self._seqs.get(update["session"], 0):
            self.ready.append(update)
            self.start(update["session"], update["seq"])
            self._newest[update["session"]] = _hash(update)

    def _is_newest(self, update: Json) -> bool:
        return self._newest.get(update["session"]) == _hash(update)


def _hash(update: Json) -> int:
    return hash(json.dumps(update, sort_keys=True))
