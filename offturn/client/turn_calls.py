"""The calls that add messages to a session."""

from collections.abc import Iterable

from offturn.client.base_calls import BaseCalls, Id, Route, new_event, session_fields
from offturn.client.exchange import new_id
from offturn.client.sdk import Data, Messages, System, as_content, as_dict, as_messages
from offturn.jsonio import Json
from offturn.wire import replies
from offturn.wire.events import Format


class TurnCalls(BaseCalls):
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
        timeout: float | None = None,
    ) -> str:
        """Publishes a turn without waiting for a worker, and returns the event's id.

        `messages` is one new message or several, as dicts or as an SDK's objects. With your own
        `event_id`, such as the platform's message id, a turn applies once however often it is sent.
        """
        event_id = new_id() if event_id is None else event_id
        turn = _turn(messages, system, usage, tools)
        turn |= {"replace": replace, "context_id": context_id, "format": format}
        turn |= {"at": at, "too_long": too_long}
        await self.send(
            new_event("turn", session, id=event_id, **turn, **session_fields(owner, parent, route)),
            timeout=timeout,
        )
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
        timeout: float | None = None,
    ) -> replies.Appended:
        """Like `publish`, but returns once the turn is stored."""
        turn = _turn(messages, system, usage, tools) | session_fields(owner, parent, route)
        turn |= {"replace": replace, "context_id": context_id, "format": format}
        turn |= {"at": at, "too_long": too_long}
        return await self._ask(replies.Appended, "turn", session, timeout, id=event_id, **turn)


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
