"""What `offturn replay` prints: what was skipped, what happened, and the estimated bill."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from functools import reduce

from offturn.context.costs import MILLION, Totals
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
    """Prints the bills of the conversations that would have fitted, and names the others."""
    fitting = [each for each in outcomes if each.estimate.calls and not each.too_long]
    rows = [(each.name, each.estimate) for each in fitting]
    if len(rows) > 1:
        rows.append(("In all", reduce(Totals.plus, (totals for _, totals in rows))))
    if rows:
        say("\nEstimated bill for input, in tokens at the full price:\n")
        say_table(
            _BILL_HEADINGS,
            ((name, t.calls, t.billed_without, t.billed_with, _share_saved(t)) for name, t in rows),
        )
        if (total := rows[-1][1]).priced_calls:
            amount, word = abs(total.saving) / MILLION, "less" if total.saving >= 0 else "more"
            say(f"\nAt the models' prices, that is ${amount:,.{4 if amount < 0.1 else 2}f} {word}.")
        say("\n" + textwrap.fill(" ".join(_assumptions(conversations, fitting)), _TEXT_WIDTH))
    if too_long := [each for each in outcomes if each.too_long]:
        say("\nWithout offturn these outgrow the window, so there is no bill to compare with:\n")
        say_table(
            ("Conversation", "Model\ncalls", "Refused as too\nlong without", "Refused\nwith"),
            (
                (each.name, each.estimate.calls - each.fetches, each.too_long, 0)
                for each in too_long
            ),
        )


def _share_saved(totals: Totals) -> str:
    percent = round(100 - 100 * totals.billed_with / max(1, totals.billed_without))
    return f"{percent}%".rjust(len("Saved"))


def _assumptions(conversations: Sequence[Conversation], outcomes: Sequence[Outcome]) -> list[str]:
    sentences = ["Without offturn, each call sends the whole history. Both sides have a cache."]
    if unpriced := [each for each in outcomes if each.facts.input_price is None]:
        facts = unpriced[0].facts
        sentences.append(
            f"For {counted(len(unpriced), 'conversation')} no model's prices are known (try"
            f" --model), so a cached token costs {facts.cache_read_multiplier:g} and a newly cached"
            f" one {facts.cache_write_multiplier:g}."
        )
    if not all(any(each.times) for each in conversations):
        sentences.append("Where a file has no times, the cache never expires.")
    if fetching := sum(each.can_fetch for each in outcomes):
        fetches = counted(sum(each.fetches for each in outcomes), "fetch", "fetches")
        sentences.append(
            f"In {counted(fetching, 'conversation')} the model has offturn's tools, as behind the"
            f" proxy. The bill includes them and {fetches}: one for each step that uses a name"
            " which the context lacks."
        )
    else:
        sentences.append("The model has no tool to fetch originals, so no output is set aside.")
    sentences.append("Output, and tools and prompts that the file lacks, are not counted.")
    reports = [each.costs for each in outcomes if each.costs]
    if calls := sum(each.own_calls for each in reports):
        read = sum(each.own_input_tokens for each in reports)
        written = sum(each.own_output_tokens for each in reports)
        sentences.append(
            f"On top, offturn made {counted(calls, 'call')} for titles and summaries, which read"
            f" {counted(read, 'token')} and wrote {written:,}."
        )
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
