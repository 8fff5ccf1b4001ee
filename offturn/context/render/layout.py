"""Decides where each entry of a history stands in its context: at the front, or in its place."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

from offturn.context.entries import HistoryEntry
from offturn.context.history import History
from offturn.messages import Format, Message, Pairing, new_message, traits
from offturn.messages.arrangement import CallIds, interrupts
from offturn.messages.formats import placement

BLANK_ASK = "[The user sent an empty message.]"

Body = Sequence[tuple[int, Message]]
"""Messages in order, each with the index of its entry in the history."""

_BLANK_ASK = new_message("user", BLANK_ASK)


@dataclass(frozen=True)
class Layout:
    history: History
    format: Format | None

    def new_call_ids(self) -> CallIds:
        """Returns what names the calls. It renames none that the caller's provider has accepted."""
        return CallIds(
            as_sent=self.format is not None and self.format == self.history.accepted_format
        )

    def hoisted(self, start: int = 0) -> Iterator[tuple[int, Message]]:
        """Yields the system messages that go to the front, from the entry at `start` on."""
        for index, entry in enumerate(self.history.entries[start:], start):
            if entry.is_system and entry.served and self._is_hoisted(index):
                yield index, entry.served

    def provider_summaries(self) -> Iterator[tuple[int, Message]]:
        """Yields the provider's own summaries that a compaction covers, which come next."""
        for index, entry in self._covered():
            if self.history.is_pinned(entry) and (served := entry.served) and served.compactions:
                yield index, served.with_content(served.compactions) if served.content else served

    def leading_ask(self) -> Iterator[tuple[int, Message]]:
        """Yields the ask that goes in front of the summary, if there is one."""
        for index, entry in self._covered():
            if self._leads(entry) and entry.user_content:
                yield index, entry.user_content

    def displaced(self) -> Iterator[HistoryEntry]:
        """Yields the system messages whose place was compacted, and that cannot go to the front."""
        last_user = self.history.compaction.last_user
        for index, entry in self._covered():
            has_ended = entry.position < last_user and placement.lasts_one_turn(entry.message)
            if entry.is_system and not has_ended and not self._is_hoisted(index):
                yield entry

    def body(self, start: int, role: str) -> Iterator[tuple[int, Message]]:
        """Yields the messages that keep their place. `role` is that of the one before `start`.

        A blank ask is left out, unless the model would then be asked to carry on with its own last
        message. A note takes its place there.
        """
        blank_ask: int | None = None
        for index, entry in enumerate(self.history.entries[start:], start):
            if (message := self._in_place(index)) is None:
                is_blank_ask = entry.message.role == "user" and entry.served is None
                if is_blank_ask and role in ("", "assistant"):
                    blank_ask = index
                continue
            if not entry.is_system:
                if blank_ask is not None and message.role == "assistant":
                    yield blank_ask, _BLANK_ASK
                # A result follows each call, if only a stand-in.
                role, blank_ask = "tool" if message.calls else message.role, None
            yield index, message
        if blank_ask is not None:
            yield blank_ask, _BLANK_ASK

    def last_clean_break(self, body: Body) -> int:
        """Returns where the last reply begins that nothing before it depends on, or else 0."""
        pairing = Pairing(message for _, message in body)
        boundaries = set(pairing.boundaries(whole=True))
        for at in reversed(range(1, len(body))):
            begins_reply = body[at][1].role == "assistant" and body[at - 1][1].role != "assistant"
            if at not in boundaries or not begins_reply:
                continue
            if body[at - 1][1].is_system or self._is_covered(self.history.entries[body[at][0]]):
                continue
            # A provider's own call is left out once a person writes, so it is unsettled until then.
            latest = max((i for i in pairing.open_server_calls.values() if i < at), default=None)
            if latest is None or any(interrupts(message) for _, message in body[latest:at]):
                return at
        return 0

    def reaches_back(self, start: int, unanswered: Set[str]) -> bool:
        """Whether an entry from `start` on changes what stands before it.

        `unanswered` are the ids of the earlier calls that had no final result.
        """
        if any(self.hoisted(start)):
            return True
        if not unanswered:
            return False
        pairing = Pairing(each.served for each in self.history.entries[start:] if each.served)
        orphans = [
            result.call_id
            for index, message in enumerate(pairing.messages)
            for number, result in enumerate(message.results)
            if (index, number) not in pairing.call_of
        ]
        return not unanswered.isdisjoint([*orphans, *pairing.orphan_server_results])

    def _in_place(self, index: int) -> Message | None:
        entry = self.history.entries[index]
        if entry.is_system:
            return None if self._is_covered(entry) or self._is_hoisted(index) else entry.served
        if self.history.is_pinned(entry):
            return None if entry.message.compactions or self._leads(entry) else entry.user_content
        is_empty = entry.served is None and entry.message.raw_content == ""
        if is_empty and traits(self.format).takes_empty_message:
            return entry.unmarked
        return entry.served

    def _is_hoisted(self, index: int) -> bool:
        entries = self.history.entries
        entry, covered = entries[index], self._is_covered(entries[index])
        if not traits(self.format).system_messages_join_the_field:
            return covered
        if not placement.fits_system_field(entry.message):
            return False
        is_declared = entry.overlay.format == self.format
        return covered or not is_declared or all(entries[i].is_system for i in range(index))

    def _leads(self, entry: HistoryEntry) -> bool:
        compaction = self.history.compaction
        return entry.position == compaction.leading_ask and bool(compaction.summary)

    def _is_covered(self, entry: HistoryEntry) -> bool:
        return entry.position <= self.history.compaction.upto

    def _covered(self) -> Iterator[tuple[int, HistoryEntry]]:
        for index, entry in enumerate(self.history.entries):
            if not self._is_covered(entry):
                return
            yield index, entry
