"""Queries across sessions: titles in use, listing, usage and deletion."""

import re
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

from sqlalchemy import (
    Column,
    ColumnElement,
    bindparam,
    false,
    func,
    or_,
    select,
    true,
    tuple_,
)

from offturn.jsonio import Json
from offturn.store.session import Session
from offturn.store.tables import sessions
from offturn.store.transaction import Transaction
from offturn.tenancy import qualify

SPEND = ("model_calls", "input_tokens", "output_tokens", "tokens_saved")

_s = sessions.c
_HOLDERS = select(_s.title_claim, _s.id)
_ONE = select(sessions).where(_s.id == bindparam("id"))

Place = tuple[bool, float, str]
"""Where a session is in a list: whether it was put first, its last change, and its id."""


class Wanted(NamedTuple):
    """The sessions that a list is to have. An empty text asks for nothing."""

    tenant: str | None
    owner: str | None
    in_owner: str
    """A text that the owner's name must hold."""
    words: Sequence[tuple[str, str]]
    """Each word as a title must hold it, and as the id or the owner may hold it instead."""
    first_id: str
    """The id of the session to put first."""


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
    tx: Transaction, wanted: Wanted, *, before: Place | None, limit: int
) -> list[tuple[Place, Session]]:
    """Returns live sessions with their places in the list, which has the latest activity first."""
    tx.save(tx.sessions.values())
    holds = partial(_matches, tx, wanted.tenant)
    is_first = holds(_s.id, wanted.first_id, whole=True) if wanted.first_id else false()
    query = select(sessions, is_first.label("is_first"))
    # An owner belongs to one tenant, and a deleted session has no owner.
    query = query.where(
        _live_in(wanted.tenant) if wanted.owner is None else _s.owner == wanted.owner
    )
    if wanted.in_owner:
        query = query.where(holds(_s.owner, wanted.in_owner))
    for in_title, in_names in wanted.words:
        names = [holds(column, in_names) for column in (_s.id, _s.owner) if in_names]
        query = query.where(or_(_s.title_key.contains(in_title, autoescape=True), *names))
    # Without a search for an id, an index gives the order.
    order = [is_first, _s.updated_at, _s.id][0 if wanted.first_id else 1 :]
    if before is not None:
        query = query.where(tuple_(*order) < before[-len(order) :])
    rows = tx.execute(query.order_by(*(each.desc() for each in order)).limit(limit)).mappings()
    return [
        ((bool(row["is_first"]), row["updated_at"], row["id"]), Session.from_row(dict(row)))
        for row in rows
    ]


def owners(tx: Transaction, tenant: str | None, *, holding: str, limit: int) -> list[str]:
    """Returns the tenant's owners whose names hold this text, with the shortest names first."""
    tx.save(tx.sessions.values())
    query = select(_s.owner).where(_live_in(tenant), _matches(tx, tenant, _s.owner, holding))
    query = query.group_by(_s.owner).order_by(func.length(_s.owner), _s.owner).limit(limit)
    return list(tx.execute(query).scalars())


def _live_in(tenant: str | None) -> ColumnElement[bool]:
    return (_s.live == true()) & (_s.tenant == tenant)


def _matches(
    tx: Transaction, tenant: str | None, column: Column[str], text: str, *, whole: bool = False
) -> ColumnElement[bool]:
    """Says whether a tenant's id holds this text, or is the `whole` of it, in any letter case.

    Neither database folds the case of ids beyond ASCII, so each letter is given as a class.
    """

    def pattern(character: str) -> str:
        upper = character.upper()
        forms = {
            each for each in (character, upper, upper.lower(), character.lower()) if len(each) == 1
        }
        if len(forms) > 1:
            return f"[{''.join(sorted(forms))}]"
        if tx.is_postgres:
            return re.escape(character)
        return f"[{character}]" if character in "*?[" else character

    own_part = func.substr(column, len(qualify(tenant, "")) + 1) if tenant else column
    letters = "".join(map(pattern, text))
    if tx.is_postgres:
        return own_part.regexp_match(f"^{letters}$" if whole else letters)
    return own_part.op("GLOB", is_comparison=True)(letters if whole else f"*{letters}*")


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
