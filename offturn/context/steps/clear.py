"""Replaces stale results and arguments with one-line notes, at the moments when that pays.

Every request reads the whole context from the provider's cache, so stale text costs a little at
each step. Taking it out costs once, as all that follows it is written to the cache again. Dropping
D tokens and rewriting K pays back after (write - read) / read × K / D requests, by the model's
prices: 11.5 K/D where a read costs 0.1 and a write 1.25, and 24 K/D where a read costs 0.05.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from offturn.context.history import History
from offturn.context.measure import Fitted, measure
from offturn.context.options import FitOptions
from offturn.context.overlays import Reduction, ResultOverlay
from offturn.context.shrink.lines import counted
from offturn.context.shrink.source import defined_names
from offturn.context.steps.markers import Retrieval, arguments_note, first_line, with_note
from offturn.context.steps.shrink import rules_of
from offturn.context.steps.staleness import Stale, find_stale
from offturn.context.steps.truncate import without_long_arguments
from offturn.context.tokens.sizes import parts_tokens, shorten, text_tokens
from offturn.messages import Call, Media, Result, kinds
from offturn.messages.outcomes import (
    command_failed,
    counts_tests,
    has_failed,
    verdict,
)
from offturn.messages.parts import readable
from offturn.messages.tool_calls import info_of
from offturn.settings import SessionSettings

SHORT_SESSION_TOKENS = 16_000
"""A history below this size is left alone."""

# The price rule reads the whole history, so it runs only when that has grown by some messages: at
# least this many, and this share of it. Its cost for each message is then constant.
_CHECK_MESSAGES = 8
_CHECK_SHARE = 1 / 50

_NOTE_TOKENS = 18
_SMALLEST_BATCH_TOKENS = 1000
_HORIZON_STEPS = 40
"""A batch must pay back within this many steps, or as many as the session has had if fewer."""
_PATIENCE = 3
"""A batch waits until keeping it has cost this many times the rewrite, as later ones are larger."""
_VERDICT_TOKENS = 36
_OUTLINED_TOKENS = 2000
_OUTLINE_TOKENS = 200
_OUTLINE_RATIO = 40


def clear_stale(now: Fitted, options: FitOptions) -> Fitted:
    """Sets a batch of stale output aside, if that pays or spares a compaction."""
    settings, history = options.settings, now.history
    is_short = now.rendered.estimate - now.budget.fixed < SHORT_SESSION_TOKENS
    if is_short or not settings.set_aside or (now.would_lose_thinking and not now.is_over):
        return now
    is_time = options.is_serving and (options.is_cache_cold or _is_time_to_check(now, options))
    if not ((is_time or now.is_due) and Retrieval.of(settings, history.tools).tool):
        return now
    # The compaction that is due would rewrite everything too, and lose more.
    cached_upto = 0 if options.is_cache_cold or now.is_due else options.served_upto
    lighter = set_aside(history, options, cached_upto=cached_upto)
    if lighter is history:
        return now
    after = measure(lighter, options)
    freed = now.rendered.estimate - after.rendered.estimate
    falls_short = now.is_due and (after.is_due or freed < now.budget.worthwhile())
    return now if falls_short else after


def _is_time_to_check(now: Fitted, options: FitOptions) -> bool:
    entries, since = now.history.entries, options.served_upto
    newest = entries[-1].position
    if newest > since and not now.rendered.in_loop:
        # Thinking may have kept the rule from running at any time since the last ask.
        asks = (each for each in reversed(entries) if each.user_content)
        since = next((each.position for each in asks if each.position <= since), 0)
    step = max(_CHECK_MESSAGES, int(_CHECK_SHARE * len(entries)))
    return newest // step > since // step


def set_aside(history: History, options: FitOptions, *, cached_upto: int) -> History:
    """Returns the history with a batch set aside, or the same history if none pays yet.

    `cached_upto` is the last position that the provider's cache holds, and 0 if it has expired.
    """
    settings = options.settings
    batch = _paying_batch(
        history,
        find_stale(history, settings, ahead=_steps_to_wait(history) // 2),
        settings,
        cached_upto,
    )
    retrieval, rules = Retrieval.of(settings, history.tools), rules_of(settings, history.tools)
    entries = {
        place.entry.position: place.entry for each in batch for place in (each.call, each.result)
    }
    originals = {at: entry.original(options.load_original) for at, entry in entries.items()}
    overlays = {at: entry.overlay for at, entry in entries.items()}
    for stale in batch:
        (caller, call_number), (entry, number) = stale.call, stale.result
        call = originals[caller.position].calls[call_number]
        result = originals[entry.position].results[number]
        results = dict(overlays[entry.position].results)
        overlay = results.get(number)
        if stale.is_result:
            note = overlay.note if overlay else ""
            overlay = _set_aside(call, result, stale, entry.ref(number), retrieval)
        else:
            kept, before = without_long_arguments(call), overlays[caller.position]
            arguments = {**before.arguments, call_number: kept}
            overlays[caller.position] = replace(before, arguments=arguments, rules=rules)
            note = arguments_note(call, kept, caller.id, retrieval)
        results[number] = with_note(overlay, result, note)
        overlays[entry.position] = replace(overlays[entry.position], results=results, rules=rules)
    return history.with_entries(
        entries[at].with_overlay(overlays[at], originals[at]) for at in entries
    )


def _steps_to_wait(history: History) -> int:
    """Returns how many steps will probably pass before anything can be set aside again.

    A model that thinks between its calls allows that only between turns. Its next turn is taken to
    be as long as its usual one.
    """
    entries = history.tail
    if not any(each.message.has_signed_reasoning for each in entries):
        return 0
    roles = (role for role, _ in groupby(each.message.role for each in entries))
    asks = sum(bool(each.user_content) and not each.results for each in entries)
    return sum(role == "assistant" for role in roles) // max(1, asks)


def _paying_batch(
    history: History, stale: Sequence[Stale], settings: SessionSettings, cached_upto: int
) -> Sequence[Stale]:
    """Chooses how far back to go: `stale` is newest first, and each further one rewrites more."""
    read, write = settings.cache_read_multiplier, settings.cache_write_multiplier
    horizon = min(_HORIZON_STEPS, len(history.entries) // 2)
    cached = [each for each in history.entries if each.position <= cached_upto]
    dropped = wasted = cost = best_gain = 0.0
    size, is_ripe = 0, False
    for count, each in enumerate(stale, 1):
        while cached and cached[-1].position >= each.position:
            cost += (write - read) * cached.pop().tokens
        tokens = each.tokens - _NOTE_TOKENS
        cost -= write * tokens
        dropped += tokens
        wasted += read * tokens * each.steps
        if (gain := horizon * read * dropped - cost) >= best_gain:
            best_gain, size = gain, count
            is_ripe = dropped >= _SMALLEST_BATCH_TOKENS and wasted >= _PATIENCE * cost
    return stale[:size] if is_ripe else ()


def _set_aside(
    call: Call, result: Result, stale: Stale, ref: str, retrieval: Retrieval
) -> ResultOverlay:
    """Returns the overlay that has a note for the output, and then any reminder that must stay."""
    what = "Set aside as outdated" if stale.is_outdated else _described(call, result)
    passages = (each.text for each in kinds.result_passages(call, result))
    text = "\n".join([retrieval.note(what, ref), *passages])
    return ResultOverlay(
        text=text,
        reduction=Reduction.SET_ASIDE,
        tokens_before=parts_tokens(result.parts),
        tokens_after=text_tokens(text),
    )


def _described(call: Call, result: Result) -> str:
    """Says how large the result was, and how a run ended."""
    info = info_of(call)
    media = [part.kind for part in result.parts if isinstance(part, Media)]
    words = readable(part for part in result.parts if not isinstance(part, Media))
    facts = [_size(words)] if words else []
    facts += [counted(media.count(kind), kind) for kind in dict.fromkeys(media)]
    # In a long file the model often needs only a name, which is cheaper to keep than to fetch.
    if info.only_reads and (size := text_tokens(words)) >= _OUTLINED_TOKENS:
        names = shorten(
            " ".join(defined_names(words)), min(_OUTLINE_TOKENS, size // _OUTLINE_RATIO)
        )
        facts += [f"defining {names}"] if names else []
    is_run = bool(info.command) and not info.only_reads
    if is_run and (command_failed(result) or counts_tests(result.text)):
        facts.append(shorten(verdict(result.text), _VERDICT_TOKENS))
    elif result.failed or (not info.reads and has_failed(result)):
        facts.append(f"failed with {first_line(result.text)}")
    return f"Set aside: {', '.join(facts)}"


def _size(text: str) -> str:
    lines = text.strip().count("\n") + 1
    return counted(lines, "line") if lines > 1 else counted(len(text), "character")
