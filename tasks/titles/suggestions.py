"""Titles proposed for a rename box, and never stored."""

from collections.abc import Iterator
from itertools import islice

from offturn.errors import OffturnError
from offturn.jsonio import Json
from offturn.messages.asks import ask_of
from offturn.store import messages
from offturn.store.session import Session
from offturn.tasks.jobs.attempt import Attempt, JobType
from offturn.tasks.service import Queue
from offturn.tasks.titles import automatic
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.titles.derive import derive_title
from offturn.titles.openings import gives_stand_in
from offturn.titles.prompts import SUGGESTION_MESSAGES, is_substantive, suggestion_prompt
from offturn.wire.events import SuggestTitle

SUGGEST = "suggestion"
_MOST_MESSAGES_READ = 2000


def suggest(work: UnitOfWork, event: SuggestTitle) -> Json | None:
    session = work.existing(event.session)
    if not (work.has_model(Queue.TITLES) and work.settings(session).titling and session.spans):
        return _publish(work, session, _derived(work, session), event.id)
    work.check_room(session, SUGGEST)
    work.start_job(session, SUGGEST, Queue.TITLES)
    work.wait_for(session, SUGGEST, event, deadline=True)
    return None


def restart(work: UnitOfWork, session: Session) -> None:
    """Discards a suggestion in flight, which may have seen text that is no longer active."""
    if SUGGEST in session.jobs:
        work.start_job(session, SUGGEST, Queue.TITLES)


def cancel(work: UnitOfWork, session: Session) -> None:
    work.end_job(session, SUGGEST, lambda _: {"title": None})


def run(attempt: Attempt) -> None:
    settings, recent = attempt.step(lambda work, s: (work.settings(s), _substantive(work, s)))
    prompt = suggestion_prompt(recent, settings)
    title = automatic.ask_model(attempt, prompt, settings) if prompt else None
    attempt.step(lambda work, session: _finish(work, session, title or _derived(work, session)))


def _give_up(work: UnitOfWork, session: Session, _: OffturnError) -> None:
    _finish(work, session, _derived(work, session))


def _finish(work: UnitOfWork, session: Session, title: str | None) -> None:
    work.end_job(session, SUGGEST, lambda event: _publish(work, session, title, event["id"]))


def _publish(work: UnitOfWork, session: Session, title: str | None, cause: str) -> Json:
    work.emit(session, "title.suggested", title=title, cause=cause)
    return {"title": title}


def _newest_first(work: UnitOfWork, session: Session) -> Iterator[Json]:
    stored = messages.backwards(work.tx, session.id, before=session.last_position + 1)
    return (each.message for each in islice(stored, _MOST_MESSAGES_READ))


def _substantive(work: UnitOfWork, session: Session) -> list[Json]:
    settings = work.settings(session)
    found = (each for each in _newest_first(work, session) if is_substantive(each, settings))
    return list(islice(found, SUGGESTION_MESSAGES))[::-1]


def _derived(work: UnitOfWork, session: Session) -> str | None:
    """Derives a title from the latest real ask, or else from the latest greeting or command."""
    settings, stand_in = work.settings(session), None
    for message in _newest_first(work, session):
        if (ask := ask_of(message, settings)) is not None:
            if not gives_stand_in(ask):
                return derive_title(ask)
            stand_in = stand_in or ask
    return stand_in and derive_title(stand_in)


JOB_TYPE = JobType(name=SUGGEST, run=run, give_up=_give_up)
