"""What every request passes through: who may call, and what a browser may do with the answer."""

import asyncio
import time

import structlog
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from offturn.errors import OffturnError, Unavailable
from offturn.workers.api.metrics import Metrics
from offturn.workers.api.responses import Forbidden, Unauthorized, refuse
from offturn.workers.api.settings import ApiSettings
from offturn.workers.http.access import Access

# These hold nothing of a deployment's, and a browser or a probe must reach them with no token.
_PUBLIC = ("/", "/docs", "/healthz", "/v1/openapi.json")
_PUBLIC_FOLDERS = ("/console/", "/v1/schemas/")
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


class Rules:
    def __init__(self, settings: ApiSettings, *, local: bool) -> None:
        self._access = Access(settings.api_token, settings.allowed_hosts, local=local)

    def check(self, headers: Headers, path: str) -> None:
        public = path in _PUBLIC or path.startswith(_PUBLIC_FOLDERS)
        if objection := self._access.objection(headers, path, public=public):
            raise Forbidden(objection)
        if not public and not self.is_trusted(headers):
            raise Unauthorized("Send the API's token in the header `Authorization: Bearer TOKEN`.")

    def is_trusted(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        return self._access.accepts(given if scheme.lower() == "bearer" else "")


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
            self._rules.check(Headers(scope=scope), scope["path"])
            await self._app(scope, receive, answer)
            return
        except (Forbidden, Unauthorized) as refusal:
            error: OffturnError = refusal
        except asyncio.CancelledError:  # Only the server cancels a request, when it stops.
            error = Unavailable("The API is stopping. Send the event again with the same id.")
        except Exception:
            log.exception("request crashed", route=_route(scope))
            error = OffturnError("The API failed; its log has the traceback.")
        if not answered:
            await refuse(error)(scope, receive, answer)


def _route(scope: Scope) -> str:
    """The route's pattern. The path itself is the caller's text, and its values are unbounded."""
    return str(getattr(scope.get("route"), "path", "other"))
