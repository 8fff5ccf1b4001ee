"""The calls for settings, titles, contexts and reads, joined with all the others."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Literal

from offturn.client.base_calls import Id, Route, new_event, session_fields
from offturn.client.edit_calls import EditCalls
from offturn.client.outages import DEADLINE_SECONDS, Prepared
from offturn.client.retrieval import RetrievalCalls
from offturn.client.sdk import Context, Data, System, as_messages
from offturn.client.turn_calls import TurnCalls, turn_fields
from offturn.wire import replies
from offturn.wire.events import Format


class Calls(TurnCalls, EditCalls, RetrievalCalls):
    async def configure(
        self,
        session: Id,
        settings: Mapping[str, Any],
        *,
        owner: Id | None = None,
        parent: Id | None = None,
        route: Route | None = None,
        event_id: Id | None = None,
        timeout: float | None = None,
    ) -> replies.Configured:
        """Overrides settings for the session. None returns one to its default."""
        fields = {
            "id": event_id,
            "settings": dict(settings),
            **session_fields(owner, parent, route),
        }
        return await self._ask(replies.Configured, "configure", session, timeout, **fields)

    async def rename(
        self,
        session: Id,
        title: str | None,
        *,
        origin: Literal["platform"] | None = None,
        if_exists: bool = False,
        owner: Id | None = None,
        parent: Id | None = None,
        route: Route | None = None,
        event_id: Id | None = None,
        timeout: float | None = None,
    ) -> replies.Titled:
        """Sets the title, or clears it. `origin` marks a name already set on the platform.

        With `if_exists` it raises `NotFound` instead of starting a session.
        """
        fields = {"title": title or "", "origin": origin, "if_exists": if_exists}
        fields |= session_fields(owner, parent, route)
        return await self._ask(replies.Titled, "rename", session, timeout, id=event_id, **fields)

    async def suggest_title(
        self, session: Id, *, event_id: Id | None = None, timeout: float | None = None
    ) -> replies.Titled:
        """Suggests a title for a rename box. It is not stored."""
        return await self._ask(replies.Titled, "suggest_title", session, timeout, id=event_id)

    async def context(
        self,
        session: Id,
        *,
        format: Format | None = None,
        at: float | None = None,
        volatile: str | None = None,
        timeout: float | None = None,
    ) -> Context:
        """Returns the messages for the next model call, after everything published so far.

        `volatile` is text that changes on every turn, such as the time. It keeps the cache.
        """
        event = new_event("context", session, format=format, at=at, volatile=volatile)
        return await self._contexts.fetch(event, partial(self.ask, timeout=timeout))

    async def context_for(
        self,
        session: Id,
        history: Iterable[Data],
        *,
        system: System | None = None,
        tools: Iterable[Data] | None = None,
        format: Format | None = None,
        at: float | None = None,
        volatile: str | None = None,
        too_long: bool = False,
        shadow: bool = False,
        owner: Id | None = None,
        parent: Id | None = None,
        route: Route | None = None,
        timeout: float = DEADLINE_SECONDS,
    ) -> Prepared:
        """Syncs your whole history and returns the next context, even if the service is down.

        Past the `timeout` you get the last context plus what is new, or else the history as it
        came. Later calls then do not wait until the service answers again. With `timeout=0` the
        service is not asked at all. Only `Invalid` and `CannotFit` are ever raised. A fallback
        lacks this call's `volatile` text.
        """
        fields = turn_fields(as_messages(history), system, None, tools)
        fields |= {"format": format, "at": at, "too_long": too_long, "shadow": shadow}
        event = new_event("sync", session, **fields, **session_fields(owner, parent, route))
        fetch = partial(self.context, session, format=format, at=at, volatile=volatile)
        return await self._preparer.prepare(event, timeout, lambda left: fetch(timeout=left))

    async def inspect(
        self, session: Id, *, format: Format | None = None, timeout: float | None = None
    ) -> replies.Inspection:
        """Shows the next context and how it came about. Looking changes nothing."""
        return await self._ask(replies.Inspection, "inspect", session, timeout, format=format)

    async def compact(
        self,
        session: Id,
        *,
        focus: str | None = None,
        event_id: Id | None = None,
        timeout: float = 180.0,
    ) -> replies.CompactionDone:
        """Compacts now. It waits for a model, so it has a `timeout` of its own."""
        event = new_event("compact", session, id=event_id, focus=focus)
        return replies.CompactionDone.model_validate(await self.ask(event, timeout=timeout))

    async def original(
        self,
        session: Id,
        ref: str,
        *,
        lines: tuple[int, int] | None = None,
        search: str | None = None,
        timeout: float | None = None,
    ) -> replies.Original:
        """Fetches what a `ref` names: all of it, a range of lines, or the lines that match."""
        fields = {"ref": ref, "lines": lines, "search": search}
        return await self._ask(replies.Original, "original", session, timeout, **fields)

    async def costs(
        self,
        session: Id | None = None,
        *,
        owner: Id | None = None,
        model: str | None = None,
        since: float | None = None,
        until: float | None = None,
        by: str | None = None,
        limit: int | None = None,
        timeout: float | None = None,
    ) -> replies.CostReport:
        """Reports the cost and the saving of a session, of an owner's sessions, or of all."""
        return await self._ask(
            replies.CostReport,
            "costs",
            session,
            timeout,
            owner=owner,
            model=model,
            since=since,
            until=until,
            by=by,
            limit=limit,
        )

    async def search(
        self,
        query: str,
        *,
        session: Id | None = None,
        owner: Id | None = None,
        limit: int | None = None,
        timeout: float | None = None,
    ) -> replies.SearchResults:
        """Searches the active messages of one session, or of all an owner's sessions."""
        fields = {"query": query, "owner": owner, "limit": limit}
        return await self._ask(replies.SearchResults, "search", session, timeout, **fields)

    async def get(
        self,
        session: Id,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        timeout: float | None = None,
    ) -> replies.SessionPage:
        """Returns the session and a page of its active messages, as they were sent."""
        return await self._ask(
            replies.SessionPage, "get", session, timeout, cursor=cursor, limit=limit
        )

    async def export(
        self,
        session: Id,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        timeout: float | None = None,
    ) -> replies.ExportPage:
        """Returns a page of everything stored, with undone messages and provenance."""
        return await self._ask(
            replies.ExportPage, "export", session, timeout, cursor=cursor, limit=limit
        )

    async def updates(
        self, session: Id, *, after_seq: int = 0, timeout: float | None = None
    ) -> replies.UpdatePage:
        """Returns a page of the session's past updates."""
        return await self._ask(replies.UpdatePage, "updates", session, timeout, after_seq=after_seq)

    async def sessions(
        self,
        *,
        owner: Id | None = None,
        search: str | None = None,
        cursor: str | None = None,
        limit: int | None = None,
        timeout: float | None = None,
    ) -> replies.SessionList:
        """Returns a page of the owner's sessions, or of all, latest activity first."""
        fields = {"owner": owner, "search": search, "cursor": cursor, "limit": limit}
        return await self._ask(replies.SessionList, "list", None, timeout, **fields)
