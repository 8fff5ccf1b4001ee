"""The commands that run the service."""

import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar
from urllib.parse import quote

import typer

from offturn.discovery import (
    Address,
    announce,
    local_secret_key,
    local_token,
    locate,
)
from offturn.errors import OffturnError, Unavailable

if TYPE_CHECKING:
    from offturn.workers.api.settings import ApiSettings
    from offturn.workers.http.server import Server
    from offturn.workers.worker import Worker

T = TypeVar("T")

_REDIS_PORT = 7379

Concurrency = Annotated[
    int | None, typer.Option(min=1, max=1000, help="Model calls at once.", show_default="16")
]
Host = Annotated[
    str | None,
    typer.Option(help="The API's address.", show_default="127.0.0.1"),
]
Port = Annotated[
    int | None,
    typer.Option(min=0, max=65535, help="The API's port; 0 takes a free one.", show_default="7380"),
]
ProxyHost = Annotated[
    str | None,
    typer.Option(
        help="The proxy's address. Any but loopback needs OFFTURN_PROXY_TOKEN.",
        show_default="127.0.0.1",
    ),
]
ProxyPort = Annotated[
    int | None,
    typer.Option(
        min=0, max=65535, help="The proxy's port; 0 takes a free one.", show_default="7381"
    ),
]
RedisPort = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=65535,
        help="The embedded Redis's port; 0 takes a free one.",
        show_default=str(_REDIS_PORT),
    ),
]


def serve(
    host: Host = None,
    port: Port = None,
    redis_port: RedisPort = None,
    database: Annotated[Path, typer.Option(help="The embedded SQLite file.")] = Path("offturn.db"),
    concurrency: Concurrency = None,
    proxy_port: ProxyPort = None,
    for_runs: Annotated[bool, typer.Option("--for-runs", hidden=True)] = False,
) -> None:
    """Run a worker, the HTTP API, the console and the proxy, embedded unless URLs are set."""
    from offturn.workers.api.server import DEFAULT_PORT, Api, listen
    from offturn.workers.api.settings import ApiSettings
    from offturn.workers.embedded import embedded
    from offturn.workers.proxy import server as proxy_server
    from offturn.workers.proxy.settings import ProxySettings
    from offturn.workers.run.local_service import all_runs_have_ended
    from offturn.workers.settings import Settings, load

    stopped = _set_up_process()
    settings = load(Settings, concurrency=concurrency, secret_key=local_secret_key())
    http = load(ApiSettings, api_host=host, api_port=port)
    guarded = _with_token(http)
    proxying = load(ProxySettings, proxy_port=proxy_port)
    with ExitStack() as stack:
        listener = stack.enter_context(
            _on_port(partial(listen, guarded), http.api_port, default=DEFAULT_PORT)
        )
        open_proxy = partial(proxy_server.listen, proxying, http)
        proxy_listener = stack.enter_context(
            _on_port(open_proxy, proxying.proxy_port, default=proxy_server.DEFAULT_PORT)
        )
        if settings.redis_url is None:
            stack.enter_context(_sole_user(database))
            redis_port = _on_port(_probe, redis_port, default=_REDIS_PORT)
        running = stack.enter_context(
            embedded(settings, file=database, port=redis_port or 0, password=local_token())
        )
        address, service = running.address, running.service
        front = stack.enter_context(
            Api(listener, guarded, address, limits=settings.limits, service=service)
        )
        relay = stack.enter_context(proxy_server.Proxy(proxy_listener, proxying, http, address))
        upstreams = {
            "anthropic_url": proxying.proxy_anthropic_url,
            "openai_url": proxying.proxy_openai_url,
        }
        stack.enter_context(_announced(replace(address, proxy={"url": relay.url, **upstreams})))
        _print_sign_in_link(front, http)
        place = address.redis_url.rpartition("@")[2]  # What precedes it is the password.
        redis = f"redis://{place}" if settings.redis_url is None else "OFFTURN_REDIS_URL"
        servers: dict[str, Server] = {"console": front, "proxy": relay}
        is_unused = all_runs_have_ended() if for_runs else lambda: False
        _run(
            lambda: stopped() or is_unused(),
            running.worker,
            servers,
            redis=redis,
            database=str(service.database),
        )


def worker(concurrency: Concurrency = None) -> None:
    """Run one worker on OFFTURN_REDIS_URL and OFFTURN_DATABASE_URL."""
    from offturn.workers.settings import Settings, load
    from offturn.workers.wiring import wire
    from offturn.workers.worker import Worker

    stopped, settings = _set_up_process(), load(Settings, concurrency=concurrency)
    with wire(settings) as (service, broker), Worker(service, broker) as running:
        _run(stopped, running, {}, database=str(service.database))


def api(host: Host = None, port: Port = None) -> None:
    """Run the HTTP API and the console on OFFTURN_REDIS_URL. Status needs OFFTURN_DATABASE_URL."""
    from offturn.workers.api.server import DEFAULT_PORT, Api, listen
    from offturn.workers.api.settings import ApiSettings
    from offturn.workers.settings import Settings, load
    from offturn.workers.wiring import wire

    stopped, http = _set_up_process(), load(ApiSettings, api_host=host, api_port=port)
    with ExitStack() as stack:
        port = DEFAULT_PORT if http.api_port is None else http.api_port
        guarded = _with_token(http)
        listener, address = stack.enter_context(listen(guarded, port)), locate()
        settings = load(Settings, **vars(address))
        service = None
        if address.database_url:
            service, _ = stack.enter_context(wire(settings, in_process=True, models=False))
        with Api(listener, guarded, address, limits=settings.limits, service=service) as front:
            _print_sign_in_link(front, http)
            _run(stopped, None, {"console": front})


def proxy(
    host: ProxyHost = None,
    port: ProxyPort = None,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Change no request, and report what would be saved.")
    ] = False,
) -> None:
    """Run a proxy for Anthropic's and OpenAI's APIs that sends each call with its context."""
    from offturn.workers.api.settings import ApiSettings
    from offturn.workers.proxy.server import DEFAULT_PORT, Proxy, listen
    from offturn.workers.proxy.settings import ProxySettings
    from offturn.workers.settings import load

    stopped, http = _set_up_process(), load(ApiSettings)
    settings = load(ProxySettings, proxy_host=host, proxy_port=port, proxy_shadow=shadow or None)
    port = DEFAULT_PORT if settings.proxy_port is None else settings.proxy_port
    with listen(settings, http, port) as listener, Proxy(listener, settings, http) as relay:
        _run(stopped, None, {"proxy": relay}, shadow=settings.proxy_shadow)


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", show_default=False)],
) -> None:
    """Run a client such as claude, codex, opencode or pi through the proxy, with a receipt.

    Any program works that reads ANTHROPIC_BASE_URL or OPENAI_BASE_URL. The local service is used,
    or started for as long as it is needed.
    """
    from offturn.workers.run import runner

    raise typer.Exit(runner.run(command))


def token() -> None:
    """Print the local service's token, which is also the password of its embedded Redis."""
    typer.echo(local_token())


def _with_token(http: "ApiSettings") -> "ApiSettings":
    from pydantic import SecretStr

    return http.model_copy(update={"api_token": SecretStr(local_token())})


def _print_sign_in_link(api: "Server", http: "ApiSettings") -> None:
    """Prints the link apart from the log. Whoever set a token knows it, so that is never shown."""
    if http.api_token is None:
        typer.echo(f"Console: {api.url}/#token={quote(local_token(), safe='')}")


@contextmanager
def _announced(address: Address) -> Iterator[None]:
    """Announces the service to this account's clients, unless another `serve` already has."""
    import structlog
    from filelock import Timeout

    from offturn.workers.run.local_service import serve_lock

    with ExitStack() as stack:
        try:
            stack.enter_context(serve_lock())
        except Timeout:
            structlog.get_logger().warning(
                "another `offturn serve` is running, and clients with no URL go on finding that one"
            )
        else:
            stack.enter_context(announce(address))
        yield


def _on_port(open_on: Callable[[int], T], chosen: int | None, *, default: int) -> T:
    """A port that someone chose must be free. The default gives way to any that is."""
    import structlog

    try:
        return open_on(default if chosen is None else chosen)
    except Unavailable:
        if chosen is not None:
            raise
    opened = open_on(0)
    structlog.get_logger().warning(f"port {default} is in use, so a free one is taken")
    return opened


def _probe(port: int) -> int:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise Unavailable(
            f"Cannot use --redis-port {port}: {os.strerror(error.errno or 0)}."
        ) from None
    return port


@contextmanager
def _sole_user(database: Path) -> Iterator[None]:
    """Keeps a second `serve` off the database: with a Redis each, they would misplace updates."""
    from filelock import FileLock, Timeout

    if not database.resolve().parent.is_dir():  # The lock would create the folder.
        raise Unavailable(f"Cannot use the database at {database}: No such file or directory.")
    try:
        lock = FileLock(f"{database.resolve()}-lock").acquire(blocking=False)
    except Timeout:
        raise Unavailable(
            f"Another `offturn serve` uses {database}. Stop it, or choose another --database."
        ) from None
    except OSError as error:
        raise Unavailable(f"Cannot use the database at {database}: {error.strerror}.") from None
    with lock:
        yield


def _run(
    stopped: Callable[[], bool],
    running: "Worker | None",
    servers: "dict[str, Server]",
    **facts: object,
) -> None:
    """Logs that the process is ready, and returns once it is told to stop."""
    import gc

    import structlog

    # What start-up made is here to stay, and scanning it again and again slows intake.
    gc.freeze()
    # A collection stops every thread. New objects are scanned in small lots, and the older ones,
    # which are mostly cached histories, seldom.
    gc.set_threshold(5000, 100)
    # A thread back from a query waits this long for a busy one, with its rows still locked.
    sys.setswitchinterval(0.001)
    log = structlog.get_logger()
    if running:
        facts = {"worker": running.info.name, "models": running.info.models, **facts}
    log.info("ready", **{name: server.url for name, server in servers.items()}, **facts)
    if running and not running.info.models:
        log.info("no model is configured: titles stay derived and summaries are digests")
    while not stopped():
        if not all(part.is_alive for part in (running, *servers.values()) if part):
            raise OffturnError("A part of this process has stopped, so the rest stops too.")
        time.sleep(0.1)
    log.info("draining; a second signal stops at once")


def _set_up_process() -> Callable[[], bool]:
    """Sets up memory, logs, traces and signals, and returns a check of whether to stop."""
    from offturn.workers import allocator
    from offturn.workers.logs import configure_logging
    from offturn.workers.traces import export_traces

    allocator.tune()
    configure_logging()
    export_traces()
    caught: list[int] = []

    def handle(number: int, _: object) -> None:
        if caught:
            os._exit(128 + number)  # The jobs under way restart elsewhere when their leases end.
        caught.append(number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return lambda: bool(caught)


COMMANDS = (run, serve, worker, api, proxy, token)
