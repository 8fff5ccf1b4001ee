"""The `search` event, and the jobs that index a large backlog while a search waits."""

from itertools import islice

from offturn.context.overlays import Source
from offturn.jsonio import Json
from offturn.store.search import Scope
from offturn.store.session import Session
from offturn.tasks.jobs.attempt import Attempt, JobType
from offturn.tasks.search import background, indexing, ranking
from offturn.tasks.search.lookup import Reader, recall_scope
from offturn.tasks.search.terms import STOP_WORDS, query_terms
from offturn.tasks.service import Queue
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import SearchMessages

INDEX_SESSION = "index"
INDEX_OWNER = "index_owner"

_DEFAULT_HITS = 10
_MOST_HITS = 100


def search(work: UnitOfWork, event: SearchMessages) -> Json | None:
    scope = _scope(work, event)
    if scope.kind in ("tenant", "all"):
        since = background.indexed_until(work.service)
        behind = indexing.catch_up_scope(work, scope, since=since)
        return {"hits": _hits(work, scope, event), "indexing": behind is not None}
    if (behind := indexing.catch_up_scope(work, scope)) is None:
        return {"hits": _hits(work, scope, event)}
    # A job belongs to a session, so an owner's goes on any of the sessions that are behind.
    session, kind = work.session(behind), INDEX_OWNER if scope.kind == "owner" else INDEX_SESSION
    work.check_room(session, kind)
    if kind not in session.jobs:
        work.start_job(session, kind, Queue.QUICK)
    work.wait_for(session, kind, event, deadline=False)
    return None


def _scope(work: UnitOfWork, event: SearchMessages) -> Scope:
    if event.session is not None:
        session = work.existing(event.session)
        if event.like_recall:
            return recall_scope(session, work.settings(session))
        return Scope("session", session.id)
    if event.owner is not None:
        return Scope("owner", event.owner)
    is_operators = event.tenant is None
    return Scope("all") if event.all_tenants and is_operators else Scope("tenant", work.tenant)


def _hits(work: UnitOfWork, scope: Scope, event: SearchMessages) -> list[Json]:
    """Loads the best passage of each message or result, until there are enough."""
    terms = query_terms(event.query, ignoring=STOP_WORDS)
    terms = terms or query_terms(event.query, ignoring=frozenset())
    reader, limit = Reader(work.tx, scope), min(event.limit or _DEFAULT_HITS, _MOST_HITS)
    best: dict[tuple[str, int, int], Source] = {}
    for source in ranking.best_first(reader.score(terms).scores):
        if source.stop:  # The others are only neighbours.
            best.setdefault(source[:3], source)
    ranked, hits = iter(best.values()), list[Json]()
    while sources := list(islice(ranked, limit - len(hits))):
        for source, document in reader.load(sources).items():
            session = reader.session(source.session)
            assert session is not None
            quote = document.quote(source.start, source.stop)
            about = {"session": session.id, "title": session.title, "tenant": session.tenant}
            hits.append(about | vars(quote))
    return hits


def _index(attempt: Attempt) -> None:
    """Takes one step and then goes back in line, so that a large backlog holds up no other job."""
    kind = attempt.job.kind

    def step(work: UnitOfWork, session: Session) -> None:
        def answer(fields: Json) -> Json:
            event = SearchMessages.model_construct(**fields)
            return {"hits": _hits(work, _scope(work, event), event)}

        is_owners = kind == INDEX_OWNER and session.owner is not None
        scope = Scope("owner", session.owner) if is_owners else Scope("session", session.id)
        if indexing.catch_up_scope(work, scope) is None:
            work.end_job(session, kind, answer)
        else:
            work.start_job(session, kind, Queue.QUICK)

    attempt.step(step)


JOB_TYPES = (JobType(name=INDEX_SESSION, run=_index), JobType(name=INDEX_OWNER, run=_index))
