"""Plays conversations turn by turn, several at once."""

import asyncio
import re
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise

from offturn import AsyncClient
from offturn.backoff import Backoff
from offturn.context.costs import Totals
from offturn.errors import CannotFit, Invalid, NotFound, TooLarge
from offturn.jsonio import Json
from offturn.messages import parse
from offturn.messages.pairing import same_reply
from offturn.models import ModelFacts, facts_of
from offturn.wire.replies import Context, CostReport, SessionPage
from offturn.workers.replay.bill import Bill
from offturn.workers.replay.conversation import Conversation

_CONVERSATIONS_AT_ONCE = 24
_JOB_WAIT_SECONDS = 60.0
# An inspection lists only a session's last 500 contexts.
_CALLS_BETWEEN_INSPECTIONS = 400


@dataclass
class Outcome:
    """What happened to one conversation."""

    name: str
    session: str
    model: str | None = None
    facts: ModelFacts = field(default_factory=ModelFacts)
    """The window, prices and cache that the estimate assumes."""
    can_fetch: bool = False
    title: str | None = None
    title_source: str | None = None
    tokens_before: int | None = None
    tokens_after: int | None = None
    estimate: Totals = field(default_factory=Totals)
    """What the calls of the chat model would have cost."""
    fetches: int = 0
    too_long: int = 0
    """How many calls the provider would have refused without offturn."""
    costs: CostReport | None = None
    """The service's own report, which has the calls that it made for titles and summaries."""
    updates: list[Json] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Why part of the conversation could not be played."""
    unfinished_jobs: int = 0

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
    settings: Json,
    done: Callable[[Outcome], None],
) -> list[Outcome]:
    """Plays each conversation in a new session with these settings, as the proxy would.

    The proxy gives its tools to a request that has tools, which a file shows by holding calls.
    """
    run = uuid.uuid4().hex[:8]
    outcomes = [
        Outcome(each.name, f"replay-{run}-{number}-{re.sub(r'[^A-Za-z0-9]+', '-', each.name[:60])}")
        for number, each in enumerate(conversations, 1)
    ]
    waiting = zip(conversations, outcomes, strict=True)

    async def play_waiting() -> None:
        for conversation, outcome in waiting:
            has_tools = any(parse(message).calls for message in conversation.messages)
            outcome.can_fetch = bool(settings.get("retrieval", has_tools))
            outcome.model, outcome.facts = conversation.model, _facts(conversation, settings)
            await client.configure(outcome.session, settings | {"retrieval": outcome.can_fetch})
            try:
                await _play(client, conversation, outcome)
            except (Invalid, TooLarge, NotFound) as error:
                outcome.errors.append(error.message)
            done(outcome)

    try:
        async with asyncio.TaskGroup() as players:
            for _ in range(_CONVERSATIONS_AT_ONCE):
                players.create_task(play_waiting())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return outcomes


async def _play(client: AsyncClient, conversation: Conversation, outcome: Outcome) -> None:
    session, messages, system = outcome.session, conversation.messages, conversation.system
    bill, times = Bill(outcome.facts, can_fetch=outcome.can_fetch), _filled_in(conversation.times)
    about_model: Json = {
        "model": conversation.model,
        "cache_seconds": conversation.cache_seconds,
        "client_compacts": conversation.client_compacts or None,
    }
    context, at = None, time.time()
    for start, end in pairwise([0, *_reply_starts(messages), len(messages)]):
        if context:  # These messages begin with the model's reply to it.
            bill.add_call(context, at, list(map(parse, messages[start:end])))
        if len(bill.uncounted) == _CALLS_BETWEEN_INSPECTIONS:
            bill.count(await client.inspect(session))
        for at, indexes in groupby(range(start, end), times.__getitem__):
            sent = [messages[i] for i in indexes]
            await client.publish(session, sent, system=system, at=at, **about_model)
            system = None
        context = await _context(client, outcome, at)
    state, waited = await _wait_for_jobs(client, session)
    if waited:  # A summary may have arrived since the last context.
        context = await _context(client, outcome, at)
    outcome.title, outcome.title_source = state.title, state.title_source
    outcome.unfinished_jobs = state.pending
    await _collect_updates(client, outcome)
    if context:
        bill.count(inspection := await client.inspect(session))
        last = inspection.served[-1]
        outcome.tokens_before, outcome.tokens_after = last.raw_tokens, last.tokens
    if not outcome.errors:  # The bill for a part of a conversation would mislead.
        outcome.estimate, outcome.fetches = bill.totals, bill.fetches
        outcome.too_long = bill.too_long
    outcome.costs = await client.costs(session)


def _facts(conversation: Conversation, settings: Json) -> ModelFacts:
    """Returns the facts about the conversation's model, under the settings that override them."""
    chosen = {name: value for name, value in settings.items() if name in vars(ModelFacts())}
    return facts_of(conversation.model, cache_seconds=conversation.cache_seconds).overridden(
        **chosen
    )


def _filled_in(times: Sequence[float | None]) -> list[float]:
    """Gives every message a time, never earlier than that of the message before it."""
    first = next(filter(None, times), time.time())
    return list(accumulate((each or first for each in times), max))


def _reply_starts(messages: list[Json]) -> list[int]:
    """Returns the index at which each reply begins. A gateway would need a context there."""
    return [
        index
        for index, (earlier, message) in enumerate(pairwise(map(parse, messages)), 1)
        if message.role == "assistant" and not same_reply(earlier, message)
    ]


async def _context(client: AsyncClient, outcome: Outcome, at: float) -> Context | None:
    try:
        return await client.context(outcome.session, at=at)
    except CannotFit as error:
        outcome.errors.append(error.message)
        return None


async def _wait_for_jobs(client: AsyncClient, session: str) -> tuple[SessionPage, bool]:
    """Returns the session once its jobs have ended or time is up, and whether we had to wait."""
    deadline, waits = time.monotonic() + _JOB_WAIT_SECONDS, 0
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
