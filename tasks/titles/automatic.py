"""Automatic titles: derived at once from the first real ask, then upgraded by a model."""

from collections.abc import Collection, Sequence
from itertools import islice

from msgspec.structs import replace

from offturn.errors import OffturnError
from offturn.messages.asks import ask_of
from offturn.messages.formats.erasure import ERASED
from offturn.prompt import Prompt
from offturn.settings import SessionSettings
from offturn.store import messages
from offturn.store.messages import Stored
from offturn.store.session import Session
from offturn.store.titling import Titling
from offturn.tasks.jobs.attempt import Attempt, JobType
from offturn.tasks.providers.base import ModelError
from offturn.tasks.service import Queue
from offturn.tasks.titles import naming, reviews
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.titles.derive import derive_title
from offturn.titles.openings import gives_stand_in
from offturn.titles.parse import parse_title
from offturn.titles.prompts import review_prompt, title_input, title_prompt

UPGRADE = "title"
_MOST_FAILURES = 3
_MOST_MESSAGES_READ = 200


def after_turn(work: UnitOfWork, session: Session, stored: Sequence[Stored]) -> None:
    """Titles the session from these messages if it needs a title, and starts any model call due."""
    settings, titling = work.settings(session), session.titling
    if not settings.titling:
        return
    if _needs_title(session):
        _derive_from(work, session, stored)
    elif titling.failures and all(ask_of(each.message, settings) is None for each in stored):
        return  # A failed upgrade is tried again only at an ask.
    if _may_upgrade(work, session) or _starts_review(work, session):
        _start_upgrade(work, session)


def after_configure(work: UnitOfWork, session: Session, before: SessionSettings) -> None:
    settings = work.settings(session)
    is_wanted = settings.title_upgrade and (settings.retitle or session.titling.ask is not None)
    if not (settings.titling and is_wanted) or settings.runtime != before.runtime:
        _end_upgrade(work, session)


def after_rename(work: UnitOfWork, session: Session) -> None:
    session.titling = Titling()
    _end_upgrade(work, session)


def after_rewind(work: UnitOfWork, session: Session, turn: int, *, retry: bool) -> None:
    titled_from = session.titling.turn
    if titled_from is not None and (turn < titled_from or (turn == titled_from and not retry)):
        session.titling = Titling(stand_in="undone")
    if session.titling.ask is None:  # A review in flight may have read what was undone.
        _end_upgrade(work, session)


def after_erase(work: UnitOfWork, session: Session, positions: Collection[int]) -> None:
    """Replaces an automatic title that may stem from these messages, whose text is gone now."""
    titling = session.titling
    if titling.ask is None:
        _end_upgrade(work, session)
    if session.title is None or session.title_source == "user":
        return
    turns = {each.turn for each in messages.at(work.tx, session.id, positions)}
    if titling.turn is not None and titling.turn not in turns and not titling.reviews:
        return
    _end_upgrade(work, session)
    session.titling, session.rename_note = Titling(), None
    left = messages.forwards(work.tx, session.id, after=0)
    naming.set_title(work, session, None, None)
    after_turn(work, session, list(islice(left, _MOST_MESSAGES_READ)))


def upgrade(attempt: Attempt) -> None:
    """Has a model improve a derived title, or else review its own title for `retitle`."""
    # Whatever makes the job unwanted also ends it, so one that is pending is wanted.
    session = attempt.peek()
    settings, ask = attempt.service.settings(session), session.titling.ask
    if ask is None:
        asks = attempt.step(reviews.latest_asks)
        prompt = review_prompt(naming.unnumbered(session) or "", asks, settings)
    else:
        prompt = title_prompt(ask, settings)
    title = ask_model(attempt, prompt, settings)

    def store(work: UnitOfWork, session: Session) -> None:
        if ask is not None:
            naming.set_title(work, session, title, "llm")
            session.titling = Titling(turn=session.titling.turn)
        elif naming.key(title) != naming.key(naming.unnumbered(session) or ""):
            naming.set_title(work, session, title, "llm")
            session.titling = replace(session.titling, turn=max(0, session.turns - reviews.ASKS))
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
    if session.titling.ask is not None:
        session.titling = replace(session.titling, failures=session.titling.failures + 1)
    _end_upgrade(work, session)


def _retry(work: UnitOfWork, session: Session) -> None:
    session.titling = replace(session.titling, failures=0)
    if _may_upgrade(work, session):
        _start_upgrade(work, session)


def _needs_title(session: Session) -> bool:
    return session.title is None or session.titling.stand_in is not None


def _may_upgrade(work: UnitOfWork, session: Session) -> bool:
    titling = session.titling
    is_due = titling.ask is not None and titling.failures < _MOST_FAILURES
    return is_due and _may_call(work, session)


def _starts_review(work: UnitOfWork, session: Session) -> bool:
    is_wanted = work.settings(session).retitle and _may_call(work, session)
    return is_wanted and reviews.start_if_due(work, session)


def _may_call(work: UnitOfWork, session: Session) -> bool:
    """Whether a model may be asked now. A provisional session waits until it is continued."""
    if session.provisional or UPGRADE in session.jobs or not work.has_model(Queue.TITLES):
        return False
    settings = work.settings(session)
    return settings.titling and settings.title_upgrade


def _derive_from(work: UnitOfWork, session: Session, stored: Sequence[Stored]) -> None:
    """Derives the title from the first real ask. Until there is one, a greeting stands in."""
    settings = work.settings(session)
    for each in stored:
        if (ask := ask_of(each.message, settings)) is None or ask == ERASED:
            continue
        if not gives_stand_in(ask):
            shown = title_input(ask) if work.has_model(Queue.TITLES) else None
            session.titling = Titling(turn=each.turn, ask=shown)
            naming.set_title(work, session, derive_title(ask), "derived")
            return
        if session.titling.stand_in != "greeting":
            session.titling = Titling(turn=each.turn, stand_in="greeting")
            naming.set_title(work, session, derive_title(ask), "derived")


def _start_upgrade(work: UnitOfWork, session: Session) -> None:
    work.start_job(session, UPGRADE, Queue.TITLES)
    work.emit(session, "title.pending", pending=True)


def _end_upgrade(work: UnitOfWork, session: Session) -> None:
    if work.end_job(session, UPGRADE):
        work.emit(session, "title.pending", pending=False)


JOB_TYPE = JobType(name=UPGRADE, run=upgrade, give_up=_give_up, retry=_retry)
