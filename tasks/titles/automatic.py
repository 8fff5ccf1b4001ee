"""Automatic titles: derived at once from the first real ask, then upgraded by a model."""

from collections.abc import Sequence
from dataclasses import replace

from offturn.errors import OffturnError
from offturn.messages.asks import ask_of
from offturn.prompt import Prompt
from offturn.settings import SessionSettings
from offturn.store.messages import Stored
from offturn.store.session import Session
from offturn.store.titling import TitlePhase, Titling
from offturn.tasks.jobs.attempt import Attempt, JobType
from offturn.tasks.providers.base import ModelError
from offturn.tasks.service import Queue
from offturn.tasks.titles import naming
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.titles.derive import derive_title
from offturn.titles.openings import gives_stand_in
from offturn.titles.parse import parse_title
from offturn.titles.prompts import title_input, title_prompt

UPGRADE = "title"
_MOST_FAILURES = 3


def after_turn(work: UnitOfWork, session: Session, stored: Sequence[Stored]) -> None:
    """Titles the session from these messages if it needs a title, and starts any upgrade due."""
    settings = work.settings(session)
    if not settings.titling or not (_needs_title(session) or _may_upgrade(work, session)):
        return
    for each in stored:
        if (ask := ask_of(each.message, settings)) is None:
            continue
        if _needs_title(session):
            _derive(work, session, ask, each.turn)
        if not _needs_title(session):
            if _may_upgrade(work, session):
                _start_upgrade(work, session)
            return


def after_configure(work: UnitOfWork, session: Session, before: SessionSettings) -> None:
    settings = work.settings(session)
    if not (settings.titling and settings.title_upgrade) or settings.runtime != before.runtime:
        _end_upgrade(work, session)


def after_rename(work: UnitOfWork, session: Session) -> None:
    session.titling = Titling()
    _end_upgrade(work, session)


def after_replace(session: Session) -> None:
    # Turns are counted afresh, and none of the new ones gave the title.
    session.titling = replace(session.titling, turn=None)


def after_rewind(work: UnitOfWork, session: Session, turn: int, *, retry: bool) -> None:
    titled_from = session.titling.turn
    if titled_from is not None and (turn < titled_from or (turn == titled_from and not retry)):
        session.titling = Titling(TitlePhase.UNDONE)
        _end_upgrade(work, session)


def upgrade(attempt: Attempt) -> None:
    # Whatever makes the job unwanted also ends it, so one that is pending is wanted.
    session = attempt.peek()
    settings = attempt.service.settings(session)
    title = ask_model(attempt, title_prompt(session.titling.ask, settings), settings)

    def store(work: UnitOfWork, session: Session) -> None:
        naming.set_title(work, session, title, "llm")
        session.titling = Titling(TitlePhase.SETTLED, session.titling.turn)
        _end_upgrade(work, session)

    attempt.step(store)


def ask_model(attempt: Attempt, prompt: Prompt, settings: SessionSettings) -> str:
    answer = attempt.call(
        prompt,
        model=settings.title_model,
        thinking=settings.title_thinking,
        timeout=settings.title_timeout,
    )
    title = parse_title(answer, settings, prompt=prompt)
    if title is None:
        raise ModelError("The model's answer was not a usable title.", code="bad_title")
    return title


def _give_up(work: UnitOfWork, session: Session, _: OffturnError) -> None:
    session.titling = replace(session.titling, failures=session.titling.failures + 1)
    _end_upgrade(work, session)


def _retry(work: UnitOfWork, session: Session) -> None:
    session.titling = replace(session.titling, failures=0)
    if _may_upgrade(work, session):
        _start_upgrade(work, session)


def _needs_title(session: Session) -> bool:
    return session.title is None or session.titling.is_replaceable


def _may_upgrade(work: UnitOfWork, session: Session) -> bool:
    upgradable = session.titling.phase is TitlePhase.UPGRADABLE
    if not upgradable or UPGRADE in session.jobs or not work.has_model(Queue.TITLES):
        return False
    settings = work.settings(session)
    wanted = settings.titling and settings.title_upgrade
    return wanted and session.titling.failures < _MOST_FAILURES


def _derive(work: UnitOfWork, session: Session, ask: str, turn: int) -> None:
    if gives_stand_in(ask):
        if session.titling.phase is TitlePhase.STAND_IN:
            return
        session.titling = Titling(TitlePhase.STAND_IN, turn)
    elif work.has_model(Queue.TITLES):
        session.titling = Titling(TitlePhase.UPGRADABLE, turn, title_input(ask))
    else:
        session.titling = Titling(TitlePhase.SETTLED, turn)
    naming.set_title(work, session, derive_title(ask), "derived")


def _start_upgrade(work: UnitOfWork, session: Session) -> None:
    work.start_job(session, UPGRADE, Queue.TITLES)
    work.emit(session, "title.pending", pending=True)


def _end_upgrade(work: UnitOfWork, session: Session) -> None:
    if work.end_job(session, UPGRADE):
        work.emit(session, "title.pending", pending=False)


JOB_TYPE = JobType(name=UPGRADE, run=upgrade, give_up=_give_up, retry=_retry)
