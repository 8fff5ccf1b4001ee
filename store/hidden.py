"""Finds the messages of a session's hidden rounds, by the `meta.id` that they share."""

from sqlalchemy import bindparam, select

from offturn.messages.message import HIDDEN_ID
from offturn.store.messages import text_hash
from offturn.store.tables import messages
from offturn.store.transaction import Transaction

_m = messages.c
_SIZES = select(_m.position, _m.size, _m.active).where(
    _m.session == bindparam("session"), _m.meta_id == text_hash(HIDDEN_ID)
)


def sizes(tx: Transaction, session: str, *, undone_too: bool = False) -> list[tuple[int, int]]:
    """Returns the position and the size of each, oldest first, without reading their text."""
    rows = tx.execute(_SIZES, messages, session=session)
    return sorted((position, size) for position, size, active in rows if active or undone_too)
