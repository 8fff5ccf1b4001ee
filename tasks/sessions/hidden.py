"""The service's side of hidden rounds, which are ordinary messages with a `meta` that marks them.

So they are budgeted, cleared, undone, branched and deleted like any other message.
"""

from collections.abc import Sequence

from offturn.jsonio import Json
from offturn.messages import Message, parse
from offturn.messages.formats.tools import full_names, tools_hash
from offturn.messages.hashing import hash_of
from offturn.sized_cache import SizedCache
from offturn.store import hidden, messages, prompts
from offturn.store.session import Session
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.tenancy import plain, tenant_of
from offturn.tool_names import FETCH_TOOL, other_session_label, other_session_labels
from offturn.wire.events.hidden import GetHidden
from offturn.wire.replies.hidden import HiddenState

# Tool definitions are large, and their digest names their content, so this is never out of date.
_plain_tools_by_digest: SizedCache[str] = SizedCache(2**20)
_ENTRY_BYTES = 250


def state(work: UnitOfWork, session: Session | None) -> Json:
    """Returns the `HiddenState` of a session, or of one that is about to begin."""
    if session is None or not session.live:
        settings = work.service.defaults_of(work.tenant_record(work.tenant))
        return HiddenState(allowed=settings.retrieval is not False).model_dump()
    return HiddenState(
        allowed=work.settings(session).retrieval is not False,
        is_new=not session.spans,
        plain_tools=_plain_tools(work, session) or None,
        stamp=_stamp(hidden.sizes(work.tx, session.id)),
    ).model_dump()


def read(work: UnitOfWork, event: GetHidden) -> Json:
    session = work.existing(event.session)
    sizes = hidden.sizes(work.tx, session.id)
    stored = messages.at(work.tx, session.id, [position for position, _ in sizes])
    return {"messages": [each.message for each in stored], "stamp": _stamp(sizes)}


def note_quotations(session: Session, message: Message) -> None:
    """Notes which other sessions a new message's results quote, whoever answered the search."""
    for result in message.results if message.has_results else ():
        if labels := other_session_labels(result.text):
            session.quotes = sorted({*session.quotes, *labels})


def readers_of(work: UnitOfWork, source: Session) -> list[str]:
    """Returns the owner's other sessions in which a search has quoted this one."""
    if source.owner is None or source.owner_is_inferred:
        return []
    label = other_session_label(plain(source.id))
    unsaved = {id for id, each in work.tx.sessions.items() if label in each.quotes}
    found = {*hidden.sessions_with(work.tx, source.owner, label), *unsaved}
    return sorted(id for id in found if id != source.id and tenant_of(id) == source.tenant)


def quoting(work: UnitOfWork, session: str, source: str) -> list[messages.Stored]:
    """Returns the messages of a session, undone or not, whose results quote another session."""
    label = other_session_label(plain(source))
    found = messages.at(work.tx, session, hidden.positions_with(work.tx, session, label))
    return [each for each in found if any(label in x.text for x in parse(each.message).results)]


def _plain_tools(work: UnitOfWork, session: Session) -> str:
    """Returns the hash of the session's tools, or "" if `fetch_original` is among them."""
    digest = session.tools or ""
    if (found := _plain_tools_by_digest.get(digest)) is None:
        tools = prompts.tools(work.tx, session) or []
        found = "" if FETCH_TOOL in full_names(tools) else tools_hash(tools)
        _plain_tools_by_digest.put(digest, found, size=_ENTRY_BYTES)
    return found


def _stamp(sizes: Sequence[tuple[int, int]]) -> str:
    """Erasure is the only change to a stored message, and it changes the message's size."""
    return hash_of(repr(sizes)) if sizes else ""
