"""The operator's commands. They read Redis and SQL directly, so they work with no worker."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from offturn.discovery import locate
from offturn.errors import Invalid
from offturn.workers.cli.output import AsJson, counted, say, say_json, say_table

if TYPE_CHECKING:
    from offturn.tasks.operations.failures import FailedJob, RefusedEvent
    from offturn.tasks.operations.status import Status
    from offturn.tasks.service import Service


def status(
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 if unhealthy.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the backlog and its age, the workers, failed jobs and refused events."""
    from offturn.tasks.operations.status import status

    with _service() as service:
        found = status(service)
    if as_json:
        say_json(found.model_dump())
    else:
        _show(found)
    if check and not found.healthy:
        raise typer.Exit(1)


def retry(
    ids: Annotated[
        list[str] | None, typer.Argument(help="Failed jobs or refused events, from `status`.")
    ] = None,
    all_jobs: Annotated[bool, typer.Option("--all-jobs", help="Every failed job.")] = False,
    as_json: AsJson = False,
) -> None:
    """Try failed jobs or refused events again."""
    from offturn.store import jobs
    from offturn.tasks.operations import manual_retry

    if not ids and not all_jobs:
        raise Invalid("Give ids from `offturn status`, or --all-jobs.")
    chosen, outcomes, events = list(ids or ()), {}, []
    with _service() as service:
        if all_jobs:
            with service.database.read() as tx:
                chosen += [each.id for each in jobs.failed(tx, limit=jobs.count_failed(tx))]
        chosen = list(dict.fromkeys(chosen))
        for id in chosen:
            if _is_event(id):
                manual_retry.retry_event(service, id)
                events.append(id)
            else:
                outcomes[id] = manual_retry.retry_job(service, id)
    if as_json:
        say_json({"retried": chosen, "outcomes": outcomes})
        return
    for id in events:
        say(f"{id}: {manual_retry.EVENT_SENT}")
    if outcomes or not events:
        say(manual_retry.in_sentences(Counter(outcomes.values())))


def dismiss(
    ids: Annotated[list[str], typer.Argument(help="Failed jobs or refused events, from `status`.")],
) -> None:
    """Take failed jobs or refused events off the list, without trying them again."""
    from offturn.tasks.operations.failures import dismiss_event, dismiss_job

    with _service() as service:
        for id in dict.fromkeys(ids):
            (dismiss_event if _is_event(id) else dismiss_job)(service, id)
            say(f"Dismissed {id}.")


def _is_event(id: str) -> bool:
    """A refused event is named by its lane and its entry, with a colon between them."""
    return ":" in id


@contextmanager
def _service() -> Iterator["Service"]:
    from offturn.workers.logs import configure_logging
    from offturn.workers.settings import Settings, load
    from offturn.workers.wiring import wire

    configure_logging(level="error")
    # In process: these commands publish no Celery message, and a worker finds a retry by itself.
    with wire(load(Settings, **vars(locate())), in_process=True, models=False) as (service, _):
        yield service


def _show(found: "Status") -> None:
    if found.healthy:
        say("Needs a look." if found.needs_attention else "Healthy.")
    else:
        say(f"Unhealthy. {' '.join(found.problems)}")
    for warning in found.warnings:
        say(warning)
    for provider, seconds in found.paused_providers.items():
        say(f"Backing off from {provider} for another {seconds:.0f} s.")
    say()
    backlogs = {
        "events": found.events,
        **{f"jobs: {name}": queue for name, queue in found.queues.items()},
        "unsent updates": found.outbox,
    }
    say_table(
        ("Backlog", "Waiting", "Oldest (s)", "Running"),
        (
            (name, each.waiting, round(each.oldest_seconds), getattr(each, "running", None))
            for name, each in backlogs.items()
        ),
    )
    say(f"\n{counted(len(found.workers), 'worker')}")
    if found.workers:
        rows = ((w.name, w.concurrency, ", ".join(w.models)) for w in found.workers)
        say_table(("Name", "Slots", "Has a model for"), rows)
    say(f"\n{counted(found.failed_job_count, 'failed job')}")
    if found.failed_jobs:
        jobs = ((j.id, _session(j), j.kind, j.error["message"]) for j in found.failed_jobs)
        say_table(("Id", "Session", "Job", "Cause"), jobs)
    say(f"\n{counted(found.refused_event_count, 'refused event')}")
    if found.refused_events:
        events = ((e.id, _session(e), e.error["message"], e.preview) for e in found.refused_events)
        say_table(("Id", "Session", "Cause", "Begins"), events)
    if found.failed_jobs or found.refused_events:
        say("\nThe newest are listed, and the console has them all.")
        say("`offturn retry ID` tries one again, and `offturn dismiss ID` drops it.")


def _session(item: "FailedJob | RefusedEvent") -> str | None:
    return f"{item.session} ({item.tenant})" if item.tenant else item.session


COMMANDS = (status, retry, dismiss)
