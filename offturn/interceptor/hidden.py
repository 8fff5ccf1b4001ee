"""Prepares a request for hidden rounds: it adds our tools, and puts earlier rounds back.

The tools are part of the cached prefix and of what thinking is signed over. So a session that has
them keeps them, also while the service is down.
"""

import json
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter
from time import monotonic

from offturn.client.tools import BRIEF_TOOLS
from offturn.errors import OffturnError
from offturn.interceptor.hidden_fetches import UNAVAILABLE, Fetcher, Service, refused
from offturn.interceptor.history import RequestHistory
from offturn.interceptor.rounds import Ending, Rounds
from offturn.jsonio import Json
from offturn.messages import Message, parse
from offturn.messages.encoding import encode
from offturn.messages.formats import placement
from offturn.messages.formats.http.follow_ups import (
    continuing,
    previous_response,
    takes_our_tools,
    with_tools,
)
from offturn.messages.formats.http.requests import ModelRequest
from offturn.messages.formats.tools import full_names, tools_hash, write_tool
from offturn.messages.hashing import content_hash
from offturn.messages.hidden import HiddenReplies
from offturn.sized_cache import SizedCache
from offturn.tenancy import qualify
from offturn.tool_names import FETCH_TOOL, is_from_our_server, retrieval_tool_name
from offturn.wire.replies.hidden import HiddenMessages, HiddenState

log = logging.getLogger("offturn.interceptor")

_MEMORY_BYTES = 32 * 2**20
_SMALL_BYTES = 4 * 2**20
_ENTRY_BYTES = 500


@dataclass(frozen=True)
class Expanded:
    """A request as the model is to get it, before any context takes the place of its history."""

    request: ModelRequest
    """It is the caller's own object if nothing was added."""
    messages: Sequence[Message]
    """Its history, parsed."""
    rounds: Rounds | None = None
    """It follows the response, if the model may call one of our tools."""


@dataclass(frozen=True)
class _Remembered:
    state: HiddenState
    replies: HiddenReplies = field(default_factory=HiddenReplies)
    stamp: str | None = ""
    """The service's stamp for `replies`, or None if one of them may not be the service's."""


class HiddenRounds:
    """Serves all of a transport's requests, and remembers each session's rounds."""

    def __init__(self) -> None:
        self._sessions: SizedCache[_Remembered] = SizedCache(_MEMORY_BYTES)
        self._for_new_sessions: dict[str | None, HiddenState] = {}
        """What the service last said of one, by tenant. In an outage it holds for unknown ones."""
        self._stored_responses: SizedCache[tuple[str, Sequence[Json]]] = SizedCache(_SMALL_BYTES)
        """By the id that a caller got: the last round's id, and results for our calls in it."""
        self._openings: SizedCache[bool] = SizedCache(_SMALL_BYTES)
        """The hashes of first messages after which this process has declared our tools."""

    async def expand(
        self,
        service: Service | None,
        request: ModelRequest,
        own: RequestHistory,
        *,
        session: str | None,
        state: HiddenState | None,
        source: str | None = None,
        tenant: str | None = None,
        deadline: float,
    ) -> Expanded:
        """`own` is the request's history. `state` is None if the service did not answer.

        A session that branches off another takes its rounds from that `source`.
        """
        history = own.messages
        if state and state.is_new and state.plain_tools is None:
            self._for_new_sessions[tenant] = state
        if not takes_our_tools(request):
            return Expanded(request, history)
        known = await self._load(service, tenant, source or session, state, deadline)
        key, declared = session and qualify(tenant, session), full_names(request.tools)
        usual = self._for_new_sessions.get(tenant, HiddenState())
        if not (known.state if known else usual).allowed or _answers_itself(declared):
            return Expanded(request, history)
        added = {name: tool for name, tool in BRIEF_TOOLS.items() if name not in declared}
        if not self._gets_our_tools(known.state if known else None, request, history):
            added = {}
        elif known and key:
            known = replace(known, state=HiddenState(is_new=False))
            self._remember(key, known)
        is_ours = partial(_is_ours, added, declared)
        if not any(map(is_ours, [*added, *declared])):
            return Expanded(request, history)

        tools = [
            write_tool(request.format, name, x.description, x.schema) for name, x in added.items()
        ]
        messages = _with_rounds(history, known)
        request = with_tools(request, tools) if tools else request
        if messages is not history:
            request = replace(request, history=list(map(attrgetter("raw"), messages)))
        rounds = Rounds(
            request,
            own.loose_hashes,
            is_prefilled=history[-1].role == "assistant",
            shared_calls=known.replies.shared_calls if known else (),
            tools=tools,
            is_ours=is_ours,
            fetcher=Fetcher(service, session, is_down=state is None),
            on_end=partial(self._keep, key),
        )
        return Expanded(request, messages, rounds)

    def continued(self, body: bytes) -> bytes | None:
        """Mends a request that names a stored response with hidden rounds, and else returns None.

        A stream has the id of its first round, but the provider must go on from the last.
        """
        stored = self._stored_responses.get(previous_response(body) or "")
        return stored and encode(continuing(json.loads(body), *stored)).data

    def forget(self, tenant: str | None, session: str) -> None:
        """Drops the text that this process remembers of a session that was erased or deleted."""
        self._sessions.discard(qualify(tenant, session))

    def forget_all(self) -> None:
        self._sessions.clear()

    def _gets_our_tools(
        self, state: HiddenState | None, request: ModelRequest, history: Sequence[Message]
    ) -> bool:
        """Says no for a conversation that began without them, as they would break its prefix.

        One that forces a tool does not begin with them, since its model could never fetch.
        """
        if state and not state.is_new:
            if state.plain_tools and not request.may_pick_tools:
                return False
            has_same_tools = state.plain_tools and state.plain_tools == tools_hash(request.tools)
            return not (has_same_tools and any(each.role == "assistant" for each in history))
        # The service does not know the conversation, but this process may have seen it begin.
        opening = content_hash(history[0])
        if not self._openings.get(opening):
            is_signed = state is not None and any(map(placement.is_signed_over_tools, history))
            if is_signed or not request.may_pick_tools:
                return False
        self._openings.put(opening, True, size=_ENTRY_BYTES)
        return True

    async def _load(
        self,
        service: Service | None,
        tenant: str | None,
        session: str | None,
        state: HiddenState | None,
        deadline: float,
    ) -> _Remembered | None:
        """Returns what is known of the session, and asks for its rounds if they have changed."""
        known = self._sessions.get(qualify(tenant, session)) if session else None
        if state is None:
            return known
        if known and known.stamp == state.stamp:
            known = replace(known, state=state)
        elif not state.stamp:
            known = _Remembered(state)
        elif found := await _stored_rounds(service, session, deadline):
            known = _Remembered(state, HiddenReplies.of(map(parse, found.messages)), found.stamp)
        else:
            known = _Remembered(state, known.replies if known else HiddenReplies(), None)
        if session:
            self._remember(qualify(tenant, session), known)
        return known

    def _keep(self, key: str | None, ending: Ending) -> None:
        """Remembers a new reply, in case an outage follows it."""
        if key and (known := self._sessions.get(key)):
            # Quotations may be erased, so the service's copy replaces ours once it answers.
            stamp = None if ending.has_quotes else known.stamp
            self._remember(key, _Remembered(known.state, known.replies.adding(ending.reply), stamp))
        if len(ending.ids) > 1 or (ending.ids and ending.unanswered):
            # Such a caller's later requests have no session, so no erasure would reach a quotation.
            results = [refused(call, UNAVAILABLE) for call in ending.unanswered]
            size = _ENTRY_BYTES * (1 + len(results))
            self._stored_responses.put(ending.ids[0], (ending.ids[-1], results), size=size)

    def _remember(self, key: str, known: _Remembered) -> None:
        self._sessions.put(key, known, size=_ENTRY_BYTES + known.replies.size)


async def _stored_rounds(
    service: Service | None, session: str | None, deadline: float
) -> HiddenMessages | None:
    if service is None or session is None:
        return None
    event = {"type": "hidden", "session": session}
    try:
        reply = await service.ask(event, timeout=deadline - monotonic())
    except OffturnError as error:
        log.warning("The hidden rounds of %s could not be read: %s", session, error.message)
        return None
    return HiddenMessages.model_validate(reply)


def _answers_itself(declared: Sequence[str]) -> bool:
    """Whether the caller has declared `fetch_original`, and not through our MCP server."""
    fetching = (name for name in declared if retrieval_tool_name(name) == FETCH_TOOL)
    return any(not is_from_our_server(name, declared) for name in fetching)


def _is_ours(added: Collection[str], declared: Sequence[str], name: str) -> bool:
    """Our MCP server cannot know the session, so the calls of its tools are ours to answer too."""
    return name in added or is_from_our_server(name, declared)


def _with_rounds(history: Sequence[Message], known: _Remembered | None) -> Sequence[Message]:
    """Returns the history with its hidden rounds, or without the thinking that needs them."""
    if known is None or (known.stamp is None and not known.replies.size):
        start = placement.first_spliced_reply(history)
        if start is None:
            return history
        return [*history[:start], *placement.without_reasoning(history[start:])]
    return known.replies.put_back(history)
