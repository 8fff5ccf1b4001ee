"""Finds or begins the session of a proxied request.

A wrong guess would put one person's text in another's session, while a new session costs one cache
miss at worst. So whatever is in doubt begins a session. A tenant's bookmarks are salted with its
name, or with one of its qualified ids, and so lead to no other tenant's session.
"""

import secrets
from collections.abc import Sequence

from offturn.jsonio import Json
from offturn.messages.hashing import hash_of
from offturn.proofs import is_unguessable
from offturn.store import bookmarks, sessions
from offturn.store.session import Session
from offturn.tasks.sessions import hidden, lifecycle
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.tenancy import plain, qualify, tenant_of
from offturn.wire.events import Bookmark, Claim
from offturn.wire.events.bookmarks import ByHistory, ByName

_HAD_REQUEST, _HAD_TOOLS = "had a request", "had tools"


def claim(work: UnitOfWork, event: Claim) -> Json:
    if isinstance(event.by, ByName):
        return _claim_by_name(work, event, event.by)
    return _claim_by_history(work, event, event.by)


def bookmark(work: UnitOfWork, event: Bookmark) -> Json:
    session = _peek(work, event.claimed)
    if session is None or session.owner != event.owner:
        return {}  # It was deleted during the call, and its id may be another's by now.
    keys = _of_tenant(event, event.keys)
    if event.replaces is None:
        for key in keys:
            bookmarks.add(work.tx, session.id, key, now=work.now)
    elif {*bookmarks.open_keys(work.tx, session.id)} <= {*_of_tenant(event, [event.replaces])}:
        bookmarks.move(work.tx, session.id, keys, now=work.now)
    return {}


def _claim_by_history(work: UnitOfWork, event: Claim, by: ByHistory) -> Json:
    """Continues the one session that ends where the history goes on, and never rewinds any."""
    keys = _of_tenant(event, [*by.continues, *filter(None, [by.retries])])
    open_in = bookmarks.ending_with(work.tx, keys)
    match = next((key for key in keys if key in open_in), None)
    session = _peek(work, open_in[match]) if match else None
    is_retry = match not in keys[: len(by.continues)]
    # Anybody may click the same starter, while the prompt and the thinking after it are personal.
    if session and session.provisional and not _has(work, session, by.system):
        session = None
    source = None
    if session is None:
        source = _peek(work, bookmarks.sole_holder(work.tx, _of_tenant(event, by.branches)))
        source = source or _erased_source(work, _of_tenant(event, by.continues))
    if event.side:
        return _side_request(work, event, session or source)

    if session is None:
        return _begin_unnamed(work, event, by, source)
    if session.provisional and not is_retry:
        session = work.session(session.id)
        session.provisional = False
    bookmarks.move(work.tx, session.id, _of_tenant(event, [by.under_way]), now=work.now)
    return _reply(work, session) | {"continued": not session.provisional}


def _begin_unnamed(work: UnitOfWork, event: Claim, by: ByHistory, source: Session | None) -> Json:
    last_reply = _of_tenant(event, [by.last_reply] if by.last_reply else [])
    holders = bookmarks.holders(work.tx, *last_reply) if last_reply else []
    alike = _peek(work, next(iter(holders), None))
    session = _begin(work, event, qualify(work.tenant, f"chat-{secrets.token_hex(8)}"))
    # A chat that a stranger could have written alike will move to yet another session.
    session.provisional = not (alike and by.is_distinctive)
    bookmarks.add(work.tx, session.id, hash_of(session.id, by.system), now=work.now)
    bookmarks.move(work.tx, session.id, _of_tenant(event, [by.under_way]), now=work.now)
    is_moving = alike and alike.provisional and alike.part_of == alike.id and len(holders) == 1
    if alike and is_moving and _has(work, alike, by.system):
        # That session holds only this chat's opener, so it must go when the chat is deleted.
        work.session(alike.id).part_of = session.id
    reply: Json = _reply(work, session, source=source) | {"continued": alike is not None}
    if alike and not source:
        # The history was answered with our tools or without them, and must go on so.
        plain_tools = hidden.state(work, alike)["plain_tools"]
        reply["hidden"] |= {"is_new": False, "plain_tools": plain_tools}
    return reply


def _erased_source(work: UnitOfWork, keys: Sequence[str]) -> Session | None:
    """Returns a session with erasures that the history leaves, however short their beginning.

    The caller still has the erased text, which only a branch of that session would leave out.
    """
    held = (_peek(work, id) for id in bookmarks.latest_holders(work.tx, keys))
    return next((session for session in held if session and session.has_erasures), None)


def _claim_by_name(work: UnitOfWork, event: Claim, by: ByName) -> Json:
    """Gives a name its one session, whatever the client has made of the history.

    The prompts tell the conversation from what else a client sends under its name.
    """
    main = _named(work, event, by, event.session, proofs=by.proofs)
    if main is None and event.side:
        return _side_request(work, event, None)
    main = main or _begin_named(work, event, by)
    # Whoever edits the only turn may well pick another model too.
    goes_by_system = by.tools or (by.prompts and main.turns <= 1)
    prompts = [by.system if goes_by_system else None, by.tools or by.prompts]
    keys = [hash_of(main.id, key) for key in prompts if key]
    holders = {key: found[0] for key in keys if (found := bookmarks.holders(work.tx, key))}
    session = _peek(work, next(iter(holders.values()), None))
    # A first request with unknown prompts is something else, if the conversation has begun already.
    is_first = session is None and not by.has_replies
    is_other = is_first and _has(work, main, _HAD_TOOLS if by.tools else _HAD_REQUEST)
    if event.side or (is_other and not by.tools):
        return _side_request(work, event, session or main)
    if is_other:  # It is an agent that the client has not marked as a subagent.
        session = _begin(work, event, _suffixed(event.session), parent=main)
    elif session is None:
        session = main
        keys += [hash_of(main.id, x) for x in (_HAD_REQUEST, by.tools and _HAD_TOOLS) if x]
    for key in keys - holders.keys():
        bookmarks.add(work.tx, session.id, key, now=work.now)
    return _reply(work, session) | {"continued": True}


def _named(
    work: UnitOfWork, event: Claim, by: ByName, name: str, *, proofs: Sequence[str] = ()
) -> Session | None:
    """Returns the session that this caller has under a name, perhaps from an earlier credential."""
    own, *lasting = _keys_of_name(name, event.owner, by)
    if session := _peek(work, bookmarks.sole_holder(work.tx, [own])):
        return session
    if session := _peek(work, bookmarks.sole_holder(work.tx, lasting + _of_tenant(event, proofs))):
        bookmarks.add(work.tx, session.id, own, now=work.now)
        return session
    if (session := _peek(work, name)) and _may_adopt(work, session, event.owner, by):
        return _give_name(work, work.session(name), name, event.owner, by)
    return None


def _may_adopt(work: UnitOfWork, session: Session, owner: str, by: ByName) -> bool:
    """Says whether a session that the caller names, and that has no name yet, is the caller's."""
    if session.owner is None or session.owner == owner:
        return session.owner is not None
    # Release 0.1 knew only the credential, with which an end user's owner begins.
    is_from_credential = owner.startswith(f"{session.owner}:") and is_unguessable(plain(session.id))
    its_own_key = _keys_of_name(session.id, session.owner, by)[0]
    return is_from_credential and not bookmarks.holders(work.tx, its_own_key)


def _begin_named(work: UnitOfWork, event: Claim, by: ByName) -> Session:
    def begin(name: str, parent: Session | None) -> Session:
        id = name if _is_free(work, name) else _suffixed(name)
        return _give_name(work, _begin(work, event, id, parent=parent), name, event.owner, by)

    if event.parent is None:
        return begin(event.session, None)
    return begin(event.session, _named(work, event, by, event.parent) or begin(event.parent, None))


def _give_name(work: UnitOfWork, session: Session, name: str, owner: str, by: ByName) -> Session:
    if session.provisional or session.part_of is None:
        session.part_of, session.provisional = session.id, False
    for each in {owner, session.owner or owner}:
        for key in _keys_of_name(name, each, by):
            bookmarks.add(work.tx, session.id, key, now=work.now)
    return session


def _keys_of_name(name: str, owner: str, by: ByName) -> list[str]:
    """Returns the key of an owner's name, and for a random name one that needs no credential."""
    lasting = [hash_of(name, "end user", by.end_user)] if is_unguessable(plain(name)) else []
    return [hash_of(name, "owner", owner), *lasting]


def _begin(work: UnitOfWork, event: Claim, id: str, *, parent: Session | None = None) -> Session:
    """Opens a session. A subagent's belongs to its parent's owner, and is deleted with it."""
    fields = {"session": id, "owner": event.owner, "parent": None}
    if parent:
        fields |= {"owner": parent.owner, "parent": parent.id}
    session = lifecycle.open_session(work, event.model_copy(update=fields))
    session.part_of = parent.part_of if parent else id
    session.owner_is_inferred = (parent or event).owner_is_inferred
    return session


def _side_request(work: UnitOfWork, event: Claim, session: Session | None) -> Json:
    if session:
        return _reply(work, session) | {"side": True}
    # A client may ask for a title before its first call, so the bill goes to the name to come.
    id = event.session if _is_free(work, event.session) else _suffixed(event.session)
    return {"session": id, "owner": event.owner, "side": True, "exists": False}


def _reply(work: UnitOfWork, session: Session, *, source: Session | None = None) -> Json:
    return {
        "session": session.id,
        "owner": session.owner,
        "source": source and source.id,
        "hidden": hidden.state(work, source or session),
    }


def _has(work: UnitOfWork, session: Session, key: str) -> bool:
    """Says whether the session has this key, salted with its id, as a bookmark."""
    return bool(bookmarks.holders(work.tx, hash_of(session.id, key)))


def _is_free(work: UnitOfWork, id: str) -> bool:
    """A session that was only configured, with no owner and no user turn, counts as unused."""
    session = work.session(id)
    return not session.live or (session.owner is None and not session.turns)


def _peek(work: UnitOfWork, id: str | None) -> Session | None:
    """Returns a live session without locking it, since it may belong to another lane."""
    session = id and (work.tx.sessions.get(id) or sessions.peek(work.tx, id))
    return session if session and session.live and session.tenant == work.tenant else None


def _of_tenant(event: Claim | Bookmark, keys: Sequence[str]) -> list[str]:
    tenant = tenant_of(event.session)
    return [hash_of(qualify(tenant, ""), key) if tenant else key for key in keys]


def _suffixed(name: str) -> str:
    return f"{name}~{secrets.token_hex(5)}"
