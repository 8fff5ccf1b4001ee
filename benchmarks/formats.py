"""Whether recorded requests come back unchanged, convert validly, and are counted well.

    python -m benchmarks.formats REQUESTS.jsonl [--verbose]

Each line has a request `body` that a provider answered, its `format` and the `usage` that was
reported. Every request is published whole to a service with shrinking off, as an import would be.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from offturn.messages.formats.usage import read_usage
from tests.support import sdk_shapes, validator
from tests.support.servers import RedisServer
from tests.support.service import Manual

FORMATS = ("anthropic", "openai", "responses")
MARKS = ("cache_control", "prompt_cache_breakpoint")
SETTINGS = {"shrink": False, "titling": False, "recall": False, "context_window": 2_000_000}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("requests", type=Path)
    parser.add_argument("--verbose", action="store_true", help="list the estimates too")
    arguments = parser.parse_args()
    rows = [json.loads(line) for line in arguments.requests.read_text().splitlines() if line]
    own = [row for row in rows if _carries_its_history(row["body"])]
    print(f"{len(own)} of {len(rows)} requests carry their own history.")
    with (
        TemporaryDirectory() as folder,
        RedisServer() as redis,
        Manual(redis.url, f"sqlite:///{folder}/offturn.db") as rig,
    ):
        served = [(row, _contexts(rig, f"s{n}", row)) for n, row in enumerate(own)]
    report_unchanged(served)
    report_conversions(served)
    report_estimates(served, verbose=arguments.verbose)


def report_unchanged(served):
    print("\nServed unchanged, cache marks apart (target: 99%)")
    for format in FORMATS:
        pairs = [(row, contexts[format]) for row, contexts in served if row["format"] == format]
        changed = [row["id"] for row, context in pairs if not _is_unchanged(row["body"], context)]
        print(f"  {format}: {_share(len(pairs) - len(changed), len(pairs))}")
        for id in changed:
            print(f"    changed: {id}")


def report_conversions(served):
    print("\nConversions that pass the validator and the SDKs' request types (target: all)")
    passed, tried, losses = Counter(), Counter(), Counter()
    for row, contexts in served:
        for format in (each for each in FORMATS if each != row["format"]):
            pair = f"{row['format']} to {format}"
            tried[pair] += 1
            losses.update(each.rpartition(", ")[2] for each in contexts[format]["unconverted"])
            try:
                validator.check_accepted(contexts[format])
                sdk_shapes.check_shapes(contexts[format])
                passed[pair] += 1
            except AssertionError as error:
                print(f"    failed: {row['id']}, {pair}: {error}")
    for pair in sorted(tried):
        print(f"  {pair}: {_share(passed[pair], tried[pair])}")
    for loss, count in losses.most_common():
        print(f"    said {count} times: {loss}")


def report_estimates(served, *, verbose):
    """Leaves out the reports that say they sum several passes, and so give no context's size."""
    print("\nThe first estimate beside reported usage (target: within 15% at the median)")
    errors = defaultdict(list)
    for row, contexts in served:
        if reported := read_usage(row["usage"] or {}).context_tokens:
            estimate = contexts[row["format"]]["tokens"]
            groups = ["all", row["format"], *(["with tools"] if row["body"].get("tools") else [])]
            for group in groups:
                errors[group].append(estimate / reported - 1)
            if verbose:
                print(f"    {row['id']}: {estimate} for {reported}")
    for group in ("with tools", "all", *FORMATS):
        if found := errors[group]:
            low, far = (sum(error < bound for error in found) for bound in (0, -0.15))
            print(
                f"  {group}: median error {median(map(abs, found)):.1%}; "
                f"too low {_share(low, len(found))}; by over 15% {_share(far, len(found))}"
            )


def _carries_its_history(body):
    return not (body.get("previous_response_id") or body.get("conversation"))


def _history(body):
    """Returns the system prompt and the messages of a request."""
    messages = body.get("messages") or body.get("input") or []
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    return body.get("system") or body.get("instructions") or None, messages


def _contexts(rig, session, row):
    system, messages = _history(row["body"])
    rig.wire.ok(session, "configure", settings=SETTINGS)
    fields = {"system": system, "tools": row["body"].get("tools"), "format": row["format"]}
    rig.wire.ok(session, "turn", messages=messages, **{k: v for k, v in fields.items() if v})
    rig.run_jobs()
    # Its own format comes first, as it would for the gateway that sent it.
    order = sorted(FORMATS, key=lambda format: format != row["format"])
    return {format: rig.wire.ok(session, "context", format=format) for format in order}


def _is_unchanged(body, context):
    return _unmarked(list(_history(body))) == [context["system"], context["messages"]]


def _unmarked(value):
    if isinstance(value, dict):
        return {key: _unmarked(inner) for key, inner in value.items() if key not in MARKS}
    return [_unmarked(inner) for inner in value] if isinstance(value, list) else value


def _share(part, whole):
    return f"{part} of {whole} ({part / max(1, whole):.1%})"


if __name__ == "__main__":
    main()
