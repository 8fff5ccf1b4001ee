"""A stored message together with the overlay in which it is served."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from offturn.cached import cached_property
from offturn.context.compaction.summariser import ref_of
from offturn.context.overlays import Overlay, Recalled, Reduction
from offturn.context.tokens.sizes import message_tokens
from offturn.jsonio import Json
from offturn.messages import (
    DEFAULT_FORMAT,
    Message,
    Pairing,
    Result,
    Text,
    new_message,
    parse,
    sendable,
)
from offturn.messages.formats import FORMATS
from offturn.messages.kinds import notice_subject, person_steps_in, points_back
from offturn.messages.speakers import label_of, with_label

SHORT = 200
"""Output with fewer characters than this is never made smaller."""

_WORTH_UNLOADING = 4000
"""A result that shrank by fewer tokens stays in memory, since later output may repeat it."""
_NOTHING = new_message("user", None)

LoadOriginal = Callable[[int], Json]
"""Reads the stored message at a position."""


@dataclass(frozen=True)
class HistoryEntry:
    """One message of a history. Its sizes are cached, so that fitting it again costs little."""

    position: int
    message: Message
    """The stored message or, if `is_reduced`, its `reduced_form()`."""
    overlay: Overlay = field(default_factory=Overlay)
    at: float | None = None
    """When the message was sent, in seconds since 1970."""
    is_reduced: bool = False
    """Whether the original is left in the store, to save memory."""
    names_speaker: bool = False
    """Whether a user message is served under its speaker's label, as in a group chat."""

    @property
    def id(self) -> str:
        return f"m{self.position}"

    def ref(self, number: int) -> str:
        """Returns the name by which the model fetches one of the message's results."""
        return ref_of(self.id, self.message, number)

    def original(self, load_original: LoadOriginal) -> Message:
        """Returns the message as it was sent. For a reduced one, this reads the store each time."""
        if not self.is_reduced:
            return self.message
        return parse(load_original(self.position), self.overlay.format)

    def reduced_form(self) -> Message | None:
        """Returns the message with its reductions applied, or None if those save little.

        An entry made of that message and the same overlay is served exactly as this one.
        """
        overlay = self.overlay
        only_shrunk = all(each.reduction is Reduction.SHRUNK for each in overlay.results.values())
        is_small = only_shrunk and not (overlay.media or overlay.arguments)
        if is_small and not self.is_reduced and self.saved_tokens < _WORTH_UNLOADING:
            return None
        meta = self.message.raw.get("meta")
        return self.reduced.with_raw({**self.reduced.raw, "meta": meta}) if meta else self.reduced

    def with_overlay(self, overlay: Overlay, original: Message) -> "HistoryEntry":
        """Returns the entry under another overlay, given the message as it was sent."""
        if overlay == self.overlay:
            return self
        if not overlay.tokens_before and (overlay.reduces or overlay.recalled or overlay.volatile):
            overlay = replace(
                overlay, tokens_before=message_tokens(original.without_signed_reasoning)
            )
        whole = replace(self, message=original, overlay=overlay, is_reduced=False)
        reduced = whole.reduced_form() if self.is_reduced else None
        return replace(self, message=reduced, overlay=overlay) if reduced else whole

    def with_additions(self, *, recalled: Recalled | None, volatile: str) -> "HistoryEntry":
        """Returns the entry with this text added to it, for which no original is needed."""
        overlay = replace(self.overlay, recalled=recalled, volatile=volatile)
        return (
            replace(self, overlay=overlay)
            if self.is_reduced
            else self.with_overlay(overlay, self.message)
        )

    @cached_property
    def results(self) -> Sequence[Result]:
        return self.message.results

    @cached_property
    def unmarked(self) -> Message:
        return self.message.unmarked

    @cached_property
    def reduced(self) -> Message:
        """The message with the results, arguments and media that its overlay gives it."""
        if self.is_reduced or not self.overlay.reduces:
            return self.unmarked
        return _reduce(self.unmarked, self.overlay)

    @cached_property
    def served(self) -> Message | None:
        """The message as a provider gets it, before calls and results are paired."""
        message, overlay = self.reduced, self.overlay
        if self.names_speaker:
            message = with_label(message, label_of(self.message))
        if overlay.recalled and overlay.recalled.text:
            message = _with_quotation(message, overlay.recalled.text)
        if overlay.volatile:
            message = message.with_text_appended(overlay.volatile)
        return sendable(message)

    @cached_property
    def tokens(self) -> int:
        """Its size without its signed reasoning, which a compaction drops."""
        return message_tokens(self.served.without_signed_reasoning) if self.served else 0

    @cached_property
    def saved_tokens(self) -> int:
        """How much smaller the overlay makes the message. Recalled text makes this negative."""
        overlay = self.overlay
        if not (overlay.arguments or overlay.media or overlay.recalled):
            return sum(each.tokens_before - each.tokens_after for each in overlay.results.values())
        before = overlay.tokens_before or message_tokens(self.message.without_signed_reasoning)
        return before - self.tokens

    @property
    def sent_tokens(self) -> int:
        """Its size in the caller's own history, which lacks what the proxy fetched."""
        return 0 if self.message.is_hidden and self.results else self.tokens + self.saved_tokens

    @cached_property
    def notice_subject(self) -> str | None:
        return notice_subject(self.message) if self.is_system else None

    @cached_property
    def user_content(self) -> Message | None:
        """A user message as it is served, without its tool results. Other messages have none."""
        if self.message.role != "user" or self.served is None:
            return None
        return self.served.without_results

    @cached_property
    def puts_ask_in_doubt(self) -> bool:
        return person_steps_in(self.message)

    @cached_property
    def is_system(self) -> bool:
        return self.message.is_system

    @cached_property
    def long_output(self) -> int:
        """The characters of the original results that need an overlay."""
        if self.is_reduced:
            return 4 * sum(each.tokens_before for each in self.overlay.results.values())
        return sum(len(each.text) for each in self.results if needs_overlay(each))

    @cached_property
    def points_to(self) -> tuple[str, ...]:
        """The refs of the earlier results that its own results rely on."""
        return tuple(ref for each in self.overlay.results.values() for ref in each.points_to)

    @cached_property
    def whole_refs(self) -> tuple[str, ...]:
        """The refs of its results that a later pointer may name."""
        overlays = (self.overlay.results.get(number) for number in range(len(self.results)))
        return tuple(self.ref(n) for n, each in enumerate(overlays) if not each or each.shows_all)


def needs_overlay(result: Result) -> bool:
    """Whether a result is long enough to shrink, or points to one that may be left out."""
    return len(result.text) >= SHORT or points_back(result)


def served(entries: Iterable[HistoryEntry]) -> list[Message]:
    """Returns one message for each entry, so that indexes agree."""
    return [each.served or _NOTHING for each in entries]


def pairing_from(entries: Sequence[HistoryEntry], start: int) -> tuple[Pairing, int]:
    """Pairs the results from index `start` on, reading back only as far as their calls.

    Returns the pairing, and the index of the entry that is its first message.
    """
    unmatched: set[str] = set()
    first = len(entries)
    while first > 0 and (first > start or unmatched):
        first -= 1
        message = entries[first].message
        unmatched.difference_update(call.id for call in message.calls)
        if first >= start:
            unmatched.update(result.call_id for result in message.results)
    return Pairing(each.message for each in entries[first:]), first


def _reduce(message: Message, overlay: Overlay) -> Message:
    notes = {id(message.media[number]): note for number, note in overlay.media.items()}
    reduced = message.with_media_replaced(overlay.media).with_arguments(overlay.arguments)
    for number, each in overlay.results.items():
        keeps_media = each.reduction is Reduction.SHRUNK
        parts = message.results[number].parts if keeps_media else ()
        lines = [
            each.text + each.note + each.echo,
            *(notes[id(part)] for part in parts if id(part) in notes),
        ]
        reduced = reduced.with_result_text(number, "\n".join(lines), keep_media=keeps_media)
    return reduced


def _with_quotation(message: Message, text: str) -> Message:
    """Puts the text in front of a user's own words, and behind any results, which must be first."""
    if isinstance(message.raw_content, str):
        return message.with_content(f"{text}\n\n{message.raw_content}")
    quotation = Text(text, FORMATS[message.format or DEFAULT_FORMAT].text_block(text, "user"))
    own = [part for part in message.content if not isinstance(part, Result)]
    return message.with_content([*message.results, quotation, *own])
