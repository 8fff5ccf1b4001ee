"""A session's system prompt and tool definitions.

They are large and seldom change, so the session's row holds only their hashes.
"""

import json

from sqlalchemy import bindparam, delete, select

from offturn.jsonio import Json, dumps
from offturn.store.messages import text_hash
from offturn.store.session import Session
from offturn.store.tables import prompts
from offturn.store.transaction import Transaction

_p = prompts.c
_BODY = select(_p.body).where(_p.session == bindparam("session"), _p.digest == bindparam("hash"))


def system(tx: Transaction, session: Session) -> str | list[Json] | None:
    """Returns the session's system prompt as it was sent."""
    return None if session.system is None else json.loads(_body(tx, session, session.system))


def tools(tx: Transaction, session: Session) -> list[Json] | None:
    """Returns the session's tool definitions, or None if it was never told of any."""
    return None if session.tools is None else json.loads(_body(tx, session, session.tools))


def replace(
    tx: Transaction, session: Session, *, system: str | list[Json] | None, tools: list[Json] | None
) -> None:
    """Stores those that are given, and removes the ones that they replace."""
    before = {session.system, session.tools} - {None}
    if system is not None:
        session.system = _put(tx, session, dumps(system))
    if tools is not None:
        session.tools = _put(tx, session, dumps(tools))
    current = {session.system, session.tools} - {None}
    if before - current:
        unused = delete(prompts).where(_p.session == session.id, _p.digest.not_in(current))
        tx.execute(unused, prompts)


def _put(tx: Transaction, session: Session, body: str) -> str:
    body_hash = text_hash(body)
    if body_hash not in (session.system, session.tools):
        tx.put(prompts, {"session": session.id, "digest": body_hash, "body": body})
    return body_hash


def _body(tx: Transaction, session: Session, body_hash: str) -> str:
    return str(tx.execute(_BODY, prompts, session=session.id, hash=body_hash).scalar_one())
