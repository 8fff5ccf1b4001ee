"""Finds the messages of hidden rounds, and the search results that quote another session."""

from sqlalchemy import bindparam, select

from offturn.messages.message import HIDDEN_ID
from offturn.store.messages import text_hash
from offturn.store.tables import messages, sessions
from offturn.store.transaction import Transaction

_m, _s = messages.c, sessions.c
_SIZES = select(_m.position, _m.size, _m.active).where(
    _m.session == bindparam("session"), _m.meta_id == text_hash(HIDDEN_ID)
)


def sizes(tx: Transaction, session: str) -> list[tuple[int, int]]:
    """Returns the position and size of each active message of hidden rounds, oldest first."""
    rows = tx.execute(_SIZES, messages, session=session)
    return sorted((position, size) for position, size, active in rows if active)


def sessions_with(tx: Transaction, owner: str, label: str) -> list[str]:
    """Returns the owner's sessions that have this label among their `quotes`."""
    query = select(_s.id).where(_s.owner == owner, _s.state.contains(label))
    return list(tx.execute(query, sessions).scalars())


def positions_with(tx: Transaction, session: str, label: str) -> list[int]:
    query = select(_m.position).where(_m.session == session, _m.body.contains(label))
    return list(tx.execute(query, messages).scalars())
