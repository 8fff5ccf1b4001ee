"""The part of a session that a context is made from: the latest compaction, and what follows."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter, is_
from typing import Any, NamedTuple

from offturn.cached import cached_property
from offturn.context.compaction.digest.notes import Notes
from offturn.context.compaction.summariser import HEADER, summary_message
from offturn.context.entries import HistoryEntry
from offturn.context.tokens.sizes import message_tokens
from offturn.jsonio import Json
from offturn.messages import Message, cached_on_message


@dataclass(frozen=True, kw_only=True)
class Compaction:
    """What stands in for every message up to a position. It needs no earlier compaction.

    It is a stored record whose fields are its keys: add fields with defaults, and never rename one.
    """

    number: int = 0
    upto: int = 0
    header: str = HEADER
    summary: str = ""
    """The text that is served: the written summary, then the digest."""
    written_summary: str = ""
    """What a model or a plug-in wrote about the messages up to `written_upto`."""
    written_upto: int = 0
    written_in: int = 0
    """The number of the first compaction that had this written summary."""
    notes: Notes = field(default_factory=Notes)
    """The notes from which the next digest goes on."""
    opening: Sequence[int] = ()
    """The positions of the session's first messages, where a trim keeps them whole."""
    pinned: Sequence[int] = ()
    """The positions of the latest ask and of a provider's compaction block, which stay."""
    leading_ask: int = 0
    """The position of the pinned ask if it opened the session, and so precedes the summary."""
    last_user: int = 0
    """The position of the last user message that it covers."""
    ask: str = ""
    """The latest substantive ask that it covers, for echoes."""
    open_calls: Sequence[str] = ()
    """The ids of the calls that it covers and whose results may still come."""
    raw_tokens: int = 0
    """The size of all the messages that it covers, as they were sent."""
    served_tokens: int = 0
    """The size of the same messages as they were served, which undoing it would bring back."""
    alternates: bool = True
    """Whether roles are made to alternate around it, which the first release did not do."""
    pads_reasoning: bool = False
    """Whether the provider demands a reasoning field in the replies that we write around it."""
    is_final: bool = False
    """Whether the gateway or its provider asked for it, so that a larger window keeps it."""

    @property
    def positions(self) -> set[int]:
        """The messages that it covers and that a context may still show."""
        return {*self.opening, *self.pinned, self.last_user} - {0}


class Tally(NamedTuple):
    """The sums and lists that the rules need of a whole history, kept up to date as it grows."""

    entries: Sequence[HistoryEntry] = ()
    """The entries that it has counted."""
    system_tokens: int = 0
    saved_tokens: int = 0
    hidden_tokens: int = 0
    """The size of what the proxy fetched for the model, which the caller never sent."""
    characters: int = 0
    """The text that the entries hold in memory."""
    rules: frozenset[str] = frozenset()
    """The fingerprints of the rules under which their overlays were made."""
    without_overlay: tuple[HistoryEntry, ...] = ()
    """Those with output that is long enough to shrink, and that nobody has tried to shrink."""
    provider_summaries: tuple[HistoryEntry, ...] = ()
    quoting: tuple[HistoryEntry, ...] = ()
    """Those that recall has added a quotation to."""
    whole_refs: frozenset[str] = frozenset()
    """The refs of the results that the model sees whole, and that a pointer may name."""
    dangling: tuple[HistoryEntry, ...] = ()
    """Those that point to a result which the model no longer sees whole."""

    def extended(
        self, entries: Sequence[HistoryEntry], is_pinned: Callable[[HistoryEntry], bool]
    ) -> "Tally":
        """Returns the tally of `entries`, which begin with those that this one has counted."""
        if not (new := entries[len(self.entries) :]):
            return self
        refs = [ref for each in new if not is_pinned(each) for ref in each.whole_refs]
        whole = self.whole_refs.union(refs) if refs else self.whole_refs
        system, saved, characters = self.system_tokens, self.saved_tokens, self.characters
        hidden = self.hidden_tokens
        rules, without_overlay, summaries, dangling = set(), [], [], []
        for each in new:
            system += each.tokens if each.is_system else 0
            saved += each.saved_tokens
            hidden += each.tokens + each.saved_tokens - each.sent_tokens
            characters += _message_characters(each.message)
            characters += sum([len(overlay.text) for overlay in each.overlay.results.values()])
            if each.overlay.rules is not None:
                rules.add(each.overlay.rules)
            elif each.long_output and not is_pinned(each):
                without_overlay.append(each)
            if each.message.compactions:
                summaries.append(each)
            if not whole.issuperset(each.points_to):
                dangling.append(each)
        return Tally(
            entries=entries,
            system_tokens=system,
            saved_tokens=saved,
            hidden_tokens=hidden,
            characters=characters,
            rules=self.rules | rules,
            without_overlay=(*self.without_overlay, *without_overlay),
            provider_summaries=(*self.provider_summaries, *summaries),
            quoting=(*self.quoting, *(each for each in new if each.overlay.recalled)),
            whole_refs=whole,
            dangling=(*self.dangling, *dangling),
        )


@dataclass(frozen=True, kw_only=True)
class History:
    """A session's active history: its prompts, its latest compaction, and the messages to serve."""

    system: Any = None
    system_basis: str = ""
    """The `basis` of thinking that followed the messages as they were sent, under this prompt."""
    tools: Sequence[Json] | None = None
    """The tool definitions that the session declared, if it did."""
    accepted_format: str | None = None
    """In a proxied session, the format in which the provider takes the call ids as they are."""
    compaction: Compaction = field(default_factory=Compaction)
    entries: Sequence[HistoryEntry] = ()
    """In order: the system messages and kept messages that the compaction covers, then the rest."""
    counted: tuple[Compaction, Tally] | None = field(default=None, compare=False, repr=False)
    """An earlier history's compaction and tally. They are used only if this one adds to it."""

    @cached_property
    def tally(self) -> Tally:
        compaction, tally = self.counted or (None, Tally())
        is_longer = len(self.entries) >= len(tally.entries) and compaction is self.compaction
        adds = is_longer and all(map(is_, self.entries, tally.entries))
        return (tally if adds else Tally()).extended(self.entries, self.is_pinned)

    def extended(self, new: Sequence[HistoryEntry], *, keep_last_user: bool) -> "History":
        """Returns the history with more entries at its end, at a cost that depends only on them."""
        # Entries that have no overlay yet are about to change, so the tally stops before them.
        counted = self.counted if self.tally.without_overlay else (self.compaction, self.tally)
        history = replace(self, entries=[*self.entries, *new], counted=counted)
        if self.shows_last_user and not keep_last_user:
            return history.under(self.compaction)
        return history

    def under(self, compaction: Compaction, *, keep_last_user: bool = False) -> "History":
        """Returns the history as it is once the compaction applies.

        A rewind can leave the latest user message behind the compaction, and it is then shown
        again. `keep_last_user` keeps it after newer ones come, so that the context only grows.
        """
        upto, kept = compaction.upto, {*compaction.opening, *compaction.pinned}
        later = (each for each in reversed(self.entries) if each.position > upto)
        if keep_last_user or not any(each.user_content for each in later):
            kept.add(compaction.last_user)
        split = self._count_upto(upto)
        covered = [each for each in self.entries[:split] if each.position in kept or each.is_system]
        entries = [*without_outdated_notices(covered), *self.entries[split:]]
        return replace(self, compaction=compaction, entries=entries)

    def with_entries(self, changed: Iterable[HistoryEntry]) -> "History":
        """Returns the history with these entries in place of those at their positions."""
        by_position = {each.position: each for each in changed}
        if not by_position:
            return self
        return replace(self, entries=[by_position.get(e.position, e) for e in self.entries])

    def raw_tokens(self, estimate: int) -> int:
        """Returns the size of the caller's own history, given the estimate of the context."""
        compaction = self.compaction
        added = sum(each.sent_tokens for each in self.covered if not each.is_system)
        if compaction.summary:
            added += message_tokens(summary_message(compaction.summary, compaction.header))
        added += self.tally.hidden_tokens
        return estimate + self.tally.saved_tokens + compaction.raw_tokens - added

    @property
    def shows_last_user(self) -> bool:
        return any(each.position == self.compaction.last_user for each in self.covered)

    @property
    def covered(self) -> Sequence[HistoryEntry]:
        """The entries that the compaction covers, and that are still shown."""
        return self.entries[: self._count_upto(self.compaction.upto)]

    @cached_property
    def tail(self) -> list[HistoryEntry]:
        """The entries after the compaction."""
        return list(self.entries[self._count_upto(self.compaction.upto) :])

    @cached_property
    def latest_user(self) -> HistoryEntry | None:
        return next((each for each in reversed(self.entries) if each.user_content), None)

    def is_pinned(self, entry: HistoryEntry) -> bool:
        """Whether the entry is here for its own words alone, without its calls and results."""
        covered = entry.position <= self.compaction.upto
        return covered and not entry.is_system and entry.position not in self.compaction.opening

    def _count_upto(self, position: int) -> int:
        return bisect_right(self.entries, position, key=attrgetter("position"))


def without_outdated_notices(entries: Sequence[HistoryEntry]) -> list[HistoryEntry]:
    """Keeps only the last of the reminders on each subject, such as the tokens that are left."""
    last = {each.notice_subject: each for each in entries}
    return [e for e in entries if e.notice_subject is None or e is last[e.notice_subject]]


@cached_on_message
def _message_characters(message: Message) -> int:
    return _characters(message.raw)


def _characters(value: Any) -> int:
    if isinstance(value, dict):
        return sum(map(_characters, value.values()))
    if isinstance(value, list):
        return sum(map(_characters, value))
    return len(value) if isinstance(value, str) else 8
