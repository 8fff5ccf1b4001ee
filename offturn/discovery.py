"""How a client on this machine finds a running `offturn serve`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from offturn.errors import Unavailable
from offturn.keys import DEFAULT_PREFIX


@dataclass(frozen=True)
class Address:
    redis_url: str
    prefix: str = DEFAULT_PREFIX
    database_url: str | None = None


def state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "offturn"


def locate() -> Address:
    """The service that the environment names, else the one that `offturn serve` announced."""
    if url := os.environ.get("OFFTURN_REDIS_URL"):
        prefix = os.environ.get("OFFTURN_PREFIX") or DEFAULT_PREFIX
        return Address(url, prefix, os.environ.get("OFFTURN_DATABASE_URL") or None)
    try:
        return Address(**json.loads((state_dir() / "serve.json").read_bytes()))
    except FileNotFoundError:
        raise Unavailable(
            "No service found: start `offturn serve`, or set OFFTURN_REDIS_URL."
        ) from None


@contextmanager
def announce(address: Address) -> Iterator[None]:
    path, text = state_dir() / "serve.json", json.dumps(asdict(address))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}")
    draft.touch(mode=0o600)  # The URLs may hold passwords.
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
    try:
        yield
    finally:
        # A later `serve` may have taken the announcement over.
        if path.exists() and path.read_text(encoding="utf-8") == text:
            path.unlink()
