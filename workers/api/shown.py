"""The console's own way to send events. It is no part of the API's contract.

Messages in a reply have one plain shape whichever format they are in. Nothing is sent while no
worker runs, so that an open console adds nothing to the backlog and no click applies much later.
"""

from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from offturn.client.transport import EventTransport
from offturn.jsonio import Json
from offturn.messages import Message, new_message, parse
from offturn.messages.display import shown_parts
from offturn.tool_names import retrieval_tool_name
from offturn.wire.decode import Limits
from offturn.workers.api.events import read_event
from offturn.workers.api.guard import Calling
from offturn.workers.api.monitor import Monitor
from offturn.workers.api.responses import JsonResponse

Kind = Literal[
    "get",
    "inspect",
    "original",
    "list",
    "search",
    "costs",
    "rename",
    "suggest_title",
    "rewind",
    "tenant_list",
]


def routes(transport: EventTransport, monitor: Monitor, limits: Limits) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/shown/caller")
    async def who_is_calling(caller: Calling) -> Json:
        return {"tenant": caller.tenant}

    @router.post("/shown/{kind}")
    async def shown(kind: Kind, request: Request, caller: Calling) -> Response:
        fields = await read_event(request, caller, kind, limits)
        await run_in_threadpool(monitor.require_worker)
        reply = await transport.ask(fields)
        if "messages" in reply:
            reply["messages"] = [_shown(parse(each)) for each in reply["messages"]]
        if reply.get("system"):
            reply["system"] = _shown(new_message("system", reply["system"]))
        if kind == "original":
            reply["content"] = shown_parts(new_message("user", reply["content"]))
        return JsonResponse(reply)

    return router


def _shown(message: Message) -> Json:
    """`hidden` marks the fetches that the proxy answered itself, which its client never saw."""
    fetches = any(retrieval_tool_name(call.name) for call in message.calls)
    return {
        "role": message.role,
        "author": message.author,
        "hidden": message.is_hidden and (fetches or bool(message.results)),
        "parts": shown_parts(message),
    }
