"""The typed calls, written once for both clients."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar

from offturn.client.context import Context
from offturn.client.exchange import Exchange, new_id
from offturn.client.history import M, UndoneHistory, rewind
from offturn.client.retrieval import ToolCall
from offturn.client.sdk import Data, Messages, System, as_content, as_dict, as_messages
from offturn.errors import Invalid, NotFound, TooLarge
from offturn.jsonio import Json
from offturn.wire import replies
from offturn.wire.events import Format

R = TypeVar("R", bound=replies.Reply)
Id = str | int
Route = Mapping[str, Any]


class Calls:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange

    async def send(self, event: Mapping[str, Any]) -> None:
        """Publishes any event of the wire contract without waiting. A missing `id` is filled in."""
        await self._exchange.send(event)

    async def ask(self, event: Mapping[str, Any], *, timeout: float | None = None) -> Json:
        """Publishes any event of the wire contract and returns its reply, or raises its error."""
        return await self._exchange.ask(event, timeout)

    async def publish(
        self,
        session: Id,
        messages: Messages = (),
        *,
        system: System | None = None,
        replace: bool = False,
        usage: Data | None = None,
        context_id: str | None = None,
        format: Format | None = None,
        tools: Iterable[Data] | None = None,
        at: float | None = None,
        too_long: bool = False,
        owner: Id | None = None,
        parent: Id | None = None,
        route: Route | None = None,
        event_id: Id | None = None,
    ) -> str:
        """Publishes a turn without waiting for a worker, and returns the event's id.

        `messages` is one new message or several, as dicts or as an SDK's objects. With your own
        `event_id`, such as the platform's message id, a turn applies once however often it is sent.
        """
        event_id = new_id() if event_id is None else event_id
        turn = _turn(messages, system, usage, tools)
        turn |= {"replace": replace, "context_id": context_id, "format": format}
        turn |= {"at": at, "too_long": too_long}
        await self.send(_event("turn", session, id=event_id, **turn, **_ties(owner, parent, route)))
        return str(event_id)

    async def turn(
        self,
        session: Id,
        messages: Messages = (),
        *,
        system: System | None = None,
        replace: bool = False,
        usage: Data | None = None,
        context_id: str | None = None,
        format: Format | None = None,
        tools: Iterable[Data] | None = None,
        at: float | None = None,
        too_long: bool = False,
        owner: Id | None = None,
        parent: Id | None = None,
        route: Route | None = None,
        event_id: Id | None = None,
    ) -> replies.Appended:
        """Like `publish`, but returns once the turn is stored."""
        turn = _turn(messages, system, usage, tools) | _ties(owner, parent, route)
        turn |= {"replace": replace, "context_id": context_id, "format": format}
        turn |= {"at": at, "too_long": too_long}
        return await self._ask(replies.Appended, "turn", session, id=event_id, **turn)

    async def configure(
        self,
        session: Id,
        settings: Mapping[str, Any],
        *,
        owner: Id | None = None,
        parent: Id | None = None,
        route: Route | None = None,
        event_id: Id | None = None,
    ) -> replies.Configured:
        """Overrides settings for the session. None returns one to its default."""
        fields = {"id": event_id, "settings": dict(settings), **_ties(owner, parent, route)}
        return await self._ask(replies.Configured, "configure", session, **fields)

    async def rename(
        self,
        session: Id,
        title: str | None,
        *,
        origin: Literal["platform"] | None = None,
        owner: Id | None = None,
        parent: Id | None = None,
        route: Route | None = None,
        event_id: Id | None = None,
    ) -> replies.Titled:
        """Sets the title, or clears it. `origin` marks a name already set on the platform."""
        fields = {"title": title or "", "origin": origin, **_ties(owner, parent, route)}
        return await self._ask(replies.Titled, "rename", session, id=event_id, **fields)

    async def suggest_title(self, session: Id, *, event_id: Id | None = None) -> replies.Titled:
        """A title for a rename box. It is not stored."""
        return await self._ask(replies.Titled, "suggest_title", session, id=event_id)

    async def context(self, session: Id, *, format: Format | None = None) -> Context:
        """The messages for the next model call, after everything published so far."""
        return await self._ask(Context, "context", session, format=format)

    async def inspect(self, session: Id, *, format: Format | None = None) -> replies.Inspection:
        """The next context and how it came about. Looking changes nothing."""
        return await self._ask(replies.Inspection, "inspect", session, format=format)

    async def compact(
        self,
        session: Id,
        *,
        focus: str | None = None,
        event_id: Id | None = None,
        timeout: float = 180.0,
    ) -> replies.CompactionDone:
        """Compacts now. It waits for a model, so it has a `timeout` of its own."""
        event = _event("compact", session, id=event_id, focus=focus)
        return replies.CompactionDone.model_validate(await self.ask(event, timeout=timeout))

    async def rewind(
        self,
        session: Id,
        *,
        turn: int | None = None,
        message_id: Id | None = None,
        retry: bool = False,
        require_carrier: bool = False,
        expect_revision: int | None = None,
        expect_turns: int | None = None,
        expect_text: str | None = None,
        event_id: Id | None = None,
    ) -> replies.Undone:
        """Undoes a user turn, by default the last, and everything after it."""
        return await self._ask(
            replies.Undone,
            "rewind",
            session,
            id=event_id,
            turn=turn,
            message_id=message_id,
            retry=retry,
            require_carrier=require_carrier,
            expect_revision=expect_revision,
            expect_turns=expect_turns,
            expect_text=expect_text,
        )

    async def rewind_history(
        self,
        session: Id,
        history: Sequence[M],
        *,
        turn: int = -1,
        retry: bool = False,
        require_carrier: bool = False,
        ignore: Callable[[M], bool] | None = None,
        with_ids: bool = False,
        event_id: Id | None = None,
    ) -> UndoneHistory[M]:
        """Rewinds a session that you also hold in memory, and gives what is left of your list.

        Raises `Conflict`, and changes nothing, unless the list agrees with the store. System
        messages and machine notices never count; `ignore` picks out other messages that you did
        not publish.
        """
        event = _event(
            "rewind", session, id=event_id, turn=turn, retry=retry, require_carrier=require_carrier
        )
        return await rewind(self._exchange, event, history, ignore=ignore, with_ids=with_ids)

    async def original(
        self,
        session: Id,
        ref: str,
        *,
        lines: tuple[int, int] | None = None,
        search: str | None = None,
    ) -> replies.Original:
        """What a `ref` names: whole, from a first to a last line, or the lines that match."""
        fields = {"ref": ref, "lines": lines, "search": search}
        return await self._ask(replies.Original, "original", session, **fields)

    async def fetch_original(self, session: Id, call: Data) -> Json:
        """Answers a model's call of `retrieval_tool`, with an error result if the call is wrong.

        A `tool_use` block gets a `tool_result` block, and an OpenAI tool call a `tool` message.
        """
        asked = ToolCall.read(call)
        try:
            found = await self._ask(replies.Original, "original", session, **asked.selection())
        except (Invalid, NotFound, TooLarge) as error:
            return asked.failure(error.message)
        return asked.result(found.content)

    async def get(
        self, session: Id, *, cursor: str | None = None, limit: int | None = None
    ) -> replies.SessionPage:
        """The session and a page of its active messages, as they were sent."""
        return await self._ask(replies.SessionPage, "get", session, cursor=cursor, limit=limit)

    async def export(
        self, session: Id, *, cursor: str | None = None, limit: int | None = None
    ) -> replies.ExportPage:
        """A page of everything stored, with undone messages and provenance."""
        return await self._ask(replies.ExportPage, "export", session, cursor=cursor, limit=limit)

    async def updates(self, session: Id, *, after_seq: int = 0) -> replies.UpdatePage:
        """A page of the session's past updates."""
        return await self._ask(replies.UpdatePage, "updates", session, after_seq=after_seq)

    async def sessions(
        self,
        *,
        owner: Id | None = None,
        search: str | None = None,
        cursor: str | None = None,
        limit: int | None = None,
    ) -> replies.SessionList:
        """A page of the owner's sessions, or of all, latest activity first."""
        fields = {"owner": owner, "search": search, "cursor": cursor, "limit": limit}
        return await self._ask(replies.SessionList, "list", None, **fields)

    async def delete(self, session: Id, *, event_id: Id | None = None) -> None:
        """Removes the session's text for good."""
        await self._ask(replies.Reply, "delete", session, id=event_id)

    async def _ask(self, reply: type[R], type: str, session: Id | None, **fields: Any) -> R:
        return reply.model_validate(await self.ask(_event(type, session, **fields)))


def _event(type: str, session: Id | None, **fields: Any) -> Json:
    given = {"type": type, "session": session, **fields}
    # What is left at its default stays out, so a repeat from any client has the same body.
    return {key: value for key, value in given.items() if value is not None and value is not False}


def _ties(owner: Id | None, parent: Id | None, route: Route | None) -> Json:
    return {"owner": owner, "parent": parent, "route": None if route is None else dict(route)}


def _turn(
    messages: Messages,
    system: System | None,
    usage: Data | None,
    tools: Iterable[Data] | None,
) -> Json:
    return {
        "messages": None if messages == () else as_messages(messages),
        "system": as_content(system),
        "usage": None if usage is None else as_dict(usage, "usage"),
        "tools": None if tools is None else [as_dict(tool, "a tool") for tool in tools],
    }
