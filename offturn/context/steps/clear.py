"""Replaces stale results and arguments with one-line notes, at the moments when that pays.

Every request reads the whole context from the provider's cache, so stale text costs a little at
each step. Taking it out costs once, as all that follows it is written to the cache again. With
the default prices, dropping D tokens and rewriting K pays back after 11.5 K/D requests.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from offturn.context.entries import LoadOriginal, WindowEntry
from offturn.context.measure import Fitted, measure
from offturn.context.options import FitOptions
from offturn.context.shrink.lines import counted
from offturn.context.steps.markers import Retrieval
from offturn.context.steps.shrink import rules_of
from offturn.context.steps.staleness import Stale, find_stale, with_long_values
from offturn.context.tokens.sizes import parts_tokens, shorten, text_tokens
from offturn.context.views import Reduction, ResultView
from offturn.context.window import Window
from offturn.messages import Media, Result
from offturn.messages.outcomes import (
    command_failed,
    counts_tests,
    has_failed,
    verdict,
)
from offturn.messages.parts import readable
from offturn.settings import SessionSettings

SHORT_SESSION_TOKENS = 16_000
"""A history below this size is left alone."""

# The price rule reads the whole window, so it runs only when that has grown by some messages: at
# least this many, and this share of it. Its cost for each message is then constant.
_CHECK_MESSAGES = 8
_CHECK_SHARE = 1 / 50

_NOTE_TOKENS = 18
_SMALLEST_BATCH_TOKENS = 1000
_HORIZON_STEPS = 40
"""A batch must pay back within this many steps, or as many as the session has had if fewer."""
_PATIENCE = 3
"""A batch waits until keeping it has cost this many times the rewrite, as later ones are larger."""
_QUOTED_TOKENS = 12


def clear_stale(now: Fitted, options: FitOptions) -> Fitted:
    """The step that sets a batch of stale output aside, if that pays or spares a compaction."""
    settings, window = options.settings, now.window
    is_short = now.rendered.estimate - now.budget.fixed < SHORT_SESSION_TOKENS
    if is_short or not settings.set_aside or (now.would_lose_thinking and not now.is_over):
        return now
    is_time = options.is_serving and (options.is_cache_cold or _is_time_to_check(now, options))
    if not ((is_time or now.is_due) and Retrieval.of(settings, window.tools).is_confirmed):
        return now
    # The compaction that is due would rewrite everything too, and lose more.
    cached_upto = 0 if options.is_cache_cold or now.is_due else options.served_upto
    lighter = set_aside(window, options, cached_upto=cached_upto)
    if lighter is window:
        return now
    after = measure(lighter, options)
    freed = now.rendered.estimate - after.rendered.estimate
    falls_short = now.is_due and (after.is_due or freed < now.budget.worthwhile())
    return now if falls_short else after


def _is_time_to_check(now: Fitted, options: FitOptions) -> bool:
    entries, since = now.window.entries, options.served_upto
    newest = entries[-1].position
    if newest > since and not now.rendered.in_loop:
        # Thinking may have kept the rule from running at any time since the last ask.
        asks = (each for each in reversed(entries) if each.user_content)
        since = next((each.position for each in asks if each.position <= since), 0)
    step = max(_CHECK_MESSAGES, int(_CHECK_SHARE * len(entries)))
    return newest // step > since // step


def set_aside(window: Window, options: FitOptions, *, cached_upto: int) -> Window:
    """Returns the window with a batch set aside, or the same window if none pays yet.

    `cached_upto` is the last position that the provider's cache holds, and 0 if it has expired.
    """
    settings = options.settings
    batch = _paying_batch(window, find_stale(window, settings), settings, cached_upto)
    retrieval, rules = Retrieval.of(settings, window.tools), rules_of(settings, window.tools)
    by_entry = groupby(batch, key=lambda each: each.entry.position)
    return window.with_entries(
        _with_notes(list(parts), retrieval, rules, options.load_original) for _, parts in by_entry
    )


def _paying_batch(
    window: Window, stale: Sequence[Stale], settings: SessionSettings, cached_upto: int
) -> Sequence[Stale]:
    """Chooses how far back to go: `stale` is newest first, and each further one rewrites more."""
    read, write = settings.cache_read_multiplier, settings.cache_write_multiplier
    horizon = min(_HORIZON_STEPS, len(window.entries) // 2)
    cached = [each for each in window.entries if each.position <= cached_upto]
    dropped = wasted = cost = best_gain = 0.0
    size, is_ripe = 0, False
    for count, each in enumerate(stale, 1):
        while cached and cached[-1].position >= each.entry.position:
            cost += (write - read) * cached.pop().tokens
        tokens = each.tokens - _NOTE_TOKENS
        cost -= write * tokens
        dropped += tokens
        wasted += read * tokens * each.steps
        if (gain := horizon * read * dropped - cost) >= best_gain:
            best_gain, size = gain, count
            is_ripe = dropped >= _SMALLEST_BATCH_TOKENS and wasted >= _PATIENCE * cost
    return stale[:size] if is_ripe else ()


def _with_notes(
    parts: Sequence[Stale], retrieval: Retrieval, rules: str, load_original: LoadOriginal
) -> WindowEntry:
    entry = parts[0].entry
    original, results, arguments = entry.original(load_original), {}, {}

    commands = {each.call.command for each in parts}

    def argument_note(value: str | list[object]) -> str | list[str]:
        if isinstance(value, list):
            return [retrieval.note(f"Set aside: {counted(len(value), 'item')}", entry.id)]
        # A command says what the call did, which the other arguments of an edit say by themselves.
        start = f", starting {_first_line(value)}" if value.strip() in commands else ""
        return retrieval.note(f"Set aside: {_size(value)}{start}", entry.id)

    for each in parts:
        if not each.is_result:
            parsed = original.calls[each.number].parsed()
            arguments[each.number] = with_long_values(parsed, argument_note)
            continue
        result = original.results[each.number]
        note = retrieval.note(_described(result, each), entry.ref(each.number))
        results[each.number] = ResultView(
            text=note,
            reduction=Reduction.SET_ASIDE,
            tokens_before=parts_tokens(result.parts),
            tokens_after=text_tokens(note),
        )
    view = replace(
        entry.view,
        results={**entry.view.results, **results},
        arguments={**entry.view.arguments, **arguments},
        rules=rules,
    )
    return entry.with_view(view, original)


def _described(result: Result, stale: Stale) -> str:
    """Says how large the result was and, unless a later call replaces it, how a run ended."""
    if stale.is_outdated:
        return "Set aside as outdated"
    media = [part.kind for part in result.parts if isinstance(part, Media)]
    words = readable(part for part in result.parts if not isinstance(part, Media))
    facts = [_size(words)] if words else []
    facts += [counted(media.count(kind), kind) for kind in dict.fromkeys(media)]
    is_run = bool(stale.call.command) and not stale.call.only_reads
    if is_run and (command_failed(result) or counts_tests(result.text)):
        facts.append(shorten(verdict(result.text), 3 * _QUOTED_TOKENS))
    elif result.failed or (not stale.call.reads and has_failed(result)):
        facts.append(f"failed with {_first_line(result.text)}")
    return f"Set aside: {', '.join(facts)}"


def _size(text: str) -> str:
    lines = text.strip().count("\n") + 1
    return counted(lines, "line") if lines > 1 else counted(len(text), "character")


def _first_line(text: str) -> str:
    line = text.lstrip().partition("\n")[0]
    return f"`{shorten(' '.join(line.split()), _QUOTED_TOKENS)}`"
