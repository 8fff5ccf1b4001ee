"""The events that read sessions and change nothing."""

import json

from offturn.errors import Gap, Invalid
from offturn.jsonio import Json
from offturn.messages.turns import pick_turn
from offturn.store import messages, prompts, sessions, updates
from offturn.store.messages import Stored
from offturn.store.session import Session
from offturn.tasks import context
from offturn.tasks.context import state_of
from offturn.tasks.sessions import transcript
from offturn.tasks.unit_of_work import UnitOfWork
from offturn.wire.events import Export, Get, GetUpdates


def get(work: UnitOfWork, event: Get) -> Json:
    return _page(work, work.existing(event.session), event)[0]


def export(work: UnitOfWork, event: Export) -> Json:
    """Compactions are paged beside the messages. While some are left, the cursor names the last."""
    session = work.existing(event.session)
    cursor, _, last = (event.cursor or "m0.c0").partition(".c")
    if last and not (last.isascii() and last.isdigit() and len(last) < 16):
        raise Invalid("cursor: not the next_cursor of an export.")
    reply, stored = _page(work, session, event.model_copy(update={"cursor": cursor}))
    compactions: list[Json] = []
    if last:
        limit = min(event.limit or work.config.page_size, work.config.page_size)
        compactions, more = context.compaction_page(work, session, after=int(last), limit=limit)
        if more:
            reply["next_cursor"] = f"{stored[-1].id if stored else cursor}.{compactions[-1]['id']}"
    return {
        **reply,
        "defaults": work.defaults(session).model_dump(mode="json"),
        "undone": [{"id": each.id, "message": each.message} for each in stored if not each.active],
        "compactions": compactions,
    }


def updates_after(work: UnitOfWork, event: GetUpdates) -> Json:
    session = work.session(event.session)
    found = updates.after(work.tx, session.id, event.after_seq, limit=work.config.page_size)
    first = found[0].seq if found else session.seq + 1
    if first > event.after_seq + 1:
        raise Gap(f"Updates before seq {first} are no longer kept.", first_seq=first)
    page, size = [], 0
    # Pruning can leave a hole for a moment. The page ends there, and the next one reports it.
    for seq, each in enumerate(found, first):
        if each.seq != seq or size > work.config.page_bytes:
            break
        page.append(json.loads(each.body))
        size += len(each.body)
    return {"updates": page, "seq": session.seq}


def _page(work: UnitOfWork, session: Session, event: Get | Export) -> tuple[Json, list[Stored]]:
    after = messages.position_of(event.cursor) if event.cursor else 0
    if after is None:
        raise Invalid("cursor: not the next_cursor of a page of messages.")
    backwards, before = isinstance(event, Get) and event.backwards, None
    if backwards:
        after, before = 0, after or session.last_position + 1
    if isinstance(event, Get):
        after = max(after, _first_position(work, session, event.turn) - 1)
    stored, more = messages.page(
        work.tx,
        session.id,
        after=after,
        before=before,
        limit=min(event.limit or work.config.page_size, work.config.page_size),
        max_bytes=work.config.page_bytes,
        undone_too=isinstance(event, Export),
    )
    spend = {name: getattr(session, name) for name in sessions.SPEND}
    reply = {
        **info(session),
        "system": prompts.system(work.tx, session),
        "messages": [each.message for each in stored if each.active],
        "message_ids": [each.id for each in stored if each.active],
        "next_cursor": stored[0 if backwards else -1].id if more else None,
        "pending": len(session.jobs),
        "settings": session.settings,
        "contexts_served": state_of(session).served.count,
        "usage": {**spend, "root": sessions.root_usage(work.tx, session)},
    }
    return reply, stored


def _first_position(work: UnitOfWork, session: Session, turn: int | None) -> int:
    if turn is None:
        return transcript.first_position(session)
    return messages.asks_of_turn(work.tx, session.id, pick_turn(turn, session.turns))[0].position


def info(session: Session) -> Json:
    names = ("owner", "parent", "route", "title", "title_source", "title_origin", "revision", "seq")
    names_too = ("turns", "created_at", "updated_at", "rename_note")
    fields = {name: getattr(session, name) for name in names + names_too}
    return {"session": session.id, **fields, "proxied": session.part_of is not None}
