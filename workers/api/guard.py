"""What every request passes through: who is calling, where it may go, and what a browser may do.

A tenant's token reaches only the routes listed here, so a new route is the operator's alone. Those
routes read and write through `Caller.confined` and `Caller.namespace`.
"""

import asyncio
import time
from dataclasses import dataclass
from typing import Annotated

import structlog
from fastapi import Depends, Request
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from offturn.errors import Invalid, OffturnError, Unavailable
from offturn.jsonio import Json
from offturn.tenancy import TenantTokens
from offturn.wire.events import EVENTS
from offturn.workers.api.metrics import Metrics
from offturn.workers.api.responses import Forbidden, Unauthorized, refuse
from offturn.workers.api.settings import ApiSettings
from offturn.workers.http.access import Access

# These hold nothing of a deployment's, and a browser or a probe must reach them with no token.
_PUBLIC = ("/", "/docs", "/healthz", "/v1/openapi.json")
_PUBLIC_FOLDERS = ("/console/", "/v1/schemas/")
_FOR_TENANTS = ("/v1/updates",)
_FOLDERS_FOR_TENANTS = ("/v1/events/", "/shown/")
_ONLY_OPERATOR = "This needs the operator's token, not a tenant's."
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

log = structlog.get_logger()


@dataclass(frozen=True)
class Caller:
    tenant: str | None
    """The tenant whose token came with the request, or None for the operator's token."""

    def namespace(self, named: str | None) -> str | None:
        """Returns the tenant that a request is for. Only the operator may name another's."""
        if self.tenant is None:
            return named
        if named not in (None, self.tenant):
            raise Forbidden("tenant: a tenant's token cannot name another tenant.")
        return self.tenant

    def confined(self, event: Json) -> Json:
        """Returns the event as this caller may send it."""
        if self.tenant is None:
            return event
        if EVENTS[event["type"]].operator_only:
            raise Forbidden(_ONLY_OPERATOR)
        return event | {"tenant": self.namespace(event.get("tenant"))}


async def _caller(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


Calling = Annotated[Caller, Depends(_caller)]
"""A route's argument of this type is the caller that the guard has let in."""


class Rules:
    def __init__(self, settings: ApiSettings, tokens: TenantTokens, *, local: bool) -> None:
        if settings.api_token is None:
            raise Invalid("The API needs a token: set OFFTURN_API_TOKEN.")
        self._access = Access(settings.api_token, settings.allowed_hosts, local=local)
        self._tokens = tokens

    async def admit(self, headers: Headers, path: str) -> Caller | None:
        """Returns who is calling, or None on a public route. Raises if the request may not pass."""
        public = path in _PUBLIC or path.startswith(_PUBLIC_FOLDERS)
        if objection := self._access.objection(headers, path, public=public):
            raise Forbidden(objection)
        if public:
            return None
        if (caller := await self.caller(headers)) is None:
            raise Unauthorized("Send a valid token in the header `Authorization: Bearer TOKEN`.")
        if caller.tenant and not (path in _FOR_TENANTS or path.startswith(_FOLDERS_FOR_TENANTS)):
            raise Forbidden(_ONLY_OPERATOR)
        return caller

    async def caller(self, headers: Headers) -> Caller | None:
        """Returns whose token the headers hold, if it is valid now."""
        if self.is_operator(headers):
            return Caller(None)
        tenant = await self._tokens.tenant_of(_bearer(headers))
        return Caller(tenant) if tenant else None

    def is_operator(self, headers: Headers) -> bool:
        return self._access.accepts(_bearer(headers))


class Guard:
    def __init__(self, app: ASGIApp, rules: Rules, metrics: Metrics) -> None:
        self._app, self._rules, self._metrics = app, rules, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, answered = time.perf_counter(), False

        async def answer(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                self._metrics.observe(_route(scope), message["status"], time.perf_counter() - began)
            await send(message)

        try:
            if caller := await self._rules.admit(Headers(scope=scope), scope["path"]):
                scope["caller"] = caller
            await self._app(scope, receive, answer)
            return
        except (Forbidden, Unauthorized, Unavailable) as refusal:
            error: OffturnError = refusal
        except asyncio.CancelledError:  # Only the server cancels a request, when it stops.
            error = Unavailable("The API is stopping. Send the event again with the same id.")
        except Exception:
            log.exception("request crashed", route=_route(scope))
            error = OffturnError("The API failed; its log has the traceback.")
        if not answered:
            await refuse(error)(scope, receive, answer)


def _bearer(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else ""


def _route(scope: Scope) -> str:
    """The route's pattern. The path itself is the caller's text, and its values are unbounded."""
    return str(getattr(scope.get("route"), "path", "other"))
