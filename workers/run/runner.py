"""Runs a client to its end through a proxy that serves it alone, and prints the receipt."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from offturn import Client
from offturn.discovery import Address, private_state_dir
from offturn.errors import Invalid, OffturnError
from offturn.wire.replies import CostReport
from offturn.workers.api.settings import ApiSettings
from offturn.workers.cli.output import counted, note
from offturn.workers.http.access import is_loopback
from offturn.workers.http.server import open_socket
from offturn.workers.logs import configure_logging
from offturn.workers.proxy.server import Proxy
from offturn.workers.proxy.settings import ProxySettings
from offturn.workers.run.clients import Launch, launch_for
from offturn.workers.run.local_service import service_for_run
from offturn.workers.settings import load

_NOT_FOUND = 127  # As a shell has it.
_TERMINAL_SIGNALS = ("SIGINT", "SIGQUIT")
_OTHER_SIGNALS = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


def run(command: list[str]) -> int:
    """Returns the client's exit status."""
    if shutil.which(command[0]) is None:
        note(f"{command[0]}: command not found.")
        return _NOT_FOUND
    began, sessions = time.time(), set[str]()
    with ExitStack() as stack:
        # The client has the terminal, so our log goes to a file.
        configure_logging(stream=stack.enter_context((private_state_dir() / "run.log").open("a")))
        listener = stack.enter_context(open_socket("127.0.0.1", 0, missing_token=None))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        launch = launch_for(command, url, Path(stack.enter_context(TemporaryDirectory())))
        address = stack.enter_context(service_for_run())
        settings, open_to_all = _proxy_settings(launch, address), ApiSettings.model_construct()
        with Proxy(listener, settings, open_to_all, address, on_session=sessions.add):
            status = _wait_for(launch)
        for line in _receipt(address, sessions, since=began):
            note(line)
    return status


def _proxy_settings(launch: Launch, address: Address) -> ProxySettings:
    """Chooses each upstream: our own variable, else the client's, else the one that `serve` has."""
    served, upstreams = address.proxy or {}, {}
    for name, own in (("anthropic_url", launch.anthropic_url), ("openai_url", launch.openai_url)):
        if not os.environ.get(f"OFFTURN_PROXY_{name.upper()}"):
            is_usable = own and not _is_same_server(own, served.get("url", ""))
            upstreams[f"proxy_{name}"] = own if is_usable else served.get(name)
    try:
        return load(ProxySettings, **upstreams).model_copy(update={"proxy_token": None})
    except Invalid as error:
        raise Invalid(f"Cannot forward the client's calls. {error.message}") from None


def _is_same_server(url: str, proxy: str) -> bool:
    """Says whether a client is set to use the proxy of `serve`, which ours then replaces."""
    with suppress(ValueError):
        given = urlsplit(url)
        return is_loopback(given.hostname or "") and given.port == (urlsplit(proxy).port or -1)
    return False


def _wait_for(launch: Launch) -> int:
    """Runs the client on our terminal, and passes on the signals that reach only us."""
    process = subprocess.Popen(launch.command, env=os.environ | launch.variables)

    def forward(number: int, _: object) -> None:
        if signal.Signals(number).name not in _TERMINAL_SIGNALS or not _is_in_foreground():
            process.send_signal(number)

    names = [name for name in (*_TERMINAL_SIGNALS, *_OTHER_SIGNALS) if hasattr(signal, name)]
    before = {name: signal.signal(getattr(signal, name), forward) for name in names}
    status = process.wait()
    for name, handler in before.items():
        signal.signal(getattr(signal, name), handler)
    return status if status >= 0 else 128 - status


def _is_in_foreground() -> bool:
    """Says whether the terminal sends Ctrl-C to our process group, and so to the client too."""
    if os.name != "posix":
        return True
    with suppress(OSError), open(os.ctermid(), "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _receipt(address: Address, sessions: set[str], *, since: float) -> list[str]:
    try:
        with Client(address.redis_url, prefix=address.prefix) as client:
            reports = [client.costs(session, since=since) for session in sessions]
    except OffturnError as error:
        return [f"offturn: there is no receipt. {error.message}"]
    return receipt(reports)


def receipt(reports: list[CostReport]) -> list[str]:
    """Returns the lines that sum up the cost reports of a run's sessions."""

    def total(*names: str) -> float:
        return sum(getattr(report, name) or 0 for report in reports for name in names)

    if not (calls := int(total("calls"))):
        return ["offturn: no model call went through the proxy."]
    sent = int(total("input_tokens", "cache_read_tokens", "cache_write_tokens"))
    lines = [
        f"offturn: {counted(calls, 'call')}, {counted(sent, 'token')} in"
        f" ({total('cache_read_tokens') / max(1, sent):.0%} from the cache),"
        f" {total('output_tokens'):,} out."
    ]
    cost, saving = total("cost", "own_cost"), total("saving")
    if cost and cost + saving > 0:
        share = f"{abs(saving) / (cost + saving):.0%} {'less' if saving >= 0 else 'more'}"
        digits = 4 if cost < 0.2 else 2
        lines.append(
            f"offturn: cost ${cost:,.{digits}f}, an estimated {share} than the"
            f" ${cost + saving:,.{digits}f} without offturn."
        )
    if unpriced := int(total("unpriced_calls")):
        lines.append(
            f"offturn: no price is known for {counted(unpriced, 'call')}."
            f" An estimated {total('tokens_saved'):,} input tokens were saved in all."
        )
    return lines
