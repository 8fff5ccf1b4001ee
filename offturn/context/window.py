"""The part of a session that a context is made from: the latest cut, and what follows it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from offturn.context.summarise.digest import Note
from offturn.context.summarise.summariser import ref_of, summary_message
from offturn.context.tokens.sizes import message_tokens
from offturn.history import blocks, tools
from offturn.history.messages import is_system
from offturn.jsonio import Json


@dataclass(frozen=True)
class Entry:
    """A stored message, and the view in which it is served.

    A view may hold `rules`, the fingerprint of the settings that it was made under; `results` and
    `arguments`, what stands in for them, by their index; and `basis`, the context from which a
    model wrote the message's thinking.
    """

    position: int
    message: Json
    view: Json = field(default_factory=dict)

    @property
    def id(self) -> str:
        return f"m{self.position}"

    def ref(self, number: int) -> str:
        return ref_of(self.id, self.message, number)

    @cached_property
    def results(self) -> list[tools.Result]:
        return tools.results(self.message)

    def form(self, number: int) -> Json:
        """How a result was shortened: its `text`, `echo`, `points_to` and sizes; or empty."""
        found: Json = self.view.get("results", {}).get(str(number), {})
        return found

    @cached_property
    def bare(self) -> Json:
        return blocks.unmarked(self.message)

    @cached_property
    def shown(self) -> Json | None:
        """The message as a provider gets it, before calls and results are paired."""
        message = self.bare
        if self.view.get("results"):
            contents = {
                number: result.saying(form["text"] + form["echo"], keep_media="cap" not in form)
                for number, result in enumerate(tools.results(message))
                if (form := self.form(number))
            }
            message = tools.with_results(message, contents)
        if arguments := self.view.get("arguments"):
            changed = [
                call._replace(arguments=arguments.get(str(number), call.arguments))
                for number, call in enumerate(tools.calls(message))
            ]
            message = tools.with_calls(message, changed)
        return blocks.sendable(message)

    @cached_property
    def tokens(self) -> int:
        """Its size after a compaction, which takes its thinking."""
        return message_tokens(blocks.without_thinking(self.shown)) if self.shown else 0

    @property
    def saved_tokens(self) -> int:
        if self.view.get("arguments"):
            return message_tokens(blocks.without_thinking(self.message)) - self.tokens
        return sum(form["before"] - form["after"] for form in self.view.get("results", {}).values())

    @cached_property
    def said(self) -> Json | None:
        """What a user message says beside its results."""
        if self.message["role"] != "user" or self.shown is None:
            return None
        return tools.without_results(self.shown)

    @property
    def is_system(self) -> bool:
        return is_system(self.message)


@dataclass(frozen=True, kw_only=True)
class Cut:
    """What stands in for every message up to a position. It needs no earlier cut."""

    number: int = 0
    upto: int = 0
    summary: str = ""
    written: str = ""
    """What a model or a plug-in wrote, of the messages up to `written_upto`."""
    written_upto: int = 0
    written_in: int = 0
    """The number of the cut that first had it."""
    notes: Sequence[Note] = ()
    """The digest of the messages after those."""
    first: Sequence[int] = ()
    """Opening messages that stay whole."""
    pins: Sequence[int] = ()
    """Messages whose own words stay: the latest ask, and a provider's compaction block."""
    last_user: int = 0
    ask: str = ""
    """The latest substantive ask that it covers, for echoes."""
    awaited: Sequence[str] = ()
    """Ids of the calls that it covers and whose results may still come."""
    raw_tokens: int = 0

    def to_json(self) -> Json:
        return dict(vars(self))

    @classmethod
    def from_json(cls, fields: Json) -> "Cut":
        return cls(**{**fields, "notes": [Note(*note) for note in fields["notes"]]})

    @property
    def positions(self) -> set[int]:
        """The messages that it covers and that a context may still show."""
        return {*self.first, *self.pins, self.last_user} - {0}


@dataclass(frozen=True, kw_only=True)
class Window:
    system: Any = None
    system_basis: str = ""
    """The basis of thinking that was written under this prompt before any context was served."""
    cut: Cut = field(default_factory=Cut)
    entries: Sequence[Entry] = ()
    """In order: of what the cut covers, the system messages and what it keeps; then the rest."""

    def under(self, cut: Cut, *, recall: bool = False) -> "Window":
        """The window once `cut` applies.

        A rewind can leave the latest user message behind the cut. It is then recalled, and
        `recall` keeps it there after newer ones come, so that the context only grows.
        """
        kept = {*cut.first, *cut.pins}
        if recall or not any(each.position > cut.upto and each.said for each in self.entries):
            kept.add(cut.last_user)
        entries = [
            each
            for each in self.entries
            if each.position > cut.upto or each.position in kept or each.is_system
        ]
        return replace(self, cut=cut, entries=entries)

    def raw_tokens(self, estimate: int) -> int:
        """The size of the whole transcript, given that of the context made from this window."""
        covered = [each for each in self.entries if each.position <= self.cut.upto]
        shown = sum(each.tokens for each in covered if not each.is_system)
        if self.cut.summary:
            shown += message_tokens(summary_message(self.cut.summary))
        saved = sum(each.saved_tokens for each in self.tail if each.view)
        return estimate - shown + self.cut.raw_tokens + saved

    @property
    def recalls(self) -> bool:
        return any(each.position == self.cut.last_user for each in self.entries)

    @cached_property
    def tail(self) -> list[Entry]:
        return [each for each in self.entries if each.position > self.cut.upto]

    @cached_property
    def latest_user(self) -> Entry | None:
        return next((each for each in reversed(self.entries) if each.said), None)

    def is_pinned(self, entry: Entry) -> bool:
        """Whether it is here for its own words alone, without its calls and results."""
        covered = entry.position <= self.cut.upto
        return covered and not entry.is_system and entry.position not in self.cut.first


def shown(entries: Iterable[Entry]) -> list[Json]:
    """One message for each entry, so that indexes agree."""
    return [each.shown or {"role": "user", "content": None} for each in entries]
