"""The console's own way to send events. It is no part of the API's contract.

Messages in a reply have one plain shape whichever format they are in. Nothing is sent while no
worker runs, so that an open console adds nothing to the backlog and no click applies much later.
"""

from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from offturn.client.exchange import Exchange
from offturn.jsonio import Json
from offturn.messages import Message, new_message, parse
from offturn.messages.display import shown_parts
from offturn.wire.decode import Limits
from offturn.workers.api.events import read_event
from offturn.workers.api.monitor import Monitor
from offturn.workers.api.responses import JsonResponse

Kind = Literal[
    "get", "inspect", "original", "list", "search", "costs", "rename", "suggest_title", "rewind"
]


def routes(exchange: Exchange, monitor: Monitor, limits: Limits) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.post("/shown/{kind}")
    async def shown(kind: Kind, request: Request) -> Response:
        fields = await read_event(request, kind, limits)
        await run_in_threadpool(monitor.require_worker)
        reply = await exchange.ask(fields)
        if "messages" in reply:
            reply["messages"] = [_shown(parse(each)) for each in reply["messages"]]
        if reply.get("system"):
            reply["system"] = _shown(new_message("system", reply["system"]))
        if kind == "original":
            reply["content"] = shown_parts(new_message("user", reply["content"]))
        return JsonResponse(reply)

    return router


def _shown(message: Message) -> Json:
    return {"role": message.role, "author": message.author, "parts": shown_parts(message)}
