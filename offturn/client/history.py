"""Rewinds a session that the gateway also holds in memory."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, Generic, TypeVar

from offturn.client.sdk import as_message
from offturn.errors import Conflict, NothingToUndo, NotRetryable
from offturn.jsonio import Json
from offturn.messages import parse
from offturn.messages.hashing import loose_text
from offturn.messages.turns import pick_turn, turn_starts, undo_turn
from offturn.titles.settings import TitleSettings
from offturn.wire.replies import Undone

M = TypeVar("M")

_MARK_SETTINGS = ("wrapper_tags", "machine_prefixes")


@dataclass(frozen=True, kw_only=True)
class UndoneHistory(Generic[M]):
    """The reply to a rewind, with the caller's own list cut at the same place."""

    history: list[M]
    """What is left of the list: its own objects, and the summary of an undone carrier."""
    ids: list[str | None] | None
    """On request, the stored id of each message in `history`; None for one never stored."""
    text: str
    content: Any
    turns_undone: int
    messages_undone: int
    revision: int


async def rewind_list(
    ask: Callable[[Json], Awaitable[Json]],
    event: Json,
    history: Sequence[M],
    *,
    ignore: Callable[[M], bool] | None,
    with_ids: bool,
) -> UndoneHistory[M]:
    """Sends the rewind with proof that `history` agrees with the store, and cuts a copy of it."""
    places = [at for at, message in enumerate(history) if not (ignore and ignore(message))]
    messages = [as_message(history[at]) for at in places]
    stored = await ask({"type": "export", "session": event["session"], "limit": 1})
    # The session's marks of machine text decide what counts as a user turn.
    applied = stored["defaults"] | stored["settings"]
    settings = TitleSettings(**{name: applied[name] for name in _MARK_SETTINGS})
    starts = turn_starts(messages, settings)
    try:
        start = starts[pick_turn(event["turn"], len(starts))]
        options = {name: name in event for name in ("retry", "require_carrier")}
        undone = undo_turn(messages[start:], settings, **options)
    except (NothingToUndo, NotRetryable):
        if stored["turns"] == len(starts):
            raise
        raise Conflict(
            f"The session's count of user turns is {stored['turns']}, not {len(starts)}."
        ) from None
    proof = {"expect_turns": len(starts), "expect_text": undone.text}
    reply = Undone.model_validate(await ask(event | proof))

    kept: list[Any] = [*history[: places[start]], *undone.keep]
    ids = None
    if with_ids:
        places[start:] = range(places[start], len(kept))
        found = await _stored_ids(ask, event["session"], [*messages[:start], *undone.keep])
        by_place = dict(zip(places, found, strict=True))
        ids = [by_place.get(at) for at in range(len(kept))]
    return UndoneHistory(
        history=kept,
        ids=ids,
        text=reply.text,
        content=reply.content,
        turns_undone=reply.turns_undone,
        messages_undone=reply.messages_undone,
        revision=reply.revision,
    )


async def _stored_ids(
    ask: Callable[[Json], Awaitable[Json]], session: str, messages: list[Json]
) -> list[str | None]:
    """Matches by content, since the list may hold a system prompt or notices never stored."""
    stored: list[str] = []
    stored_ids: list[str] = []
    cursor = None
    while True:
        page = await ask({"type": "get", "session": session, "cursor": cursor})
        stored += map(_loosely, page["messages"])
        stored_ids += page["message_ids"]
        if not (cursor := page["next_cursor"]):
            break
    ids: list[str | None] = [None] * len(messages)
    matcher = SequenceMatcher(None, list(map(_loosely, messages)), stored)
    for mine, theirs, size in matcher.get_matching_blocks():
        ids[mine : mine + size] = stored_ids[theirs : theirs + size]
    return ids


def _loosely(message: Json) -> str:
    return f"{parse(message).role}:{loose_text([parse(message)])}"
