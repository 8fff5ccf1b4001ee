"""Automatic titles: derived at once from the first real ask, then upgraded by a model.

`session.titling` holds the `turn` that the title came from, the `ask` to upgrade it from, the
`rounds` of upgrading that failed, and `stand_in`: "greeting" or "undone" while any ask may
replace it.
"""

from collections.abc import Sequence

from offturn.errors import OffturnError
from offturn.messages.asks import ask_of
from offturn.prompt import Prompt
from offturn.settings import SessionSettings
from offturn.store.messages import Stored
from offturn.store.session import Session
from offturn.tasks.jobs.attempt import Attempt, JobType
from offturn.tasks.providers.base import ModelError
from offturn.tasks.service import Queue
from offturn.tasks.titles import naming
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.titles.derive import derive_title, is_greeting
from offturn.titles.parse import parse_title
from offturn.titles.prompts import title_input, title_prompt

UPGRADE = "title"
_ROUNDS = 3


def after_turn(work: UnitOfWork, session: Session, stored: Sequence[Stored]) -> None:
    settings = work.settings(session)
    if not settings.titling or not (_is_open(session) or _may_upgrade(work, session)):
        return
    for each in stored:
        if (ask := ask_of(each.message, settings)) is None:
            continue
        if _is_open(session):
            _derive(work, session, ask, each.turn)
        if not _is_open(session):
            if _may_upgrade(work, session):
                _start(work, session)
            return


def after_configure(work: UnitOfWork, session: Session, before: SessionSettings) -> None:
    settings = work.settings(session)
    if not (settings.titling and settings.title_upgrade) or settings.runtime != before.runtime:
        _end(work, session)


def after_rename(work: UnitOfWork, session: Session) -> None:
    session.titling = {}
    _end(work, session)


def after_replace(session: Session) -> None:
    # Turns are counted afresh, and none of the new ones gave the title.
    session.titling.pop("turn", None)


def after_rewind(work: UnitOfWork, session: Session, turn: int, *, retry: bool) -> None:
    titled_from = session.titling.get("turn")
    if titled_from is not None and (turn < titled_from or (turn == titled_from and not retry)):
        session.titling = {"stand_in": "undone"}
        _end(work, session)


def upgrade(attempt: Attempt) -> None:
    # Whatever makes the job unwanted also ends it, so one that is pending is wanted.
    session = attempt.peek()
    settings = attempt.service.settings(session)
    title = ask_model(attempt, title_prompt(session.titling["ask"], settings), settings)

    def store(work: UnitOfWork, session: Session) -> None:
        naming.set_title(work, session, title, "llm")
        del session.titling["ask"]
        _end(work, session)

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
    session.titling["rounds"] = session.titling.get("rounds", 0) + 1
    _end(work, session)


def _retry(work: UnitOfWork, session: Session) -> None:
    session.titling.pop("rounds", None)
    if _may_upgrade(work, session):
        _start(work, session)


def _is_open(session: Session) -> bool:
    return session.title is None or "stand_in" in session.titling


def _may_upgrade(work: UnitOfWork, session: Session) -> bool:
    if not work.has_model(Queue.TITLES) or "ask" not in session.titling or UPGRADE in session.jobs:
        return False
    settings = work.settings(session)
    wanted = settings.titling and settings.title_upgrade
    return wanted and session.titling.get("rounds", 0) < _ROUNDS


def _derive(work: UnitOfWork, session: Session, ask: str, turn: int) -> None:
    if not is_greeting(ask):
        session.titling = {"turn": turn}
        if work.has_model(Queue.TITLES):
            session.titling["ask"] = title_input(ask)
    elif session.titling.get("stand_in") == "greeting":
        return
    else:
        session.titling = {"turn": turn, "stand_in": "greeting"}
    naming.set_title(work, session, derive_title(ask), "derived")


def _start(work: UnitOfWork, session: Session) -> None:
    work.start_job(session, UPGRADE, Queue.TITLES)
    work.emit(session, "title.pending", pending=True)


def _end(work: UnitOfWork, session: Session) -> None:
    if work.end_job(session, UPGRADE):
        work.emit(session, "title.pending", pending=False)


JOB_TYPE = JobType(name=UPGRADE, run=upgrade, give_up=_give_up, retry=_retry)
