"""Contexts in the service: the hooks, handlers and jobs that the rest of `tasks` calls."""

from collections.abc import Sequence

from offturn._json import Json
from offturn.context.tokens import count_tokens
from offturn.errors import NotFound
from offturn.history.messages import texts
from offturn.settings import SessionSettings
from offturn.wire.events import Compact, GetContext, GetOriginal, Inspect, Turn
from store import compactions, messages
from store.messages import Stored
from store.session import Session
from tasks.attempt import Kind
from tasks.work import Work

KINDS: tuple[Kind, ...] = ()


def after_turn(
    work: Work,
    session: Session,
    event: Turn,
    stored: Sequence[Stored],
    *,
    replaced: bool,
    system_changed: bool,
) -> None:
    """The turn is stored. This must not raise an OffturnError."""


def after_configure(work: Work, session: Session, before: SessionSettings) -> None:
    """Some setting has changed, not necessarily one of the context's."""


def after_rewind(work: Work, session: Session, start: int, kept: Sequence[Stored]) -> None:
    """Messages from position `start` on are inactive, and `kept` was appended after that."""


def serve(work: Work, event: GetContext | Inspect) -> Json:
    session = work.existing(event.session)
    active = [each.message for each in messages.active(work.tx, session.id)]
    return {
        "messages": [{k: v for k, v in each.items() if k != "meta"} for each in active],
        "system": messages.prompt(work.tx, session.id, session.system),
        "format": event.format or "openai",
        "tokens": sum(count_tokens(text) for each in active for text in texts(each)),
        "context_id": str(session.revision),
        "epoch": 1,
        "revision": session.revision,
    }


def inspect(work: Work, event: Inspect) -> Json:
    return {**serve(work, event), "marks": [], "compactions": [], "served": []}


def compact(work: Work, event: Compact) -> Json:
    tokens = serve(work, Inspect(id=event.id, session=event.session))["tokens"]
    sizes = {"tokens_before": tokens, "tokens_after": tokens}
    return {"source": None, "source_ids": [], **sizes, "reason": "Contexts pass through whole."}


def original(work: Work, event: GetOriginal) -> Json:
    session = work.existing(event.session)
    found = messages.at(work.tx, session.id, [messages.position_of(event.ref) or 0])
    if not found:
        raise NotFound("This session has no such ref.")
    return {"content": found[0].message.get("content")}


def compaction_records(work: Work, session: Session) -> list[Json]:
    """Every compaction, as `CompactionRecord`s for `export`."""
    return [{**row.body, "active": row.active} for row in compactions.history(work.tx, session.id)]
