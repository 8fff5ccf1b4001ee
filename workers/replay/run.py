"""Runs one replay from start to end: it finds a service, shows progress, and reports."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from redis import Redis
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from offturn import AsyncClient, Client
from offturn.errors import NoReply, Unavailable
from offturn.jsonio import Json
from offturn.keys import Keys
from offturn.tasks.intake.lanes import live_workers
from offturn.tasks.service import Queue
from offturn.workers.cli.output import counted, note, say_json
from offturn.workers.embedded import embedded
from offturn.workers.logs import configure_logging
from offturn.workers.replay import report
from offturn.workers.replay.conversation import Conversation
from offturn.workers.replay.player import Outcome, play_all
from offturn.workers.settings import Settings, load, session_defaults

_ANSWER_SECONDS = 10
_WITHOUT_MODEL = {
    Queue.TITLES: "titles stay derived",
    Queue.SUMMARIES: "summaries are digests",
}


def run(conversations: Sequence[Conversation], *, overrides: Json, as_json: bool) -> bool:
    """Plays the conversations and prints the report. Returns whether all could be played."""
    configure_logging(level="error")
    settings = load(Settings)
    overrides = session_defaults().model_dump(mode="json", exclude_unset=True) | overrides
    with _service(settings) as url:
        _introduce(url, settings, len(conversations))
        outcomes = asyncio.run(_play(url, settings.prefix, conversations, overrides, as_json))
    if not as_json:
        report.show_outcomes(outcomes)
        report.show_bill(conversations, outcomes)
    report.note_problems(outcomes)
    return not any(outcome.errors for outcome in outcomes)


@contextmanager
def _service(settings: Settings) -> Iterator[str]:
    if settings.redis_url is not None:
        yield settings.redis_url.get_secret_value().strip()
        return
    # On a deployment's database, this worker would take its jobs and swallow its updates.
    with embedded(settings.model_copy(update={"database_url": None})) as service:
        yield service.address.redis_url


def _introduce(url: str, settings: Settings, count: int) -> None:
    """Checks that a worker answers, and says who will do the work and with which models."""
    with Client(url, prefix=settings.prefix, timeout=_ANSWER_SECONDS) as client:
        try:
            client.sessions(limit=1)
        except NoReply:
            raise Unavailable(
                f"No worker answered at OFFTURN_REDIS_URL within {_ANSWER_SECONDS} s: start"
                " `offturn worker`, or unset the variable to replay without one."
            ) from None
    with Redis.from_url(url, protocol=2) as redis:
        workers = live_workers(redis, Keys(settings.prefix))
    where = counted(len(workers), "worker") if settings.redis_url else "a temporary service"
    note(f"Replaying {counted(count, 'conversation')} through {where}.")
    served = {queue for worker in workers for queue in worker.models}
    if effects := [effect for queue, effect in _WITHOUT_MODEL.items() if queue not in served]:
        fix = "Set ANTHROPIC_API_KEY" + (" for the workers" if settings.redis_url else "")
        note(f"No model is configured, so {' and '.join(effects)}. {fix} to use one.")


async def _play(
    url: str, prefix: str, conversations: Sequence[Conversation], overrides: Json, as_json: bool
) -> list[Outcome]:
    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    animated = console.is_interactive and not as_json
    total = len(conversations)
    with Progress(*columns, console=console, transient=True, disable=not animated) as progress:
        bar = progress.add_task("", total=total)

        def done(outcome: Outcome) -> None:
            progress.advance(bar)
            finished = int(progress.tasks[0].completed)
            if not animated and (finished % 50 == 0 or finished == total):
                note(f"Played {finished:,} of {total:,}.")
            for update in outcome.updates if as_json else ():
                say_json(update)

        async with AsyncClient(url, prefix=prefix, timeout=120) as client:
            return await play_all(client, conversations, settings=overrides, done=done)
