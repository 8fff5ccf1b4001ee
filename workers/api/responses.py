"""Replies and errors as HTTP carries them."""

from typing import Any, Literal

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from offturn.errors import Invalid, NotFound, OffturnError
from offturn.jsonio import dumps
from offturn.wire.updates import ErrorInfo

STATUSES = {
    "invalid": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "title_taken": 409,
    "nothing_to_undo": 409,
    "not_retryable": 409,
    "gap": 410,
    "too_large": 413,
    "cannot_fit": 422,
    "overloaded": 429,
    "internal": 500,
    "unavailable": 503,
    "no_reply": 504,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


class Unauthorized(OffturnError):
    """The request has no valid token."""

    code = "unauthorized"


class Forbidden(OffturnError):
    """The request is not open to a tenant, came from another site, or names an unlisted host."""

    code = "forbidden"


class Refusal(BaseModel):
    ok: Literal[False] = Field(description="It is false in every error.")
    error: ErrorInfo = Field(description="The cause. Some codes add fields, such as `event_id`.")


# Given a model, FastAPI would list a refusal under the media type of the route's success.
_REFUSAL = {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}}
REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"content": _REFUSAL, "description": "Refused. `error.code` says why."},
    "5XX": {"content": _REFUSAL, "description": "`unavailable`, `no_reply` or `internal`."},
}


class JsonResponse(Response):
    """Writes JSON. Unlike Starlette's class, it can write a lone surrogate."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return dumps(content).encode()


def refuse(error: OffturnError, status: int | None = None) -> Response:
    status = status or STATUSES.get(error.code, 500)
    return JsonResponse({"ok": False, "error": error.to_wire()}, status, _HEADERS.get(status))


async def _on_error(_: Request, error: OffturnError) -> Response:
    return refuse(error)


async def _on_bad_parameter(_: Request, error: RequestValidationError) -> Response:
    fault = error.errors()[0]
    return refuse(Invalid(f"{fault['loc'][1]}: {fault['msg']}"))


async def _on_no_route(_: Request, error: HTTPException) -> Response:
    if error.status_code == 404:
        return refuse(NotFound("No such route: /docs lists them."))
    response = refuse(Invalid(f"{error.detail}: /docs lists the routes."), error.status_code)
    response.headers.update(error.headers or {})
    return response


async def _on_disconnect(_: Request, __: ClientDisconnect) -> Response:
    return refuse(Invalid("The request ended before its body did."))


HANDLERS: dict[Any, Any] = {
    OffturnError: _on_error,
    RequestValidationError: _on_bad_parameter,
    HTTPException: _on_no_route,
    ClientDisconnect: _on_disconnect,
}
