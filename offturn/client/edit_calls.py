"""The calls that undo, branch and delete."""

import time

from offturn.client.base_calls import BaseCalls, Id, Route, session_fields
from offturn.wire import replies


class EditCalls(BaseCalls):
    async def rewind(
        self,
        session: Id,
        *,
        turn: int | None = None,
        message_id: Id | None = None,
        retry: bool = False,
        keep_ask: bool = False,
        require_carrier: bool = False,
        expect_revision: int | None = None,
        expect_turns: int | None = None,
        expect_text: str | None = None,
        event_id: Id | None = None,
        timeout: float | None = None,
    ) -> replies.Undone:
        """Undoes a user turn, by default the last, and everything after it.

        With `keep_ask` the ask and the tool calls that ran stay, and only the final reply goes.
        """
        return await self._ask(
            replies.Undone,
            "rewind",
            session,
            timeout,
            id=event_id,
            turn=turn,
            message_id=message_id,
            keep_ask=keep_ask,
            retry=retry,
            require_carrier=require_carrier,
            expect_revision=expect_revision,
            expect_turns=expect_turns,
            expect_text=expect_text,
        )

    async def fork(
        self,
        session: Id,
        source: Id,
        *,
        message_id: Id | None = None,
        owner: Id | None = None,
        parent: Id | None = None,
        route: Route | None = None,
        event_id: Id | None = None,
        timeout: float | None = None,
    ) -> replies.Forked:
        """Starts `session` as a copy of `source`, up to and including `message_id` if given."""
        fields = {
            "source": source,
            "message_id": message_id,
            **session_fields(owner, parent, route),
        }
        return await self._ask(replies.Forked, "fork", session, timeout, id=event_id, **fields)

    async def delete_all(self, *, owner: Id, timeout: float | None = None) -> int:
        """Deletes every session of an owner, and returns how many there were."""
        self._forget_all()  # The client does not know which of its sessions are this owner's.
        deadline, deleted = self._exchange.deadline(timeout), 0
        while True:
            left = deadline - time.monotonic()
            reply = await self._ask(replies.Deleted, "delete_all", None, left, owner=owner)
            deleted += reply.deleted
            if not reply.more:
                return deleted

    async def delete(
        self, session: Id, *, event_id: Id | None = None, timeout: float | None = None
    ) -> None:
        """Removes the session's text for good."""
        self._forget(session)
        await self._ask(replies.Reply, "delete", session, timeout, id=event_id)
