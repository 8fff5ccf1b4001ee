"""What the calls of the chat model came to: one row for each life of a session."""

from sqlalchemy import ColumnElement, func, select

from offturn.context.costs import Totals
from offturn.store.session import Session
from offturn.store.tables import costs, sessions
from offturn.store.transaction import Transaction

_c, _s = costs.c, sessions.c
_OWN_SPEND = ("model_calls", "input_tokens", "output_tokens")


def put(tx: Transaction, session: Session, totals: Totals) -> None:
    tx.put(costs, {"session": session.id, "created_at": session.created_at, **totals._asdict()})


def summed(tx: Transaction, *, owner: str | None) -> tuple[Totals, tuple[int, ...]]:
    """Sums an owner's sessions or, with no owner, all that there have been.

    Returns the totals, and our own models' calls, input tokens and output tokens.
    """
    tx.save(tx.sessions.values())
    chat = select(*(_sum(_c[name]) for name in Totals._fields))
    own = select(*(_sum(_s[name]) for name in _OWN_SPEND))
    if owner is not None:
        same_life = (_s.id == _c.session) & (_s.created_at == _c.created_at)
        chat = chat.join_from(costs, sessions, same_life).where(_s.owner == owner)
        own = own.where(_s.owner == owner)
    return Totals._make(map(int, tx.execute(chat, costs).one())), tuple(
        map(int, tx.execute(own).one())
    )


def _sum(column: ColumnElement[int]) -> ColumnElement[int]:
    return func.coalesce(func.sum(column), 0)
