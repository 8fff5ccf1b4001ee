"""The calls that add messages to a session."""

from collections.abc import Iterable

from offturn.client.base_calls import BaseCalls, Id, Route, new_event, session_fields
from offturn.client.exchange import new_id
from offturn.client.outages import DEADLINE_SECONDS, Prepared
from offturn.client.sdk import Data, Messages, System, as_content, as_dict, as_messages
from offturn.errors import Overloaded, TooLarge, Unavailable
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
        shadow: bool = False,
        expect_revision: int | None = None,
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
        turn = turn_fields(messages, system, usage, tools)
        turn |= {"replace": replace, "context_id": context_id, "format": format, "shadow": shadow}
        turn |= {"at": at, "too_long": too_long, "expect_revision": expect_revision}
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
        shadow: bool = False,
        expect_revision: int | None = None,
        owner: Id | None = None,
        parent: Id | None = None,
        route: Route | None = None,
        event_id: Id | None = None,
        timeout: float | None = None,
    ) -> replies.Appended:
        """Works like `publish`, but returns once the turn is stored."""
        turn = turn_fields(messages, system, usage, tools) | session_fields(owner, parent, route)
        turn |= {"replace": replace, "context_id": context_id, "format": format, "shadow": shadow}
        turn |= {"at": at, "too_long": too_long, "expect_revision": expect_revision}
        return await self._ask(replies.Appended, "turn", session, timeout, id=event_id, **turn)

    async def sync(
        self,
        session: Id,
        history: Iterable[Data],
        *,
        system: System | None = None,
        tools: Iterable[Data] | None = None,
        format: Format | None = None,
        usage: Data | None = None,
        context_id: str | None = None,
        at: float | None = None,
        too_long: bool = False,
        shadow: bool = False,
        owner: Id | None = None,
        parent: Id | None = None,
        route: Route | None = None,
        event_id: Id | None = None,
        timeout: float | None = None,
    ) -> replies.Synced:
        """Makes the session's messages match your whole history.

        What the session already has stays, what you dropped or edited is undone, and the rest is
        added. Unless you give an `event_id`, only what is new travels to the service.
        """
        deadline = self._exchange.deadline(timeout)
        fields = turn_fields(as_messages(history), system, usage, tools)
        fields |= {"context_id": context_id, "format": format, "at": at, "too_long": too_long}
        fields |= {"shadow": shadow, **session_fields(owner, parent, route)}
        event = new_event("sync", session, id=event_id, **fields)
        return await self._syncer.sync(event, self._syncer.outline(event), deadline)

    async def record_reply(
        self,
        session: Id,
        context: Prepared,
        reply: Messages,
        *,
        usage: Data | None = None,
        at: float | None = None,
        shadow: bool = False,
        timeout: float = DEADLINE_SECONDS,
    ) -> None:
        """Stores the model's reply to a context from `context_for`, without waiting for a worker.

        It does nothing in an outage, or if the session has moved on. The next sync has the reply.
        """
        if context.source != "service" or self._exchange.health.is_down:
            return
        fields = turn_fields(reply, None, usage, None) | {"at": at, "shadow": shadow}
        fields |= {"context_id": context.context_id, "expect_revision": context.revision}
        try:
            # With `reply_to`, a late reply is dropped instead of being kept for an operator.
            await self.send(
                new_event("turn", session, reply_to=new_id(), **fields), timeout=timeout
            )
        except (Unavailable, Overloaded, TooLarge) as error:
            self._exchange.health.note_failure(str(session), error)


def turn_fields(
    messages: Messages,
    system: System | None,
    usage: Data | None,
    tools: Iterable[Data] | None,
) -> Json:
    """Returns the fields of a turn that may be given as objects of a model's SDK."""
    return {
        "messages": None if messages == () else as_messages(messages),
        "system": as_content(system),
        "usage": None if usage is None else as_dict(usage, "usage"),
        "tools": None if tools is None else [as_dict(tool, "a tool") for tool in tools],
    }
