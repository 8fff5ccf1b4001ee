"""Makes the overlays of new messages: shrinks their results, and truncates what cannot fit."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from hashlib import blake2b, sha256
from itertools import chain, islice

from offturn.context.compaction.digest.digest import without_missing_tools
from offturn.context.entries import SHORT, HistoryEntry, pairing_from
from offturn.context.history import History
from offturn.context.options import FitOptions
from offturn.context.overlays import Overlay, Reduction, ResultOverlay
from offturn.context.steps.echo import MIN_DISTANCE, UNKNOWN_ASK, echo, is_agreement
from offturn.context.steps.markers import Retrieval, arguments_note, with_note
from offturn.context.steps.stubs import overlay_of_stub
from offturn.context.steps.truncate import Cap, goes_last, truncate_result, without_long_arguments
from offturn.context.tokens.sizes import parts_tokens, text_tokens, value_tokens
from offturn.jsonio import Json
from offturn.messages import Call, Message, Result, Text, kinds
from offturn.messages.asks import ask_of, is_from_person
from offturn.messages.tool_calls import info_of
from offturn.settings import SessionSettings
from offturn.tool_names import FETCH_TOOL

# A new result is compared with this many earlier ones, unless they are very long.
_EARLIER_OUTPUTS = 64
_EARLIER_CHARACTERS = 2**20
# Few of those may need their original to be loaded, and only small ones.
_LOADED_OUTPUTS = 2
_LOADED_TOKENS = 25_000
_KEPT_SHARE = 0.6
"""A result that is more than output is truncated only above this share of the limit."""

Outputs = Iterable[tuple[str, str]]
"""The refs and original texts of results, newest first."""
_Output = tuple[str, int, str | None]
"""A result's ref, its number in its message, and its original text if that is in memory."""


def rules_of(settings: SessionSettings, tools: Sequence[Json] | None = None) -> str:
    """Returns a fingerprint of all that overlays depend on. If it changes, they are remade."""
    return _fingerprint(settings, Retrieval.of(settings, tools).tool)


@lru_cache(maxsize=1024)
def _fingerprint(settings: SessionSettings, tool: str | None) -> str:
    # The constants were settings once, and stored fingerprints include them.
    echoes = [settings.echo, 0.3, 500, 200, False]
    rules: tuple[object, ...] = (settings.shrink, settings.exempt_tools, settings.limit, echoes)
    later = (tool, settings.set_aside, settings.max_bytes, settings.max_images)
    # At their defaults these are left out, so that the first release's overlays stay valid.
    if later != (FETCH_TOOL, True, None, None):
        rules += later
    return sha256(ascii(rules).encode()).hexdigest()[:8]


def unshrunk_characters(entry: HistoryEntry, rules: str) -> int:
    """Returns the characters of output that the entry has no overlay of yet, or an outdated one."""
    made_under = entry.overlay.rules
    return 0 if made_under == rules else entry.long_output or int(made_under is not None)


def unshrunk_entries(history: History, rules: str) -> Sequence[HistoryEntry]:
    if history.tally.rules <= {rules}:
        return history.tally.without_overlay
    return [each for each in history.entries if unshrunk_characters(each, rules)]


def latest_ask(entries: Sequence[HistoryEntry], settings: SessionSettings) -> str:
    asks = (_ask_in(each, settings) for each in reversed(entries))
    return next(filter(None, asks), "")


def shrink_new_results(history: History, options: FitOptions, cap: Cap | None = None) -> History:
    """Returns the history with every overlay made. Unchanged entries are the same objects."""
    history = _without_missing_tools(history, options.settings)
    rules, entries = rules_of(options.settings, history.tools), history.entries
    needy = [*unshrunk_entries(history, rules), *history.tally.dangling]
    if cap:
        needy += [each for each in entries if each.position > cap.after]
    first = min((each.position for each in needy if not history.is_pinned(each)), default=None)
    if first is None:
        return history
    start = bisect_left(entries, first, key=lambda each: each.position)
    return replace(history, entries=_Walk(history, options, start, cap).run())


def _without_missing_tools(history: History, settings: SessionSettings) -> History:
    if not (summary := history.compaction.summary):
        return history
    retrieval = Retrieval.of(settings, history.tools)
    mended = without_missing_tools(summary, retrieval.tool, retrieval.search_tool)
    if len(mended) == len(summary):
        return history
    return replace(history, compaction=replace(history.compaction, summary=mended))


def _ask_in(entry: HistoryEntry, settings: SessionSettings) -> str:
    """Returns what the person said, or "" if the ask before this entry still stands."""
    if entry.user_content:
        if (ask := ask_of(entry.message, settings)) and not is_agreement(ask):
            return ask
        if not ask and is_from_person(entry.message, settings):
            return UNKNOWN_ASK  # Such as an image alone.
    return UNKNOWN_ASK if entry.puts_ask_in_doubt else ""


def _checksum(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()


class _Walk:
    """Goes through the entries from `start` on, knowing at each what the model has seen by then."""

    def __init__(self, history: History, options: FitOptions, start: int, cap: Cap | None) -> None:
        settings = options.settings
        self._history, self._settings, self._options = history, settings, options
        self._cap = cap
        self._rules = rules_of(settings, history.tools)
        self._rules_with_tool = _fingerprint(settings, FETCH_TOOL)
        self._retrieval = Retrieval.of(settings, history.tools)
        self._pairing, self._paired_from = pairing_from(history.entries, start)
        self._seen = list(history.entries[:start])
        self._outputs: dict[int, list[_Output]] = {}
        """By an entry's index, those of its results that the model sees whole."""
        later = (ref for each in history.entries[start:] for ref in each.whole_refs)
        self._whole = set(history.tally.whole_refs.difference(later))
        self._ask = latest_ask(self._seen, settings) or history.compaction.ask

    def run(self) -> list[HistoryEntry]:
        for entry in self._history.entries[len(self._seen) :]:
            self._ask = _ask_in(entry, self._settings) or self._ask
            if not self._history.is_pinned(entry):
                entry = self._with_overlay(entry)
                self._whole.update(entry.whole_refs)
            self._seen.append(entry)
        return self._seen

    def _with_overlay(self, entry: HistoryEntry) -> HistoryEntry:
        if self._outlives_fetch_tool(entry.overlay):
            entry = replace(entry, overlay=replace(entry.overlay, rules=self._rules))
        overlay = entry.overlay
        cap = self._cap if self._cap and entry.position > self._cap.after else None
        if cap and entry.tokens <= cap.above:
            cap = None
        is_new = bool(unshrunk_characters(entry, self._rules))
        notes = self._missing_notes(entry, is_new)
        if not (is_new or cap or notes or not self._whole.issuperset(entry.points_to)):
            return entry
        original = entry.original(self._options.load_original)
        if is_new:
            overlay = replace(overlay, results={}, arguments={}, media={})
        results = self._results(entry, original, dict(overlay.results), is_new, cap)
        for number, note in notes.items():
            results[number] = with_note(results.get(number), original.results[number], note)
        arguments = dict(overlay.arguments)
        for number, call in enumerate(original.calls if cap and not original.is_pinned else ()):
            is_large = cap and value_tokens(call.arguments) > cap.above
            if is_large and not call.has_fixed_arguments:
                arguments[number] = without_long_arguments(call)
        overlay = replace(overlay, results=results, arguments=arguments)
        if is_new or overlay.reduces:
            overlay = replace(overlay, rules=self._rules)
        return entry.with_overlay(overlay, original)

    def _outlives_fetch_tool(self, overlay: Overlay) -> bool:
        """Returns true if only the loss of the tool outdates the overlay, and it never named that.

        Such an overlay is kept, since one that is made anew might differ and break the prompt
        cache.
        """
        if (
            self._retrieval.tool
            or overlay.rules != self._rules_with_tool
            or overlay.arguments
            or overlay.media
        ):
            return False
        return not any(FETCH_TOOL in each.text + each.note for each in overlay.results.values())

    def _missing_notes(self, entry: HistoryEntry, is_new: bool) -> dict[int, str]:
        """Returns the note that each result needs because its call has lost some arguments."""
        notes = {}
        for number in range(len(entry.results)):
            place = len(self._seen) - self._paired_from, number
            overlay = entry.overlay.results.get(number)
            called = self._pairing.call_of.get(place)
            if (
                not called
                or self._pairing.is_exact(place)
                or (overlay and overlay.note and not is_new)
            ):
                continue
            caller = self._seen[self._paired_from + called[0]]
            if (kept := caller.overlay.arguments.get(called[1])) is not None:
                call = caller.original(self._options.load_original).calls[called[1]]
                notes[number] = arguments_note(call, kept, caller.id, self._retrieval)
        return {number: note for number, note in notes.items() if note}

    def _results(
        self,
        entry: HistoryEntry,
        original: Message,
        overlays: dict[int, ResultOverlay],
        is_new: bool,
        cap: Cap | None,
    ) -> dict[int, ResultOverlay]:
        distance = self._distance()
        siblings: list[tuple[str, str]] = []
        for number, result in enumerate(original.results):
            place, ref = (len(self._seen) - self._paired_from, number), entry.ref(number)
            if self._pairing.is_exact(place):
                continue
            overlay, call = overlays.pop(number, None), self._pairing.call_for(place)
            note, is_kept = overlay.note if overlay else "", goes_last(entry, call, result)
            if not is_kept and (
                is_new or (overlay and not self._whole.issuperset(overlay.points_to))
            ):
                earlier = chain(reversed(siblings), self._earlier_outputs(result.text))
                overlay = self._shrunk(result, call, ref, earlier)
                overlay = overlay and self._finished(overlay, result, distance)
            size = overlay.tokens_after if overlay else parts_tokens(result.parts)
            if cap and size > max(cap.above, is_kept * _KEPT_SHARE * self._settings.limit):
                if not self._retrieval.tool and (
                    not overlay or overlay.reduction is Reduction.SHRUNK
                ):
                    # Something has to go now, and a shrinker chooses it better than an excerpt.
                    overlay = self._shrunk(result, call, ref, (), forced=True) or overlay
                overlay = truncate_result(result, overlay, ref, cap.to, self._ask, self._retrieval)
                overlay = self._finished(overlay, result, distance, most=cap.to)
                size = overlay.tokens_after
            if note:
                overlay = with_note(overlay, result, note)
            if overlay:
                overlays[number] = overlay
            if call and (not overlay or overlay.shows_all):
                self._whole.add(ref)
                siblings.append((ref, result.text))
            distance = 0 if overlay and overlay.echo else distance + size
        return overlays

    def _shrunk(
        self, result: Result, call: Call | None, ref: str, earlier: Outputs, *, forced: bool = False
    ) -> ResultOverlay | None:
        """Returns the result's overlay, if any. Unless `forced`, what it drops can be fetched."""
        if call and kinds.points_back(result) and not forced:
            return overlay_of_stub(result, call, self._seen, self._history, self._options)
        settings, text, tool = self._settings, result.text, self._retrieval.tool
        is_exempt = call is not None and call.name in settings.exempt_tools
        if is_exempt or not settings.shrink or len(text) < SHORT:
            return None
        shrunk = self._options.shrink_with(
            text,
            ref=ref,
            earlier=dict(reversed(list(islice(earlier, _EARLIER_OUTPUTS)))),
            shrinkers=self._options.shrinkers,
            call=info_of(call) if call else None,
            lossless=not (tool or forced),
            retrieval_tool=tool,
        )
        if shrunk is None:
            return None
        return ResultOverlay(text=shrunk.text, points_to=shrunk.points_to, checksum=_checksum(text))

    def _earlier_outputs(self, text: str) -> Outputs:
        """Yields the outputs in earlier messages that the model sees whole."""
        loads, checksum = _LOADED_OUTPUTS, ""
        for index in reversed(range(len(self._seen))):
            if (outputs := self._outputs.get(index)) is None:
                outputs = self._outputs[index] = list(self._whole_outputs(index))
            for ref, number, other in outputs:
                if other is None:
                    entry, checksum = self._seen[index], checksum or _checksum(text)
                    if entry.overlay.results[number].checksum == checksum:
                        other = text
                    elif loads and entry.overlay.tokens_before <= _LOADED_TOKENS:
                        original = entry.original(self._options.load_original)
                        other, loads = original.results[number].text, loads - 1
                    else:
                        continue
                if SHORT <= len(other) <= _EARLIER_CHARACTERS:
                    yield ref, other

    def _whole_outputs(self, index: int) -> Iterator[_Output]:
        entry = self._seen[index]
        for number in reversed(range(len(entry.results) if entry.long_output else 0)):
            if (ref := entry.ref(number)) in self._whole and self._has_call(index, number):
                is_in_store = entry.is_reduced and number in entry.overlay.results
                yield ref, number, None if is_in_store else entry.results[number].text

    def _has_call(self, index: int, number: int) -> bool:
        """Returns true if a result answers a call. One that does not is never served."""
        call_id = self._seen[index].results[number].call_id
        for entry in reversed(self._seen[max(0, index - _EARLIER_OUTPUTS) : index]):
            if any(call.id == call_id for call in entry.message.calls):
                return True
            if any(result.call_id == call_id for result in entry.results):
                break
        return False

    def _finished(
        self, overlay: ResultOverlay, result: Result, distance: int, most: int | None = None
    ) -> ResultOverlay:
        """Adds the overlay's sizes and, if one is due and fits in `most` tokens, its echo."""
        settings, reminder = self._settings, ""
        if settings.echo:
            reminder = echo(
                overlay.text,
                original=result.text,
                ask=self._ask,
                distance=distance + text_tokens(overlay.text),
            )
            if most is not None and text_tokens(overlay.text + reminder) > most:
                reminder = ""
        after = text_tokens(overlay.text + reminder)
        if overlay.reduction is Reduction.SHRUNK:
            after += parts_tokens(part for part in result.parts if not isinstance(part, Text))
        return replace(
            overlay, echo=reminder, tokens_before=parts_tokens(result.parts), tokens_after=after
        )

    def _distance(self) -> int:
        """Counts the tokens since the ask or its last echo, no further than an echo needs."""
        tokens = 0
        for entry in reversed(self._seen):
            has_echo = any(each.echo for each in entry.overlay.results.values())
            is_far = tokens >= MIN_DISTANCE
            if is_far or has_echo or _ask_in(entry, self._settings):
                break
            tokens += entry.tokens
        return tokens
