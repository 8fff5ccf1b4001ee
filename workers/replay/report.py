"""What `offturn replay` prints: what was skipped, what happened, and the estimated bill."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from functools import reduce

from offturn.context.costs import Totals
from offturn.workers.cli.output import counted, note, say, say_table
from offturn.workers.replay.conversation import Conversation
from offturn.workers.replay.player import Outcome

_MOST_NOTES = 10
_TEXT_WIDTH = 80
_COLUMNS = {
    "Conversation": "name",
    "Title": "title",
    "Source": "title_source",
    "Tokens\nbefore": "tokens_before",
    "Tokens\nafter": "tokens_after",
    "Compactions": "compactions",
    "Echoes": "echoes",
}
_BILL_HEADINGS = ("Conversation", "Model\ncalls", "Without\noffturn", "With\noffturn", "Saved")


def show_outcomes(outcomes: Sequence[Outcome]) -> None:
    say_table(_COLUMNS, ([getattr(each, name) for name in _COLUMNS.values()] for each in outcomes))
    before = sum(each.tokens_before or 0 for each in outcomes)
    after = sum(each.tokens_after or 0 for each in outcomes)
    compactions = counted(sum(each.compactions for each in outcomes), "compaction")
    echoes = counted(sum(each.echoes for each in outcomes), "echo", "echoes")
    say(f"\nIn all: {counted(before, 'token')} before, {after:,} after, {compactions}, {echoes}.")


def show_bill(conversations: Sequence[Conversation], outcomes: Sequence[Outcome]) -> None:
    rows = [(each.name, each.estimate) for each in outcomes if each.estimate.calls]
    if not rows:
        return
    if len(rows) > 1:
        rows.append(("In all", reduce(Totals.plus, (totals for _, totals in rows))))
    say("\nEstimated bill for input, in tokens at the full price:\n")
    say_table(
        _BILL_HEADINGS,
        ((name, t.calls, t.billed_without, t.billed_with, _share_saved(t)) for name, t in rows),
    )
    say("\n" + textwrap.fill(" ".join(_assumptions(conversations, outcomes)), _TEXT_WIDTH))


def _share_saved(totals: Totals) -> str:
    percent = round(100 - 100 * totals.billed_with / max(1, totals.billed_without))
    return f"{percent}%".rjust(len("Saved"))


def _assumptions(conversations: Sequence[Conversation], outcomes: Sequence[Outcome]) -> list[str]:
    settings = outcomes[0].settings
    cache = (
        f"Both sides have a prompt cache that lasts {settings.cache_seconds:,.0f} s, where a read"
        f" costs {settings.cache_read_multiplier:g} and a write"
        f" {settings.cache_write_multiplier:g} times the price."
    )
    sentences = [
        "Without offturn, each call sends the whole history.",
        cache if settings.cache_seconds else "Neither side has a prompt cache.",
    ]
    if too_long := sum((each.tokens_before or 0) > settings.limit for each in outcomes):
        sentences.append(
            f"{counted(too_long, 'conversation')} outgrew the window and could not really have been"
            f" sent whole; that side pays for only {settings.limit:,} tokens and keeps its cache,"
            " which understates the saving."
        )
    if settings.cache_seconds and not all(any(each.times) for each in conversations):
        sentences.append("Where a file has no times, the cache never expires.")
    sentences.append("Output, and tools and prompts that the file lacks, are not counted.")
    if settings.retrieval is not False:
        sentences.append("Nor is the model's fetching of originals, which would lower the saving.")
    reports = [each.costs for each in outcomes if each.costs]
    if calls := sum(each.own_calls for each in reports):
        read = sum(each.own_input_tokens for each in reports)
        written = sum(each.own_output_tokens for each in reports)
        sentences.append(
            f"On top, offturn made {counted(calls, 'call')} for titles and summaries, which read"
            f" {counted(read, 'token')} and wrote {written:,}."
        )
    if settings.retrieval is None:
        sentences.append("Try --retrieval, which also sets old tool output aside.")
    return sentences


def note_problems(outcomes: Sequence[Outcome]) -> None:
    refused = [outcome for outcome in outcomes if outcome.errors]
    for outcome in refused[:_MOST_NOTES]:
        note(f"{outcome.name}: {outcome.errors[0]}")
    if len(refused) > _MOST_NOTES:
        note(f"{counted(len(refused) - _MOST_NOTES, 'more conversation')} had errors.")
    failures = Counter(
        (update["job"], update["error"]["message"])
        for outcome in outcomes
        for update in outcome.of_type("failed")
    )
    for (job, cause), times in failures.most_common(_MOST_NOTES):
        note(f"A {job} job failed {counted(times, 'time')}: {cause}")
    if unfinished := sum(outcome.unfinished_jobs for outcome in outcomes):
        note(f"Stopped waiting for {counted(unfinished, 'unfinished job')}.")
