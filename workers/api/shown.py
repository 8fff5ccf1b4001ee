"""The console's own reads, whose messages have one plain shape whichever format they are in."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from offturn.client.exchange import Exchange
from offturn.jsonio import Json
from offturn.messages import Message, new_message, parse
from offturn.messages.display import shown_parts
from offturn.wire.decode import Limits
from offturn.workers.api.events import read_event
from offturn.workers.api.responses import JsonResponse


def routes(exchange: Exchange, limits: Limits) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.post("/shown/{kind}")
    async def shown(kind: Literal["get", "inspect", "original"], request: Request) -> Response:
        reply = await exchange.ask(await read_event(request, kind, limits))
        if "messages" in reply:
            reply["messages"] = [_shown(parse(each)) for each in reply["messages"]]
        if reply.get("system"):
            reply["system"] = _shown(new_message("system", reply["system"]))
        if kind == "original":
            reply["content"] = shown_parts(new_message("user", reply["content"]))
        return JsonResponse(reply)

    return router


def _shown(message: Message) -> Json:
    return {"role": message.role, "parts": shown_parts(message)}
