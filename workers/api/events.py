"""POST /v1/events/TYPE: one operation for each event, so that each has its own typed reply."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from offturn.client.transport import EventTransport, new_id
from offturn.errors import Invalid, TooLarge
from offturn.jsonio import Json
from offturn.wire.decode import Limits, load, parse
from offturn.wire.events import EVENTS, PUBLIC_EVENTS
from offturn.wire.replies import REPLIES
from offturn.workers.api.examples import EXAMPLES
from offturn.workers.api.guard import Caller, Calling
from offturn.workers.api.responses import JsonResponse
from offturn.workers.api.schemas import request_body

Wait = Annotated[
    bool, Query(description="With `false`, the answer is 202 as soon as the event is in its lane.")
]
_MODEL_SECONDS = 180.0  # What `compact` may wait for a summary.


class Queued(BaseModel):
    ok: Literal[True] = Field(description="It is true in every reply but an error.")
    id: str = Field(description="The event's id, which a later `rejected` update would name.")


def routes(transport: EventTransport, limits: Limits) -> APIRouter:
    router = APIRouter(prefix="/v1/events", tags=["Events"])
    # The reference page lists the routes in this order, in which its examples work.
    for kind in {**EXAMPLES, **EVENTS}:
        model = EVENTS[kind]
        router.post(
            f"/{kind}",
            operation_id=kind,
            include_in_schema=kind in PUBLIC_EVENTS,
            summary=(model.__doc__ or kind).partition(".")[0],  # Its first sentence.
            description=model.__doc__,
            responses={
                200: {"model": REPLIES[kind], "description": "The reply."},
                202: {"model": Queued, "description": "The event is in its lane."},
            },
            openapi_extra={"requestBody": request_body(model, EXAMPLES.get(kind, {}))},
        )(_endpoint(kind, transport, limits))

    @router.post("/{kind}", include_in_schema=False)
    async def unknown(kind: str) -> None:
        parse({"type": kind}, limits)  # Raises, and lists the types that there are.

    return router


def _endpoint(kind: str, transport: EventTransport, limits: Limits) -> Callable[..., Any]:
    patience = _MODEL_SECONDS if kind == "compact" else transport.timeout

    async def endpoint(
        request: Request,
        caller: Calling,
        wait: Wait = True,
        timeout: Annotated[
            float, Query(ge=1, le=600, description="Seconds to wait for the reply.")
        ] = patience,
    ) -> Response:
        fields = await read_event(request, caller, kind, limits)
        if wait:
            return JsonResponse(await transport.ask(fields, timeout))
        await transport.send(fields)
        return JsonResponse({"ok": True, "id": str(fields["id"])}, 202)

    return endpoint


async def read_event(request: Request, caller: Caller, kind: str, limits: Limits) -> Json:
    """Returns the fields of the event in a request's body, once they are valid and allowed."""
    fields = caller.confined(_complete(load(await _read(request, limits.event_bytes)), kind))
    parse(fields, limits)
    return fields


async def _read(request: Request, limit: int) -> bytes:
    too_large = TooLarge(f"The event has more than the limit of {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise Invalid("Content-Encoding: send the event uncompressed.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body) or b"{}"


def _complete(fields: Json, kind: str) -> Json:
    if fields.get("type") not in (None, kind):
        raise Invalid(f"type: this route takes {kind} events.")
    fields.pop("reply_to", None)  # The response is the reply, and callers name no Redis keys.
    return fields | {"type": kind, "id": new_id() if fields.get("id") is None else fields["id"]}
