"""`offturn costs`: the bill for a period, as sentences, a table, CSV or JSON."""

import csv
import io
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any

import typer

import offturn
from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.workers.cli.output import AsJson, counted, escaped, note, say, say_json, say_table

_TIMEOUT = 60.0
_TIME = "a date such as 2026-12-01, a date and time, or seconds since 1970"
_SUMS = (
    *("calls", "unpriced_calls", "shadow_calls"),
    *("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "cost"),
    *("own_calls", "own_unpriced_calls", "own_input_tokens", "own_output_tokens", "own_cost"),
    *("tokens_saved", "saving"),
)


class Grouping(StrEnum):
    tenant = "tenant"
    owner = "owner"
    session = "session"
    model = "model"
    day = "day"


def costs(
    session: Annotated[str | None, typer.Argument(help="Default: every session.")] = None,
    owner: Annotated[str | None, typer.Option(help="Only this owner's calls.")] = None,
    model: Annotated[str | None, typer.Option(help="Only this model's calls.")] = None,
    since: Annotated[
        str | None, typer.Option(help=f"Only calls from this time on: {_TIME}. In UTC by default.")
    ] = None,
    until: Annotated[str | None, typer.Option(help="Only calls before this time.")] = None,
    by: Annotated[
        Grouping | None, typer.Option(case_sensitive=False, help="Give a row for each of these.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print what the model calls cost, and an estimate of what offturn saved."""
    if as_csv and as_json:
        raise Invalid("Give --csv or --json, not both.")
    start, end = _seconds(since, "--since"), _seconds(until, "--until")
    with offturn.Client(timeout=_TIMEOUT) as client:
        reply = client.costs(
            session, owner=owner, model=model, since=start, until=end, by=by.value if by else None
        )
    report = reply.model_dump(exclude={"ok", "repeat"})
    if as_json:
        say_json(report)
    elif as_csv:
        say(_as_csv(report, by))
    else:
        if by and report["groups"]:
            _show_groups(report["groups"], by)
            say()
        show_costs(report)
    if report["more"]:
        note(f"Only the {len(report['groups']):,} dearest are listed. Ask for a shorter period.")


def show_costs(costs: Json) -> None:
    """Prints a report's totals as a short receipt."""
    input = [costs[f"{kind}_tokens"] for kind in ("input", "cache_read", "cache_write")]
    say(
        f"Chat model: {counted(costs['calls'], 'call')}, {counted(sum(input), 'token')} in"
        f" ({input[1]:,} read from the cache, {input[2]:,} written to it),"
        f" {costs['output_tokens']:,} out{_cost(costs['cost'], costs['unpriced_calls'])}"
    )
    say(
        f"Titles and summaries: {counted(costs['own_calls'], 'call')},"
        f" {counted(costs['own_input_tokens'], 'token')} in, {costs['own_output_tokens']:,} out"
        f"{_cost(costs['own_cost'], costs['own_unpriced_calls'])}"
    )
    if (share := costs["input_share_saved"]) is None:
        say("No saving can be estimated until turns report the provider's usage.")
    else:
        net = "" if costs["saving"] is None else f"; net {_money(costs['saving'])}"
        say(f"Estimated saving: {share:.1%} of the input bill{net}")
    if shadow := costs["shadow_calls"]:
        say(f"That includes what {counted(shadow, 'call')} in shadow mode would have saved.")


def _cost(amount: float | None, unpriced: int) -> str:
    if amount is None:
        return "; no price is known" if unpriced else ""
    without = f", not counting {counted(unpriced, 'call')} with no price" if unpriced else ""
    return f"; cost {_money(amount)}{without}"


def _money(amount: float | None) -> str:
    """Writes cents, or more digits for an amount that would otherwise read as nothing."""
    return "-" if amount is None else f"{amount:,.{4 if 0 < abs(amount) < 0.1 else 2}f}"


def _show_groups(groups: list[Json], by: Grouping) -> None:
    names = _names(groups, by)
    say_table(
        (*(each.title() for each in names), "Calls", "Unpriced", "Cost", "Own cost", "Saving"),
        (
            (
                *(group[field] for field in names.values()),
                group["calls"] + group["own_calls"],
                group["unpriced_calls"] + group["own_unpriced_calls"],
                *(_money(group[name]) for name in ("cost", "own_cost", "saving")),
            )
            for group in groups
        ),
    )


def _as_csv(report: Json, by: Grouping | None) -> str:
    names = _names(report["groups"], by) if by else {}
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*names, *_SUMS])
    for row in report["groups"] if by else [report]:
        writer.writerow(_cell(row[field]) for field in (*names.values(), *_SUMS))
    return text.getvalue().removesuffix("\n")


def _names(groups: list[Json], by: Grouping) -> dict[str, str]:
    """Returns the heading and the field of each column that names a group."""
    tenants = {"tenant": "tenant"} if any(group["tenant"] for group in groups) else {}
    return {by.value: "key", **tenants}


def _cell(value: Any) -> Any:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe precedes it."""
    if isinstance(value, float):
        return f"{value:.6f}"
    if isinstance(value, str) and (text := escaped(value)):
        return f"'{text}" if text[0] in "=+-@＝＋－＠'" or text[0].isspace() else text
    return value


def _seconds(text: str | None, option: str) -> float | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        try:
            return float(text)
        except ValueError:
            raise Invalid(f"{option}: give {_TIME}.") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


COMMANDS = (costs,)
