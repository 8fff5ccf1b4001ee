"""Queries across sessions: titles in use, listing, usage and deletion."""

from collections.abc import Collection

from sqlalchemy import bindparam, delete, func, or_, select, true, tuple_, update

from offturn.jsonio import Json
from offturn.store import costs, receipts, tables
from offturn.store.session import Session
from offturn.store.tables import sessions
from offturn.store.transaction import Transaction

SPEND = ("model_calls", "input_tokens", "output_tokens", "tokens_saved")

_s = sessions.c
_HOLDERS = select(_s.title_claim, _s.id)
_ONE = select(sessions).where(_s.id == bindparam("id"))


def peek(tx: Transaction, id: str) -> Session | None:
    """Returns the session as last committed, with no lock."""
    row = tx.execute(_ONE, id=id).mappings().first()
    return None if row is None else Session.from_row(dict(row))


def look_up_claims(tx: Transaction, claims: Collection[str]) -> None:
    """Finds who holds these titles in one query, ahead of `is_claimed`."""
    unknown = {claim for claim in claims if claim not in tx.claims}
    if unknown:
        tx.claims.update({claim: [] for claim in unknown})
        for claim, holder in tx.look_up(_HOLDERS, _s.title_claim, unknown):
            tx.claims[claim].append(holder)


def is_claimed(tx: Transaction, claim: str, *, besides: Session) -> bool:
    """A session asks this before it takes a claim, so it is noted as one that may hold it."""
    look_up_claims(tx, [claim])
    others = [id for id in tx.claims[claim] if id != besides.id]
    tx.claims[claim] = [*others, besides.id]
    return any(id not in tx.sessions or tx.sessions[id].title_claim == claim for id in others)


def highest_number(tx: Transaction, stem: str, *, besides: Session) -> int:
    """Returns the highest number that another session has been given for this claim."""
    query = select(func.max(_s.title_number)).where(_s.title_stem == stem, _s.id != besides.id)
    others = (s for s in tx.sessions.values() if s.title_stem == stem and s is not besides)
    return max([tx.execute(query).scalar() or 1, *(s.title_number for s in others)])


def page(
    tx: Transaction,
    *,
    owner: str | None,
    words: list[str],
    in_ids: bool = False,
    before: tuple[float, str] | None,
    limit: int,
) -> list[Session]:
    """Returns live sessions, latest activity first, that have each word in the title or the id."""
    tx.save(tx.sessions.values())
    # A deleted session has no owner.
    query = select(sessions).where(_s.live == true() if owner is None else _s.owner == owner)
    for word in words:
        places = [_s.title_key, *([func.lower(_s.id)] if in_ids else [])]
        query = query.where(or_(*(each.contains(word, autoescape=True) for each in places)))
    if before is not None:
        query = query.where(tuple_(_s.updated_at, _s.id) < before)
    query = query.order_by(_s.updated_at.desc(), _s.id.desc()).limit(limit)
    return [Session.from_row(dict(row)) for row in tx.execute(query).mappings()]


def titles(tx: Transaction, ids: Collection[str]) -> dict[str, str | None]:
    tx.save(tx.sessions.values())
    query = select(_s.id, _s.title).where(_s.id.in_(select(tx.listing(ids).c.value)))
    return {row.id: row.title for row in tx.execute(query)}


def root_usage(tx: Transaction, session: Session) -> Json:
    """Returns the root of the `parent` chain, with the spend of all that descend from it."""
    tx.save(s for s in tx.sessions.values() if s is session or s.parent is not None)
    root = _root(tx, session)
    # UNION drops repeats, which ends the walk even where parents form a cycle.
    family = select(_s.id).where((_s.id == root) | (_s.parent == root)).cte(recursive=True)
    family = family.union(select(_s.id).join(family, _s.parent == family.c.id))
    sums = [func.coalesce(func.sum(_s[name]), 0) for name in SPEND]
    totals = tx.execute(select(*sums).where(_s.id.in_(select(family.c.id)))).one()
    return {
        "session": root,
        **{name: int(total) for name, total in zip(SPEND, totals, strict=True)},
    }


def _root(tx: Transaction, session: Session) -> str:
    if session.parent is None:
        return session.id
    chain = select(_s.id, _s.parent).where(_s.id == session.id).cte(recursive=True)
    chain = chain.union(select(_s.id, _s.parent).join(chain, _s.id == chain.c.parent))
    parents: dict[str, str | None] = {row.id: row.parent for row in tx.execute(select(chain))}
    tops = [parent or id for id, parent in parents.items() if parent not in parents]
    return tops[0] if tops else min(parents)


def owned_by(tx: Transaction, owner: str, *, limit: int) -> list[str]:
    """Returns the ids of an owner's sessions. A deleted session has no owner."""
    query = select(_s.id).where(_s.owner == owner).order_by(_s.updated_at, _s.id).limit(limit)
    return list(tx.execute(query).scalars())


def idle_since(tx: Transaction, moment: float, limit: int) -> list[str]:
    query = select(_s.id).where(_s.live == true(), _s.updated_at < moment).limit(limit)
    return list(tx.execute(query).scalars())


def erase(tx: Transaction, session: Session) -> None:
    """Removes the session's text from every table but its own row."""
    for table in (
        *(tables.messages, tables.views, tables.prompts, tables.compactions, tables.servings),
        *(tables.failures, tables.prefixes, tables.bookmarks),
        *(tables.search_passages, tables.search_progress),
    ):
        tx.execute(delete(table).where(table.c.session == session.id), table)
    for table in (tables.updates, tables.refusals):
        tx.execute(update(table).where(table.c.session == session.id).values(body=None), table)
    receipts.erase(tx, session.id)
    costs.forget_session(tx, session.id)
