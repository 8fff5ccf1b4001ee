"""Brings sessions' index entries up to date, a bounded amount at a time.

A turn does no indexing. Whatever reads the index catches up first, and a periodic task does so
for idle sessions, so that little is left to do by then.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

from offturn.context.overlays import Source
from offturn.messages import lasting, parse
from offturn.store import messages, search
from offturn.store.messages import Stored
from offturn.store.search import Passage, Progress, Scope
from offturn.store.session import Session
from offturn.store.transaction import Transaction
from offturn.tasks.search.documents import Document, documents, retrieval_calls
from offturn.tasks.search.terms import CHANGE, tag, text_terms
from offturn.tasks.sessions import transcript
from offturn.tasks.unit_of_work import UnitOfWork

STEP_CHARACTERS = 128 * 1024
"""How much text one transaction indexes, so that it holds up other work only briefly."""
STEP_SESSIONS = 32

_PAGE_MESSAGES = 200
_PAGE_BYTES = 64 * 1024
_MOST_PARALLEL_RESULTS = 64
_SPEAKER_CHARACTERS = 100


def catch_up(work: UnitOfWork, ids: Collection[str], characters: int = STEP_CHARACTERS) -> bool:
    """Locks these sessions and indexes what is new in them. Returns whether it finished."""
    work.tx.lock(ids, now=work.now)
    for id in ids:
        if (session := work.tx.sessions[id]).live:
            characters = _catch_up(work.tx, session, characters)
        if characters < 0:
            return False
    return True


def catch_up_scope(work: UnitOfWork, scope: Scope, *, since: float = 0) -> str | None:
    """Indexes a scope's sessions for one step. If any is still behind, returns the id of one."""
    if scope.kind == "session" and scope.id is not None:
        return None if catch_up(work, [scope.id]) else scope.id
    ids = search.behind(work.tx, scope, since=since, limit=STEP_SESSIONS)
    if catch_up(work, ids) and len(ids) < STEP_SESSIONS:
        return None
    return next(iter(search.behind(work.tx, scope, since=since, limit=1)), None)


def reindex(tx: Transaction, session: Session, positions: Collection[int]) -> None:
    """Updates the index at once for messages that were replaced, erased or undone in place."""
    done = search.progress(tx, session.id)
    if not (indexed := sorted(each for each in positions if each <= done.upto)):
        return
    removed = search.remove_at(tx, session.id, indexed)
    passages = [
        _passage(document, source)
        for stored in messages.at(tx, session.id, indexed)
        if stored.active
        for document, source in _sources(
            session, stored, _calls_before(tx, session, stored.position)
        )
    ]
    search.add(tx, session, passages)
    unfinished = 0 if done.upto in indexed else done.unfinished
    done = replace(done, unfinished=unfinished, passages=done.passages - removed + len(passages))
    search.set_progress(tx, session.id, done)


def _catch_up(tx: Transaction, session: Session, characters: int) -> int:
    """Returns how many of the characters are left, or a negative number if they ran out."""
    done = search.progress(tx, session.id)
    if (done.revision, done.owner, done.version) == (
        session.revision,
        session.owner,
        search.VERSION,
    ):
        return characters
    done = _remove_outdated(tx, session, done)
    passages = []
    for position, index, passage in _unindexed(tx, session, done):
        if characters <= 0:
            done, characters = replace(done, unfinished=index), -1
            break
        done = replace(done, upto=position)
        if passage:
            passages.append(passage)
        length = passage.source.stop - passage.source.start if passage else 1
        characters = max(0, characters - length)
    else:
        done = replace(done, unfinished=0, revision=session.revision)
    search.add(tx, session, passages)
    search.set_progress(tx, session.id, replace(done, passages=done.passages + len(passages)))
    return characters


def _remove_outdated(tx: Transaction, session: Session, done: Progress) -> Progress:
    """Removes the passages of undone messages, or all passages if the owner or `VERSION` is new."""
    # An undo takes the end of a transcript, so all before the last active message stays.
    ends = [min(last, done.upto) for first, last in session.spans if first <= done.upto]
    is_alike = (done.owner, done.version) == (session.owner, search.VERSION)
    kept = ends[-1] if ends and is_alike else 0
    if kept < done.upto:
        removed = search.remove_after(tx, session.id, kept)
        done = Progress(upto=kept, passages=done.passages - removed)
    return replace(done, owner=session.owner, revision=Progress.revision, version=search.VERSION)


def _unindexed(
    tx: Transaction, session: Session, done: Progress
) -> Iterator[tuple[int, int, Passage | None]]:
    """Yields each passage with its message's position and its index among that message's passages.

    A message with no text yields None once, so that progress is made past it.
    """
    after = done.upto - 1 if done.unfinished else done.upto
    is_retrieval = _calls_before(tx, session, after + 1) if after else {}
    # Starting at the first active message skips every history that was replaced.
    for stored in _active_after(tx, session, max(after, transcript.first_position(session) - 1)):
        sources = _sources(session, stored, is_retrieval)
        first = done.unfinished if stored.position == done.upto else 0
        for index, (document, source) in enumerate(sources[first:], first):
            yield stored.position, index, _passage(document, source)
        if not sources:
            yield stored.position, 0, None


def _sources(
    session: Session, stored: Stored, is_retrieval: dict[str, bool]
) -> list[tuple[Document, Source]]:
    """Returns where a message's passages lie, and adds its calls to `is_retrieval`."""
    is_retrieval |= retrieval_calls(parse(stored.message))
    found = documents(stored, skipping=[id for id, ours in is_retrieval.items() if ours])
    return [
        (document, Source(session.id, stored.position, result, start, stop))
        for result, document in found.items()
        for start, stop in document.passages()
    ]


def _passage(document: Document, source: Source) -> Passage:
    text, at = document.text[source.start : source.stop], document.at
    words = text_terms(text)
    name = text_terms((document.speaker or "")[:_SPEAKER_CHARACTERS])
    month = [] if at is None else text_terms(f"{datetime.fromtimestamp(at, UTC):%B}")
    terms = {*words, *name, *map(tag, name + month)}
    if document.role == "user" and any(map(lasting.may_change, lasting.sentences(text))):
        terms.add(CHANGE)
    return Passage(
        source, len(words), {each for term in terms for each in (term.text, *term.forms)}
    )


def _calls_before(tx: Transaction, session: Session, position: int) -> dict[str, bool]:
    """Finds the calls that the results from this position on may answer."""
    earlier = messages.backwards(tx, session.id, before=position, step=2)
    calls: dict[str, bool] = {}
    for message in (parse(each.message) for each in islice(earlier, _MOST_PARALLEL_RESULTS)):
        if not message.calls and (calls or not message.has_results):
            break
        calls = retrieval_calls(message) | calls
    return calls


def _active_after(tx: Transaction, session: Session, position: int) -> Iterator[Stored]:
    more = True
    while more:
        page, more = messages.page(
            tx,
            session.id,
            after=position,
            limit=_PAGE_MESSAGES,
            max_bytes=_PAGE_BYTES,
            undone_too=False,
        )
        yield from page
        position = page[-1].position if page else position
