"""The events that add messages: `turn` with the new ones, and `sync` with a whole history."""

from collections.abc import Sequence

from offturn.errors import Conflict, Invalid, NotFound
from offturn.jsonio import Json
from offturn.store import prompts
from offturn.store.messages import Stored
from offturn.store.session import Session
from offturn.tasks import context
from offturn.tasks.sessions import lifecycle, matching, prefixes, rewind, transcript
from offturn.tasks.titles import automatic, suggestions
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import Sync, Turn

_PROMPT_HASH_LENGTH = 12


def turn(work: UnitOfWork, event: Turn) -> Json:
    session = work.session(event.session)
    if _is_late(session, event):
        return {"revision": session.revision, "message_ids": []}
    if event.expect_revision not in (None, session.revision):
        raise Conflict(
            f"The session's revision is {session.revision}, not {event.expect_revision}."
        )
    if event.replace:
        return _replace(work, session, event)
    lifecycle.open_session(work, event)
    stored = _append(work, session, event, event.messages)
    return {"revision": session.revision, "message_ids": [each.id for each in stored]}


def sync(work: UnitOfWork, event: Sync) -> Json:
    session = work.session(event.session)
    as_turn = Turn.model_construct(**{**event.__dict__, "type": "turn"})
    if _is_late(session, as_turn):
        nothing = {"kept": 0, "undone": 0, "added": 0, "history_id": None}
        return {"revision": session.revision, **nothing}
    if event.after is None:
        after, as_turn = "", matching.with_prompt_lifted(work, session, as_turn)
    else:
        after = _key_in(session, event.after, event)
    found = matching.match(work, session, as_turn.messages, event.format, after=after)
    lifecycle.open_session(work, event)
    undone, revision = 0, session.revision
    rest_may_follow = event.incomplete and not found.new
    if found.position < transcript.last_position(session) and not rest_may_follow:
        start = transcript.position_after(session, found.position)
        undone = rewind.undo_from(work, session, start).messages
    kept = transcript.length(session)
    stored = _append(work, session, as_turn, found.new, revised=session.revision != revision)
    prefixes.note_stored(work, session, found, stored)
    return {
        "revision": session.revision,
        "kept": kept,
        "undone": undone,
        "added": len(stored),
        "history_id": _history_id(session, found.key) if found.key else None,
    }


def _replace(work: UnitOfWork, session: Session, event: Turn) -> Json:
    """Works like `sync`, but keeps the title and announces no rewind."""
    found = matching.match(work, session, event.messages, event.format)
    found = prefixes.with_meta_as_sent(work, session, event.messages, found)
    lifecycle.open_session(work, event)
    undoes = found.position < transcript.last_position(session)
    if undoes:
        start = transcript.position_after(session, found.position)
        transcript.cut(work, session, start)
        session.revision += 1
        automatic.after_replace(session)
        suggestions.restart(work, session)
        if found.position:
            context.after_rewind(work, session, start, [])
    replaced = undoes and not found.position
    stored = _append(work, session, event, found.new, revised=undoes, replaced=replaced)
    prefixes.note_stored(work, session, found, stored)
    return transcript.with_message_ids(session, {"revision": session.revision})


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
    new: Sequence[Json],
    *,
    revised: bool = False,
    replaced: bool = False,
) -> list[Stored]:
    """Stores the messages and prompts. `revised` says that the event has raised the revision."""
    system = session.system
    prompts.replace(work.tx, session, system=event.system, tools=event.tools)
    system_changed = session.system != system
    stored = transcript.append(work, session, new, at=work.now if event.at is None else event.at)
    if (stored or system_changed) and not revised:
        session.revision += 1
    automatic.after_turn(work, session, stored)
    context.after_turn(
        work, session, event, stored, replaced=replaced, system_changed=system_changed
    )
    return stored


def _history_id(session: Session, key: str) -> str:
    """Names a history together with its prompts, so that a later sync may leave all of them out."""
    hashes = [(each or "")[:_PROMPT_HASH_LENGTH] for each in (session.system, session.tools)]
    return ".".join([key, *hashes])


def _key_in(session: Session, history_id: str, event: Sync) -> str:
    """Returns the key in a `history_id`, if the prompts that the event leaves out still apply."""
    key, *then = history_id.split(".")
    _, *now = _history_id(session, key).split(".")
    left_out = [event.system is None, event.tools is None]
    if not key or len(then) != len(now):
        raise Invalid("after: not the history_id of a sync.")
    if any(out and old != new for out, old, new in zip(left_out, then, now, strict=True)):
        raise Conflict("The system prompt or the tools have changed since that sync; send them.")
    return key
