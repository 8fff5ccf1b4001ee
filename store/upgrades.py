"""Converts the records of earlier releases to today's form, as they are read.

Each function takes a stored record of any version and returns the current one. Nothing else knows
an old form. Rows are rewritten only when they change, so no function here can ever be removed.
"""

import re
from typing import Any

from offturn.jsonio import Json

CONTEXT_VERSION = 3
"""Versions 1 and 2 of the context's records have no `v`, and keys that differ from the fields."""

_VERSION_1_HEADER = (
    "[CONTEXT SUMMARY]: Earlier messages, as background only. Do not resume old tasks."
)
"""A summary that was served under this header keeps it, or the prompt cache would break."""
_RETIRED_SETTINGS = {"echo_min_saving", "echo_min_distance", "echo_max_characters", "echo_may_grow"}


def settings(record: Json) -> Json:
    """Drops the session's own values for settings that no longer exist."""
    return {name: value for name, value in record.items() if name not in _RETIRED_SETTINGS}


def context_state(record: Json) -> Json:
    if not record or "v" in record:
        return record
    estimate = _picked(
        record, "refused", total="estimate", prompt="prompt_estimate", calibration="usage"
    )
    compactions = _picked(
        record,
        *("ready", "ready_frees", "failures", "retry_at"),
        count="cuts",
        in_use="cut",
        shows_last_user="recall",
        digest_stands_in="owed",
        paused_below="idle_below",
        summary_is_held="held",
    )
    served = _picked(record, count="servings", break_reason="disturbed_by")
    return {
        **_picked(record, "tools", "changes", "first_revision", format="shape"),
        "estimate": estimate,
        "compactions": compactions,
        "served": {
            **served,
            "context": served_context(record["last"]) if record.get("last") else None,
        },
        "cached_prompt": None,
    }


def served_context(record: Json) -> Json:
    if "v" in record:
        return record
    # Version 1 kept no reason, and in the state it kept no sizes.
    tokens = record.get("tokens") or record["estimate"]
    return {
        **record,
        "epoch_reason": record.get("reason") or "first",
        "system_hash": record["frame"],
        "tokens": tokens,
        "raw_tokens": record.get("raw_tokens", tokens),
    }


def overlay(record: Json) -> Json:
    if "v" in record:
        return record
    results = {number: _result_overlay(each) for number, each in record.get("results", {}).items()}
    return {**record, **_picked(record, tokens_before="before"), "results": results}


def _result_overlay(record: Json) -> Json:
    # Version 1 marked a truncated result only by keeping its `cap`.
    reduction = "truncated" if "cap" in record else "shrunk"
    sizes = _picked(record, tokens_before="before", tokens_after="after")
    return {"reduction": reduction, **record, **sizes}


def compaction(record: Json) -> Json:
    if "v" in record:
        return record
    version_1 = {
        "header": _VERSION_1_HEADER,
        "served_tokens": record["raw_tokens"],
        "alternates": False,
    }
    renamed = _picked(
        record,
        written_summary="written",
        opening="first",
        pinned="pins",
        open_calls="awaited",
        is_final="final",
    )
    notes = record["notes"]
    if isinstance(notes, list):
        notes = {"kept": [_version_1_note(*each) for each in notes]}
    return {**version_1, **record, **renamed, "notes": notes}


def _version_1_note(position: int, forms: list[list[Any]]) -> list[Any]:
    """Version 1 kept each form as a whole line, such as `[m3] user: Hello`, and no kind."""
    ref = forms[0][1].partition("] ")[0].removeprefix("[")
    texts = [[priority, line.partition("] ")[2]] for priority, line in forms]
    role = re.match(r"(user|assistant): ", texts[0][1])
    kind = "lookup" if not role else "words" if role[1] == "user" else "reply"
    return [kind, position, ref, texts]


def _picked(record: Json, *same: str, **old_keys: str) -> Json:
    """Returns the values under the `same` keys, and those under old keys by their new ones."""
    keys = {key: key for key in same} | old_keys
    return {new: record[old] for new, old in keys.items() if record.get(old) is not None}
