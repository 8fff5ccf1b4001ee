"""Reads and writes the JSON in which a context's state and its servings are stored.

The keys are a format, and do not follow the names in the code. A record with no `version` was
written by the first release, whose keys all keep their meaning. Unknown keys are ignored, so
adding one needs no new version.
"""

from offturn.context.costs import Request, Totals
from offturn.context.state import (
    EpochReason,
    Preparation,
    ReadySummary,
    Serving,
    State,
    Summarising,
)
from offturn.context.tokens.sizes import Meter
from offturn.errors import OffturnError
from offturn.jsonio import Json

VERSION = 2

_REASONS = {reason.value: reason for reason in EpochReason}
_UNCORRECTED, _NO_CALLS = Meter(), Totals()


def read_state(record: Json, *, preparing: bool, summarising: bool, compact_waits: bool) -> State:
    """Returns the state in a record, given which of the session's jobs are pending.

    The jobs have the last word on the phases, since a job can end without the planner: when even
    its fallback fails, for example.
    """
    get = record.get
    if get("version", 1) > VERSION:
        raise OffturnError("A newer offturn wrote this session's context. Upgrade this worker.")
    preparation, summary = Preparation.IDLE, Summarising.IDLE
    if preparing:
        preparation = Preparation.PREVIEWING if get("previewing") else Preparation.FITTING
    if summarising:
        summary = Summarising.HELD if preparing and get("held") else Summarising.WRITING
    elif get("retry_at"):
        summary = Summarising.BACKING_OFF
    ready, meter, last = get("ready"), get("usage"), get("last")
    totals, request = get("totals"), get("request")
    return State(
        preparation=preparation,
        summarising=summary,
        compact_waits=compact_waits,
        estimate=get("estimate", 0),
        prompt_estimate=get("prompt_estimate", 0),
        meter=_read_meter(meter) if meter else _UNCORRECTED,
        refused=get("refused", 0),
        format=get("shape"),
        tools=get("tools"),
        changes=tuple(map(tuple, get("changes", ()))),
        compactions=get("cuts", 0),
        compaction=get("cut", 0),
        shows_last_user=get("recall", False),
        ready=ReadySummary(number=ready, frees=get("ready_frees", 0)) if ready else None,
        digest_stands_in=get("owed", False),
        idle_below=get("idle_below", 0),
        failures=get("failures", 0),
        retry_at=get("retry_at", 0),
        servings=get("servings", 0),
        last_served=read_serving(last) if last else None,
        disturbed_by=_REASONS.get(get("disturbed_by", "")),
        first_revision=read_first_revision(record),
        totals=_read_totals(totals) if totals else _NO_CALLS,
        last_request=_read_request(request) if request else None,
    )


def read_first_revision(record: Json) -> int:
    return int(record.get("first_revision", 0))


def write_state(state: State) -> Json:
    """Returns the state's record. Every turn rewrites it, so what is empty is left out."""
    record = {
        "version": VERSION,
        "previewing": state.preparation is Preparation.PREVIEWING,
        "held": state.summarising is Summarising.HELD,
        "estimate": state.estimate,
        "prompt_estimate": state.prompt_estimate,
        "usage": state.meter.reported and _write_meter(state.meter),
        "refused": state.refused,
        "shape": state.format,
        "tools": state.tools,
        "changes": state.changes,
        "cuts": state.compactions,
        "cut": state.compaction,
        "recall": state.shows_last_user,
        "ready": state.ready and state.ready.number,
        "ready_frees": state.ready_frees,
        "owed": state.digest_stands_in,
        "idle_below": state.idle_below,
        "failures": state.failures,
        "retry_at": state.retry_at,
        "servings": state.servings,
        "last": state.last_served and write_serving(state.last_served),
        "disturbed_by": state.disturbed_by and state.disturbed_by.value,
        "first_revision": state.first_revision,
        "totals": state.totals.calls and _write_totals(state.totals),
        "request": state.last_request and _write_request(state.last_request),
    }
    return {key: value for key, value in record.items() if value}


def read_serving(record: Json) -> Serving:
    # In a state of the first release, the last serving has no sizes.
    tokens: int = record.get("tokens") or record["estimate"]
    return Serving(
        context_id=record["context_id"],
        epoch=record["epoch"],
        epoch_reason=_REASONS.get(record.get("reason", "")),
        estimate=record["estimate"],
        hash=record["hash"],
        frame=record["frame"],
        upto=record["upto"],
        format=record.get("format"),
        at=record.get("at"),
        tokens=tokens,
        raw_tokens=record.get("raw_tokens", tokens),
    )


def write_serving(serving: Serving) -> Json:
    return {
        "version": VERSION,
        "context_id": serving.context_id,
        "epoch": serving.epoch,
        "reason": serving.epoch_reason and serving.epoch_reason.value,
        "estimate": serving.estimate,
        "hash": serving.hash,
        "frame": serving.frame,
        "upto": serving.upto,
        "format": serving.format,
        "at": serving.at,
        "tokens": serving.tokens,
        "raw_tokens": serving.raw_tokens,
    }


def _read_meter(record: Json) -> Meter:
    return Meter(
        estimated=record["estimated"],
        reported=record["reported"],
        scale=record["scale"],
        evidence=record["evidence"],
    )


def _write_meter(meter: Meter) -> Json:
    return {
        "estimated": meter.estimated,
        "reported": meter.reported,
        "scale": meter.scale,
        "evidence": meter.evidence,
    }


def _read_totals(record: Json) -> Totals:
    return Totals(
        calls=record["calls"],
        shadow_calls=record["shadow"],
        priced_calls=record["priced"],
        input_tokens=record["input"],
        cache_read_tokens=record["read"],
        cache_write_tokens=record["written"],
        output_tokens=record["output"],
        tokens_saved=record["saved"],
        billed_with=record["with"],
        billed_without=record["without"],
        cost=record["cost"],
        saving=record["saving"],
    )


def _write_totals(totals: Totals) -> Json:
    return {
        "calls": totals.calls,
        "shadow": totals.shadow_calls,
        "priced": totals.priced_calls,
        "input": totals.input_tokens,
        "read": totals.cache_read_tokens,
        "written": totals.cache_write_tokens,
        "output": totals.output_tokens,
        "saved": totals.tokens_saved,
        "with": totals.billed_with,
        "without": totals.billed_without,
        "cost": totals.cost,
        "saving": totals.saving,
    }


def _read_request(record: Json) -> Request:
    return Request(
        context_id=record["context_id"],
        epoch=record["epoch"],
        at=record["at"],
        tokens=record["tokens"],
        raw_tokens=record["raw_tokens"],
    )


def _write_request(request: Request) -> Json:
    return {
        "context_id": request.context_id,
        "epoch": request.epoch,
        "at": request.at,
        "tokens": request.tokens,
        "raw_tokens": request.raw_tokens,
    }
