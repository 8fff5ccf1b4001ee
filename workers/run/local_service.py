"""Finds the local service for a run, or starts one that lasts until the last run has ended.

Each run holds a shared lock. A service that a run started stops once it can take that lock for
itself, and keeps it while it stops, so that a new run waits and then starts another.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock, ReadWriteLock, Timeout

from offturn.discovery import Address, locate, private_state_dir
from offturn.errors import Unavailable

_START_SECONDS = 300  # A start may have to migrate the database.


@contextmanager
def service_for_run() -> Iterator[Address]:
    if os.environ.get("OFFTURN_REDIS_URL"):
        yield locate()
        return
    with _runs().read_lock():
        with FileLock(private_state_dir() / "start.lock"):
            if not _is_served():
                _start()
        yield locate()


def all_runs_have_ended() -> Callable[[], bool]:
    """Returns the check by which a service that a run started knows when to stop."""
    lock = _runs()

    def check() -> bool:
        try:
            lock.acquire_write(blocking=False)
        except Timeout:
            return False
        return True

    return check


def serve_lock() -> FileLock:
    """Returns the lock that a `serve` holds for as long as it is announced."""
    return FileLock(private_state_dir() / "serve.lock", blocking=False)


def _runs() -> ReadWriteLock:
    return ReadWriteLock(private_state_dir() / "runs.lock")


def _is_served() -> bool:
    try:
        with serve_lock():
            return False
    except Timeout:
        return True


def _start() -> None:
    folder = private_state_dir()
    announcement, log = folder / "serve.json", folder / "serve.log"
    announcement.unlink(missing_ok=True)  # A service that was killed has left it behind.
    # The client's key is not ours to spend on titles and summaries.
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("ANTHROPIC_", "OPENAI_"))}
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "offturn", "serve", "--for-runs"],
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=output,
            start_new_session=True,  # The terminal's signals are for the client.
        )
    deadline = time.monotonic() + _START_SECONDS
    while not announcement.exists():
        if process.poll() is not None or time.monotonic() > deadline:
            last = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise Unavailable(f"The local service did not start. {log} ends with: {last}")
        time.sleep(0.05)
