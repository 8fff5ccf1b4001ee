"""The `search` event, and the jobs that index a large backlog while a search waits."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from offturn.errors import NotFound
from offturn.jsonio import Json
from offturn.store import sessions
from offturn.store.search import Match
from offturn.store.session import Session
from offturn.store.transaction import Transaction
from offturn.tasks.jobs.attempt import Attempt, JobType
from offturn.tasks.search import indexing, lookup, ranking
from offturn.tasks.search.terms import STOP_WORDS, query_terms
from offturn.tasks.service import Queue
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import SearchMessages

INDEX_SESSION = "index"
INDEX_OWNER = "index_owner"

_DEFAULT_HITS = 10
_MOST_HITS = 100


def search(work: UnitOfWork, event: SearchMessages) -> Json | None:
    if event.session is not None:
        if event.owner not in (None, work.existing(event.session).owner):
            raise NotFound("This owner has no such session.")
        kind = INDEX_SESSION
        behind = None if indexing.catch_up(work, [event.session]) else event.session
    elif event.owner is None:
        indexing.catch_up_recent(work)
        return _answer(work, event)
    else:
        kind, behind = INDEX_OWNER, indexing.catch_up_owner(work, event.owner)
    if behind is None:
        return _answer(work, event)
    # A job belongs to a session, so an owner's goes on any of the sessions that are behind.
    session = work.session(behind)
    work.check_room(session, kind)
    if kind not in session.jobs:
        work.start_job(session, kind, Queue.QUICK)
    work.wait_for(session, kind, event, deadline=False)
    return None


def _answer(work: UnitOfWork, event: SearchMessages) -> Json:
    @cache
    def owner_of(id: str) -> str | None:
        """A session that has changed owners keeps its old entries until it is indexed again."""
        session = work.tx.sessions.get(id) or sessions.peek(work.tx, id)
        return session.owner if session else None

    terms = query_terms(event.query, ignoring=STOP_WORDS)
    terms = terms or query_terms(event.query, ignoring=frozenset())
    if event.session is not None:
        scored = lookup.in_session(work.tx, work.session(event.session), terms)
    elif event.owner is None:
        scored = lookup.of_all_owners(work.tx, terms)
    else:
        scored = lookup.of_owner(work.tx, event.owner, terms)
    ranked = (scored.matches[id] for id in ranking.best_first(scored.scores, among=scored.matches))
    if event.session is None and event.owner is not None:
        ranked = (each for each in ranked if owner_of(each.session) == event.owner)
    return {"hits": _hits(work.tx, ranked, min(event.limit or _DEFAULT_HITS, _MOST_HITS))}


def _hits(tx: Transaction, ranked: Iterable[Match], limit: int) -> list[Json]:
    """Loads the best passage of each message or result, until there are enough."""
    best: dict[tuple[str, int, int], Match] = {}
    for match in ranked:
        best.setdefault((match.session, match.position, match.result), match)
        if len(best) == limit:
            break
    numbers = defaultdict(list)
    for match in best.values():
        numbers[match.session].append(match.number)
    loaded = {session: lookup.load(tx, session, each) for session, each in numbers.items()}
    return [
        {"session": match.session, **vars(passage.quote)}
        for match in best.values()
        if (passage := loaded[match.session].get(match.number))
    ]


def _index(attempt: Attempt) -> None:
    """Takes one step and then goes back in line, so that a large backlog holds up no other job."""
    kind = attempt.job.kind

    def step(work: UnitOfWork, session: Session) -> None:
        if kind == INDEX_OWNER and session.owner is not None:
            finished = indexing.catch_up_owner(work, session.owner) is None
        else:
            finished = indexing.catch_up(work, [session.id])
        if finished:
            work.end_job(session, kind, lambda event: _answer(work, SearchMessages(**event)))
        else:
            work.start_job(session, kind, Queue.QUICK)

    attempt.step(step)


JOB_TYPES = (JobType(name=INDEX_SESSION, run=_index), JobType(name=INDEX_OWNER, run=_index))
