"""The events that add messages: `turn` with the new ones, and `sync` with a whole history."""

from collections.abc import Sequence

from offturn.errors import Conflict, Invalid, NotFound
from offturn.jsonio import Json
from offturn.messages import Message, parse
from offturn.store import prompts
from offturn.store.messages import Stored
from offturn.store.session import Session
from offturn.tasks import context
from offturn.tasks.sessions import forks, lifecycle, matching, prefixes, rewriting, transcript
from offturn.tasks.sessions.sync_state import SyncState
from offturn.tasks.titles import automatic
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import GetContext, Sync, Turn

_PROMPT_HASH_LENGTH = 12
_NO_CHANGE = {"kept": 0, "undone": 0, "added": 0, "history_id": None}
_OF_A_CONTEXT = (
    *("id", "session", "reply_to", "format", "at"),
    *("holds", "reuse", "volatile", "read_only"),
)


def turn(work: UnitOfWork, event: Turn) -> Json:
    session = work.session(event.session)
    if _is_late(session, event):
        return {"revision": session.revision, "message_ids": []}
    is_stale = event.expect_revision not in (None, session.revision)
    if is_stale and not (event.skip_if_stale and session.live):
        raise Conflict(
            f"The session's revision is {session.revision}, not {event.expect_revision}."
        )
    lifecycle.open_session(work, event)
    last = transcript.last_position(session)
    stored = _append(work, session, event, [] if is_stale else event.messages)
    prefixes.note_appended(work, session, stored, after=last)
    return {"revision": session.revision, "message_ids": [each.id for each in stored]}


def sync(work: UnitOfWork, event: Sync) -> Json | None:
    session = work.session(event.session)
    as_turn = Turn.model_construct(**{**event.__dict__, "type": "turn"})
    if _is_late(session, as_turn):
        return {"revision": session.revision, **_NO_CHANGE}
    if event.read_only:
        return _read(work, session, event)
    source = _source(work, session, event)
    if source:
        _branch(work, session, event, source)
    if event.after is None:
        after, as_turn = "", matching.with_prompt_lifted(work, session, as_turn)
    else:
        after = _hash_in(session, event.after, event)
    found = matching.match(work, session, as_turn.messages, event.format, after=after)
    lifecycle.open_session(work, event)
    revision = session.revision
    found = rewriting.adopt_reply(work, session, found)
    rewrite = rewriting.plan(work, session, found, event)
    undone = rewriting.carry_out(work, session, rewrite)
    kept = transcript.length(session) - len(rewrite.replaced)
    if rewrite.positions:
        # The caller has changed what its new replies follow, so no context of ours precedes them.
        as_turn = as_turn.model_copy(update={"bypassed": True})
    new = rewriting.without_erased(work, session, found.new[rewrite.placed :])
    if source:  # What was erased there stays erased, also where it has not been copied.
        new = rewriting.without_erased(work, source, new)
        session.has_erasures |= source.has_erasures
    stored = _append(work, session, as_turn, new, revised=session.revision != revision)
    placed = [rewrite.last_kept] if rewrite.placed else []
    prefixes.note_stored(work, session, found, placed + [each.position for each in stored])
    rewriting.apply_pins(work, session, event.messages, new)
    reply = {
        "revision": session.revision,
        "kept": kept,
        "undone": undone,
        "added": len(stored) + len(rewrite.replaced),
        "history_id": _history_id(session, found.history_hash) if found.history_hash else None,
    }
    return _with_context(work, event, reply)


def _source(work: UnitOfWork, session: Session, event: Sync) -> Session | None:
    """Returns the session named by `fork_from`, if it is the same owner's and this one is empty."""
    if not event.fork_from or session.spans or event.after is not None:
        return None
    source = work.session(event.fork_from)
    return source if source.live and source.owner == (event.owner or session.owner) else None


def _branch(work: UnitOfWork, session: Session, event: Sync, source: Session) -> None:
    """Starts an empty session with the messages that the history shares with the source.

    A source that was rewritten may hold text among those messages that this caller never sent.
    """
    if SyncState.of(source).rewritten:
        return
    if upto := matching.shared_beginning(work, source, event.messages).position:
        lifecycle.open_session(work, event)
        forks.branch(work, session, source, upto=upto)


def _read(work: UnitOfWork, session: Session, event: Sync) -> Json | None:
    """Answers a `read_only` sync, for the beginning of the history that the session has."""
    after = _hash_in(session, event.after, event) if event.after else ""
    found = matching.shared_beginning(work, session, event.messages, after=after)
    reply = {"revision": session.revision, **_NO_CHANGE, "added": len(found.new)}
    return _with_context(work, event, reply, upto=f"m{found.position}") if found.position else reply


def _with_context(
    work: UnitOfWork, event: Sync, reply: Json, *, upto: str | None = None
) -> Json | None:
    if not event.want_context:
        return reply
    fields = {name: getattr(event, name) for name in _OF_A_CONTEXT}
    return context.with_context(work, reply, GetContext.model_construct(**fields, upto=upto))


def _is_late(session: Session, event: Turn) -> bool:
    """Says whether the event answers a context from before a delete, and so is to be dropped.

    It is refused if its sender waits. Any other refusal would be stored, with text that must go.
    """
    is_late = context.predates_delete(session, event.context_id)
    if is_late and event.reply_to:
        raise NotFound("The session was deleted after the context named by context_id was served.")
    return is_late


def _append(
    work: UnitOfWork,
    session: Session,
    event: Turn,
    new: Sequence[Json | Message],
    *,
    revised: bool = False,
) -> list[Stored]:
    """Stores the messages and prompts. `revised` says that the event has raised the revision."""
    system = session.system
    prompts.replace(work.tx, session, system=event.system, tools=event.tools)
    system_changed = session.system != system
    parsed, at = list(map(parse, new)), work.now if event.at is None else event.at
    stored = transcript.append(work, session, parsed, at=at)
    if (stored or system_changed) and not revised:
        session.revision += 1
    automatic.after_turn(work, session, stored)
    context.after_turn(work, session, event, stored, parsed, system_changed=system_changed)
    return stored


def _history_id(session: Session, history_hash: str) -> str:
    """Names a history together with its prompts, so that a later sync may leave all of them out."""
    hashes = [(each or "")[:_PROMPT_HASH_LENGTH] for each in (session.system, session.tools)]
    return ".".join([history_hash, *hashes])


def _hash_in(session: Session, history_id: str, event: Sync) -> str:
    """Returns the hash in a `history_id`, if the prompts that the event leaves out still apply."""
    history_hash, *then = history_id.split(".")
    _, *now = _history_id(session, history_hash).split(".")
    left_out = [event.system is None, event.tools is None]
    if not history_hash or len(then) != len(now):
        raise Invalid("after: not the history_id of a sync.")
    if any(out and old != new for out, old, new in zip(left_out, then, now, strict=True)):
        raise Conflict("The system prompt or the tools have changed since that sync; send them.")
    return history_hash
