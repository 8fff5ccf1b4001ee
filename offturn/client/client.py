"""The client's calls. Each is written once, as a coroutine, which `blocking` runs with no loop."""

import functools
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from time import monotonic
from typing import Any, Literal, Self, TypeVar, Unpack

from offturn.client import fallback, tools
from offturn.client.connection import Connection
from offturn.client.fallback import Prepared
from offturn.client.history import M, UndoneHistory, rewind_list
from offturn.client.options import (
    ChangeOptions,
    Id,
    ModelOptions,
    OpeningOptions,
    Options,
    SyncedTurnOptions,
    SyncOptions,
    TurnOptions,
    UsageOptions,
    new_event,
)
from offturn.client.sdk import Context, Data, Messages, as_message, as_messages
from offturn.client.session_cache import CheckedHistory, SessionCache
from offturn.client.subscription import AsyncSubscription, Names, subscribe
from offturn.client.syncer import Syncer
from offturn.client.transport import EventTransport, new_id
from offturn.jsonio import Json
from offturn.sized_cache import SizedCache
from offturn.wire import replies
from offturn.wire.events import Format
from offturn.wire.replies.erasure import MessagesErased

R = TypeVar("R", bound=replies.Reply)

DEADLINE_SECONDS = 2.0
"""How long `context_for` and `record_reply` wait by default, since a person is waiting too."""

CACHE_BYTES = 128 * 2**20
"""One context may take half of this, and one that is full of images has about 50 MB."""
_COMPACT_SECONDS = 180.0


class AsyncClient:
    """`Client` for asyncio. One instance serves any number of tasks on one event loop."""

    def __init__(
        self,
        url: str | None = None,
        *,
        prefix: str | None = None,
        timeout: float = 30.0,
        tenant: str | None = None,
        cache_bytes: int = CACHE_BYTES,
    ) -> None:
        transport = new_transport(Connection(url, prefix, blocking=False), timeout, tenant)
        self._attach(transport, SizedCache(cache_bytes))

    @classmethod
    def over(cls, transport: EventTransport, cache: SizedCache[SessionCache] | None = None) -> Self:
        """Returns a client over a transport that offturn's own processes have made."""
        client = cls.__new__(cls)
        client._attach(transport, cache or SizedCache(CACHE_BYTES))
        return client

    def for_tenant(self, tenant: str | None) -> Self:
        """Returns a client for that tenant, which shares this one's connections and cache."""
        return self.over(self.transport.for_tenant(tenant), self._cache)

    def forget(self, session: Id | None = None) -> None:
        """Drops what this client remembers of a session, or of all. The service is not asked."""
        if session is None:
            self._cache.clear()
        else:
            self._syncer.forget(session)

    def _attach(self, transport: EventTransport, cache: SizedCache[SessionCache]) -> None:
        self.transport, self._cache, self._syncer = transport, cache, Syncer(transport, cache)

    # A turn.

    async def publish(
        self,
        session: Id,
        messages: Messages = (),
        *,
        expect_revision: int | None = None,
        **options: Unpack[TurnOptions],
    ) -> str:
        """Publishes a turn without waiting for a worker, and returns the event's id.

        `messages` is one new message or several, as dicts or as an SDK's objects. With your own
        `event_id`, such as the platform's message id, a turn applies once however often it is sent.
        """
        event = {"id": new_id(), **_turn(session, messages, expect_revision, options)}
        await self.send(event, timeout=options.get("timeout"))
        return str(event["id"])

    async def turn(
        self,
        session: Id,
        messages: Messages = (),
        *,
        expect_revision: int | None = None,
        **options: Unpack[TurnOptions],
    ) -> replies.Appended:
        """Works like `publish`, but returns once the turn is stored."""
        event = _turn(session, messages, expect_revision, options)
        return await self._request(replies.Appended, event, options)

    async def context(
        self,
        session: Id,
        *,
        volatile: str | None = None,
        read_only: bool = False,
        upto: str | None = None,
        **options: Unpack[ModelOptions],
    ) -> Context:
        """Returns the messages for the next model call, after everything published so far.

        `volatile` is text that changes on every turn, such as the time. It keeps the cache.
        """
        fields = {"volatile": volatile, "read_only": read_only, "upto": upto}
        event = new_event("context", session, options, **fields)
        if read_only:
            return await self._request(Context, event, options)
        return await self._syncer.context(event, options.get("timeout"))

    async def sync(
        self, session: Id, history: Iterable[Data], **options: Unpack[SyncedTurnOptions]
    ) -> replies.Synced:
        """Makes the session's messages match your whole history.

        What the session already has stays, what you took back or edited is undone, and the rest is
        added. Unless you give an `event_id`, only what is new travels to the service.
        """
        event = new_event("sync", session, options, messages=as_messages(history))
        return replies.Synced.model_validate(await self._syncer.sync(event, options.get("timeout")))

    async def context_for(
        self,
        session: Id,
        history: Iterable[Data] | CheckedHistory,
        *,
        volatile: str | None = None,
        read_only: bool = False,
        **options: Unpack[SyncOptions],
    ) -> Prepared:
        """Syncs your whole history and returns the next context, even if the service is down.

        Past the `timeout`, 2 seconds by default, you get the last context plus what is new, or else
        the history as it came. Later calls then do not wait until the service answers again. With
        `timeout=0` the service is not asked at all. Only `Invalid` and `CannotFit` are ever raised.
        A fallback lacks this call's `volatile` text.

        `read_only` is for a side request, such as your own summary of the chat. It stores nothing,
        and shares the prompt cache for as long as the history agrees with the session.
        """
        event = new_event("sync", session, options, volatile=volatile, read_only=read_only)
        timeout = _timeout(options, DEADLINE_SECONDS)
        if isinstance(history, CheckedHistory):
            event["messages"] = history.messages
            return await self._syncer.context_for(event, timeout, history.hashed)
        event["messages"] = as_messages(history)
        return fallback.detached(await self._syncer.context_for(event, timeout))

    async def record_reply(
        self, session: Id, context: Prepared, reply: Messages, **options: Unpack[UsageOptions]
    ) -> None:
        """Stores the model's reply to a context from `context_for`, without waiting for a worker.

        It does nothing in an outage, and takes only the usage if the session has moved on. The next
        sync has the reply.
        """
        if context.source == "service":
            event = _turn(session, reply, context.revision, options)
            # With `reply_to`, a refused reply is dropped instead of being kept for an operator.
            event |= {"context_id": context.context_id, "skip_if_stale": True, "reply_to": new_id()}
            await self.transport.try_send(event, _timeout(options, DEADLINE_SECONDS))

    async def retrieve(self, session: Id, call: Data, *, timeout: float | None = None) -> Json:
        """Answers a model's call of either retrieval tool, from this session alone.

        The answer is in the call's own format: a `tool_result` block, a `tool` message or a
        `function_call_output` item. If the model's arguments are wrong, it is an error result.
        """
        return await tools.answer_call(functools.partial(self.ask, timeout=timeout), session, call)

    # Settings and titles.

    async def configure(
        self,
        session: Id,
        settings: Mapping[str, Any] | None = None,
        *,
        new_owner: Id | None = None,
        **options: Unpack[OpeningOptions],
    ) -> replies.Configured:
        """Overrides settings for the session. None returns one to its default.

        `new_owner` moves the session to another owner.
        """
        event = new_event("configure", session, options, settings=settings, new_owner=new_owner)
        return await self._request(replies.Configured, event, options)

    async def rename(
        self,
        session: Id,
        title: str | None,
        *,
        origin: Literal["platform"] | None = None,
        if_exists: bool = False,
        **options: Unpack[OpeningOptions],
    ) -> replies.Titled:
        """Sets the title, or clears it. `origin` marks a name already set on the platform.

        With `if_exists` it raises `NotFound` instead of starting a session.
        """
        fields = {"title": title or "", "origin": origin, "if_exists": if_exists}
        event = new_event("rename", session, options, **fields)
        return await self._request(replies.Titled, event, options)

    async def suggest_title(self, session: Id, **options: Unpack[ChangeOptions]) -> replies.Titled:
        """Suggests a title for a rename box. It is not stored."""
        event = new_event("suggest_title", session, options)
        return await self._request(replies.Titled, event, options)

    async def compact(
        self, session: Id, *, focus: str | None = None, **options: Unpack[ChangeOptions]
    ) -> replies.CompactionDone:
        """Compacts now. It waits for a model, so its `timeout` is 180 seconds by default."""
        event = new_event("compact", session, options, focus=focus)
        timeout = _timeout(options, _COMPACT_SECONDS)
        return await self._request(replies.CompactionDone, event, {"timeout": timeout})

    # Undoing, branching and deleting.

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
        **options: Unpack[ChangeOptions],
    ) -> replies.Undone:
        """Undoes a user turn, by default the last, and everything after it.

        With `keep_ask` the ask and the tool calls that ran stay, and only the final reply goes.
        """
        event = new_event(
            "rewind",
            session,
            options,
            turn=turn,
            message_id=message_id,
            retry=retry,
            keep_ask=keep_ask,
            require_carrier=require_carrier,
            expect_revision=expect_revision,
            expect_turns=expect_turns,
            expect_text=expect_text,
        )
        return await self._request(replies.Undone, event, options)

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
        **options: Unpack[ChangeOptions],
    ) -> UndoneHistory[M]:
        """Rewinds a session that you also hold in memory, and gives what is left of your list.

        Raises `Conflict`, and changes nothing, unless the list agrees with the store. System
        messages and machine notices never count; `ignore` picks out other messages that you did
        not publish.
        """
        fields = {"turn": turn, "retry": retry, "require_carrier": require_carrier}
        event = new_event("rewind", session, options, **fields)
        ask = self._asking_within(options.get("timeout"))
        return await rewind_list(ask, event, history, ignore=ignore, with_ids=with_ids)

    async def edit(
        self, session: Id, message_id: Id, message: Data, **options: Unpack[ChangeOptions]
    ) -> replies.Appended:
        """Replaces one message, by our id or its `meta.id`, and leaves those after it."""
        fields = {"message_id": message_id, "message": as_message(message)}
        event = new_event("edit", session, options, **fields)
        return await self._request(replies.Appended, event, options)

    async def fork(
        self,
        session: Id,
        source: Id,
        *,
        message_id: Id | None = None,
        **options: Unpack[OpeningOptions],
    ) -> replies.Forked:
        """Starts `session` as a copy of `source`, up to and including `message_id` if given."""
        event = new_event("fork", session, options, source=source, message_id=message_id)
        return await self._request(replies.Forked, event, options)

    async def erase(
        self,
        session: Id,
        *,
        message_ids: Sequence[Id] | None = None,
        author: Id | None = None,
        **options: Unpack[ChangeOptions],
    ) -> MessagesErased:
        """Removes the text of some messages, or of all that one author said, for good.

        The session goes on, and a later sync does not bring the text back.
        """
        event = new_event("erase", session, options, message_ids=message_ids, author=author)
        try:
            return await self._request(MessagesErased, event, options)
        finally:
            self.forget(session)

    async def delete(self, session: Id, **options: Unpack[ChangeOptions]) -> None:
        """Removes the session's text for good."""
        self.forget(session)
        await self._request(replies.Reply, new_event("delete", session, options), options)

    async def delete_all(self, *, owner: Id, timeout: float | None = None) -> int:
        """Deletes every session of an owner, and returns how many there were."""
        self.forget()  # The client does not know which of its sessions are this owner's.
        ask, deleted = self._asking_within(timeout), 0
        while True:
            reply = replies.Deleted.model_validate(
                await ask({"type": "delete_all", "owner": owner})
            )
            deleted += reply.deleted
            if not reply.more:
                return deleted

    # Reading.

    async def get(
        self,
        session: Id,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        backwards: bool = False,
        turn: int | None = None,
        **options: Unpack[Options],
    ) -> replies.SessionPage:
        """Returns the session and a page of its active messages, as they were sent."""
        fields = {"cursor": cursor, "limit": limit, "backwards": backwards, "turn": turn}
        event = new_event("get", session, options, **fields)
        return await self._request(replies.SessionPage, event, options)

    async def export(
        self,
        session: Id,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        **options: Unpack[Options],
    ) -> replies.ExportPage:
        """Returns a page of everything stored, with undone messages and provenance."""
        event = new_event("export", session, options, cursor=cursor, limit=limit)
        return await self._request(replies.ExportPage, event, options)

    async def inspect(
        self,
        session: Id,
        *,
        format: Format | None = None,
        at: float | None = None,
        allow_unfit: bool = False,
        message_id: Id | None = None,
        **options: Unpack[Options],
    ) -> replies.Inspection:
        """Shows the next context and how it came about. Looking changes nothing.

        With the `message_id` of an answer, it shows the context that the answer was written from.
        """
        fields = {"format": format, "at": at, "allow_unfit": allow_unfit, "message_id": message_id}
        event = new_event("inspect", session, options, **fields)
        return await self._request(replies.Inspection, event, options)

    async def original(
        self,
        session: Id,
        ref: str,
        *,
        lines: tuple[int, int] | None = None,
        search: str | None = None,
        **options: Unpack[Options],
    ) -> replies.Original:
        """Fetches what a `ref` names: all of it, a range of lines, or the lines that match."""
        event = new_event("original", session, options, ref=ref, lines=lines, search=search)
        return await self._request(replies.Original, event, options)

    async def search(
        self,
        query: str,
        *,
        session: Id | None = None,
        limit: int | None = None,
        all_owners: bool = False,
        all_tenants: bool = False,
        like_recall: bool = False,
        **options: Unpack[Options],
    ) -> replies.SearchResults:
        """Searches the active messages of one session, or of all an owner's sessions."""
        fields = {"query": query, "limit": limit, "all_owners": all_owners}
        fields |= {"all_tenants": all_tenants, "like_recall": like_recall}
        event = new_event("search", session, options, **fields)
        return await self._request(replies.SearchResults, event, options)

    async def sessions(
        self,
        *,
        search: str | None = None,
        search_ids: bool = False,
        owner_search: str | None = None,
        cursor: str | None = None,
        limit: int | None = None,
        **options: Unpack[Options],
    ) -> replies.SessionList:
        """Returns a page of the owner's sessions, or of all, latest activity first."""
        fields = {"search": search, "search_ids": search_ids, "cursor": cursor, "limit": limit}
        event = new_event("list", None, options, owner_search=owner_search, **fields)
        return await self._request(replies.SessionList, event, options)

    async def costs(
        self,
        session: Id | None = None,
        *,
        since: float | None = None,
        until: float | None = None,
        by: Literal["tenant", "owner", "session", "model", "day"] | None = None,
        model: str | None = None,
        limit: int | None = None,
        **options: Unpack[Options],
    ) -> replies.CostReport:
        """Reports the cost and the saving of a session, of an owner's sessions, or of all.

        `since` and `until` are seconds since 1970. With `by`, the report also has `groups`.
        """
        fields = {"since": since, "until": until, "by": by, "model": model, "limit": limit}
        event = new_event("costs", session, options, **fields)
        return await self._request(replies.CostReport, event, options)

    async def updates(
        self, session: Id, *, after_seq: int = 0, **options: Unpack[Options]
    ) -> replies.UpdatePage:
        """Returns a page of the session's past updates."""
        event = new_event("updates", session, options, after_seq=after_seq)
        return await self._request(replies.UpdatePage, event, options)

    async def subscribe(
        self,
        session: Id | None = None,
        *,
        types: Names = None,
        sources: Names = None,
        after_seq: int | None = None,
    ) -> AsyncSubscription:
        """Follows updates as `Client.subscribe` does."""
        return await subscribe(self.transport, session, types, sources, after_seq)

    # Any event.

    async def send(self, event: Mapping[str, Any], *, timeout: float | None = None) -> None:
        """Publishes any event of the wire contract without waiting. A missing `id` is filled in."""
        await self.transport.send(event, timeout)

    async def ask(self, event: Mapping[str, Any], *, timeout: float | None = None) -> Json:
        """Publishes any event of the wire contract and returns its reply, or raises its error."""
        return await self.transport.ask(event, timeout)

    async def aclose(self) -> None:
        """Closes the connections."""
        await self.transport.connection.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _request(self, reply: type[R], event: Json, options: Options) -> R:
        return reply.model_validate(await self.ask(event, timeout=options.get("timeout")))

    def _asking_within(self, timeout: float | None) -> Callable[[Json], Coroutine[Any, Any, Json]]:
        """Returns an `ask` for a call that sends several events under one timeout."""
        deadline = self.transport.deadline(timeout)
        return lambda event: self.ask(event, timeout=deadline - monotonic())


def new_transport(connection: Connection, timeout: float, tenant: str | None) -> EventTransport:
    return EventTransport(connection, timeout, tenant or os.environ.get("OFFTURN_TENANT") or None)


def _turn(session: Id, messages: Messages, revision: int | None, options: Options) -> Json:
    sent = None if messages == () else as_messages(messages)
    return new_event("turn", session, options, messages=sent, expect_revision=revision)


def _timeout(options: Options, default: float) -> float:
    timeout = options.get("timeout")
    return default if timeout is None else timeout
