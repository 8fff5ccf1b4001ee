"""Brings sessions' index entries up to date, a bounded amount at a time.

A turn does no indexing. Whatever reads the index catches up first, and a chore does so for idle
sessions, so that little is left to do by then.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

from offturn.messages import parse
from offturn.store import messages, search
from offturn.store.messages import Stored
from offturn.store.search import Passage, Progress, Span
from offturn.store.session import Session
from offturn.store.transaction import Transaction
from offturn.tasks.search.documents import Document, documents, retrieval_calls
from offturn.tasks.search.terms import tag, text_terms
from offturn.tasks.sessions import transcript
from offturn.tasks.unit_of_work import UnitOfWork

STEP_CHARACTERS = 128 * 1024
"""How much text one transaction indexes, so that it holds up other work only briefly."""
STEP_SESSIONS = 32

_RECENT_SECONDS = 60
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


def catch_up_owner(work: UnitOfWork, owner: str) -> str | None:
    """Indexes an owner's sessions for one step. If any is still behind, returns the id of one."""
    ids = search.behind(work.tx, owner=owner, limit=STEP_SESSIONS)
    if catch_up(work, ids) and len(ids) < STEP_SESSIONS:
        return None
    return next(iter(search.behind(work.tx, owner=owner, limit=1)), None)


def catch_up_recent(work: UnitOfWork) -> None:
    """Takes one step for the sessions that were active too recently for the chore."""
    work.tx.save(work.tx.sessions.values())
    since = work.now - _RECENT_SECONDS
    catch_up(work, search.behind_between(work.tx, since, work.now, limit=STEP_SESSIONS))


def reindex(tx: Transaction, session: Session, positions: Collection[int]) -> None:
    """Updates the index at once for messages that were replaced, erased or undone in place."""
    done = search.progress(tx, session.id)
    for stored in messages.at(tx, session.id, [each for each in positions if each <= done.upto]):
        numbers = search.remove_message(tx, session.id, stored.position)
        is_retrieval = _calls_before(tx, session, stored.position)
        found = _documents(stored, is_retrieval) if stored.active else {}
        spans = _spans(stored, found)
        if len(spans) > len(numbers) or stored.position == done.upto:
            # Passages are numbered in order, so the later ones must make way and be indexed again.
            search.set_progress(tx, session.id, _cut(tx, session, done, upto=stored.position - 1))
            return
        passages = [_passage(session, found[span.result], span, stored.at) for span in spans]
        search.add(tx, session.id, passages, first_number=min(numbers, default=0))


def _catch_up(tx: Transaction, session: Session, characters: int) -> int:
    """Returns how many of the characters are left, or a negative number if they ran out."""
    done = search.progress(tx, session.id)
    if (done.revision, done.owner) == (session.revision, session.owner):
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
        characters = max(0, characters - (passage.span.stop - passage.span.start if passage else 1))
    else:
        done = replace(done, unfinished=0, revision=session.revision)
    search.add(tx, session.id, passages, first_number=done.passages)
    search.set_progress(tx, session.id, replace(done, passages=done.passages + len(passages)))
    return characters


def _remove_outdated(tx: Transaction, session: Session, done: Progress) -> Progress:
    """Removes the passages of undone messages, or all passages if the owner has changed."""
    # An undo always takes the end of a transcript, so all before the last active message stays.
    ends = [min(last, done.upto) for first, last in session.spans if first <= done.upto]
    kept = ends[-1] if ends and done.owner == session.owner else 0
    if kept < done.upto:
        done = _cut(tx, session, done, upto=kept)
    return replace(done, owner=session.owner, revision=Progress.revision)


def _cut(tx: Transaction, session: Session, done: Progress, *, upto: int) -> Progress:
    search.remove(tx, session.id, after=upto)
    passages = search.passages_upto(tx, session.id, upto)
    return replace(done, revision=Progress.revision, upto=upto, unfinished=0, passages=passages)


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
        found = _documents(stored, is_retrieval)
        spans = _spans(stored, found)
        first = done.unfinished if stored.position == done.upto else 0
        for index, span in enumerate(spans[first:], first):
            yield stored.position, index, _passage(session, found[span.result], span, stored.at)
        if not spans:
            yield stored.position, 0, None


def _documents(stored: Stored, is_retrieval: dict[str, bool]) -> dict[int, Document]:
    """Adds the message's calls to `is_retrieval`, and returns what is searchable in it."""
    is_retrieval |= retrieval_calls(parse(stored.message))
    return documents(stored, skipping=[id for id, ours in is_retrieval.items() if ours])


def _spans(stored: Stored, found: dict[int, Document]) -> list[Span]:
    return [
        Span(stored.position, result, start, stop)
        for result, document in found.items()
        for start, stop in document.passages()
    ]


def _passage(session: Session, document: Document, span: Span, at: float | None) -> Passage:
    terms = text_terms(document.text[span.start : span.stop])
    name = text_terms((document.speaker or "")[:_SPEAKER_CHARACTERS])
    month = [] if at is None else text_terms(f"{datetime.fromtimestamp(at, UTC):%B}")
    hashes = search.hashed(session, {*terms, *name, *map(tag, name + month)})
    return Passage(span, len(terms), hashes)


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
