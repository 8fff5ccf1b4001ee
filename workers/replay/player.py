"""Plays conversations turn by turn, several at once."""

import asyncio
import re
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from offturn import AsyncClient
from offturn.backoff import Backoff
from offturn.errors import CannotFit, Invalid, NotFound, OffturnError, TooLarge
from offturn.jsonio import Json
from offturn.messages import parse
from offturn.messages.pairing import same_reply
from offturn.wire.replies import SessionPage
from offturn.workers.replay.transcripts import Conversation

_AT_ONCE = 24
_SETTLE_SECONDS = 60.0


@dataclass
class Outcome:
    name: str
    session: str
    title: str | None = None
    title_source: str | None = None
    tokens_before: int | None = None
    tokens_after: int | None = None
    updates: list[Json] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Why part of the conversation could not be played."""
    pending: int = 0

    def of_type(self, type: str) -> list[Json]:
        return [update for update in self.updates if update["type"] == type]

    @property
    def compactions(self) -> int:
        return len(self.of_type("compacted"))

    @property
    def echoes(self) -> int:
        return sum(update["echo"] for update in self.of_type("shrunk"))


async def play_all(
    client: AsyncClient,
    conversations: Sequence[Conversation],
    *,
    window: int | None,
    done: Callable[[Outcome], None],
) -> list[Outcome]:
    run = uuid.uuid4().hex[:8]
    outcomes = [
        Outcome(each.name, f"replay-{run}-{number}-{re.sub(r'[^A-Za-z0-9]+', '-', each.name[:60])}")
        for number, each in enumerate(conversations, 1)
    ]
    waiting = zip(conversations, outcomes, strict=True)

    async def take_turns() -> None:
        for conversation, outcome in waiting:
            await _play(client, conversation, outcome, window)
            done(outcome)

    try:
        async with asyncio.TaskGroup() as players:
            for _ in range(_AT_ONCE):
                players.create_task(take_turns())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return outcomes


async def _play(
    client: AsyncClient, conversation: Conversation, outcome: Outcome, window: int | None
) -> None:
    session = outcome.session
    if window is not None:
        await client.configure(session, {"context_window": window})
    try:
        system = conversation.system
        for messages in _between_model_calls(conversation.messages):
            await client.publish(session, messages, system=system)
            system = None
            fits = await _serve(client, outcome)
        state, waited = await _settle(client, session)
        if waited:  # A summary may have arrived since the last context.
            fits = await _serve(client, outcome)
        outcome.title, outcome.title_source = state.title, state.title_source
        outcome.pending = state.pending
        if fits and (served := (await client.inspect(session)).served):
            outcome.tokens_before, outcome.tokens_after = served[-1].raw_tokens, served[-1].tokens
        await _collect_updates(client, outcome)
    except (Invalid, TooLarge, NotFound) as error:
        _record(outcome, error)


def _between_model_calls(messages: list[Json]) -> list[list[Json]]:
    """The messages, cut before each answer: there a gateway would need a context."""
    cuts = [
        at
        for at, (earlier, message) in enumerate(pairwise(map(parse, messages)), 1)
        if message.role == "assistant" and not same_reply(earlier, message)
    ]
    return [messages[a:b] for a, b in zip([0, *cuts], [*cuts, len(messages)], strict=True)]


async def _serve(client: AsyncClient, outcome: Outcome) -> bool:
    try:
        await client.context(outcome.session)
    except CannotFit as error:
        _record(outcome, error)
        return False
    return True


async def _settle(client: AsyncClient, session: str) -> tuple[SessionPage, bool]:
    """The session once its jobs have ended or time is up, and whether that took any waiting."""
    deadline, waits = time.monotonic() + _SETTLE_SECONDS, 0
    while (state := await client.get(session, limit=1)).pending and time.monotonic() < deadline:
        waits += 1
        await asyncio.sleep(Backoff(first=0.05, longest=1).after(waits))
    return state, waits > 0


async def _collect_updates(client: AsyncClient, outcome: Outcome) -> None:
    seq = 0
    while True:
        page = await client.updates(outcome.session, after_seq=seq)
        outcome.updates += page.updates
        if not page.updates or (seq := page.updates[-1]["seq"]) >= page.seq:
            break
    outcome.errors += [update["error"]["message"] for update in outcome.of_type("rejected")]


def _record(outcome: Outcome, error: OffturnError) -> None:
    outcome.errors.append(error.message)
