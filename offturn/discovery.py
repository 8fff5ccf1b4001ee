"""How a client on this machine finds a running `offturn serve`."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from offturn.errors import Unavailable
from offturn.keys import DEFAULT_PREFIX


@dataclass(frozen=True)
class Address:
    redis_url: str
    prefix: str = DEFAULT_PREFIX
    database_url: str | None = None
    proxy: dict[str, str] | None = None
    """The `url` of the proxy that `serve` runs, and its `anthropic_url` and `openai_url`."""


def state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "offturn"


def private_state_dir() -> Path:
    """Returns the state folder, after making it or closing it to other accounts."""
    folder = state_dir()
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    return folder


def local_token() -> str:
    """Returns `OFFTURN_API_TOKEN`, else the token in the state folder, which is made if need be."""
    return _secret("OFFTURN_API_TOKEN", "token")


def local_secret_key() -> str:
    """Returns `OFFTURN_SECRET_KEY`, else the key in the state folder, which is made if need be."""
    return _secret("OFFTURN_SECRET_KEY", "secret-key")


def _secret(variable: str, file: str) -> str:
    if given := os.environ.get(variable, "").strip():
        return given
    path = state_dir() / file
    try:
        if not path.exists():
            draft = _private_draft(path, secrets.token_urlsafe(32))
            with suppress(FileExistsError):  # Of two processes that start together, one wins.
                os.link(draft, path)
            draft.unlink()
        return path.read_text(encoding="utf-8").strip()
    except OSError as error:
        raise Unavailable(f"Cannot use {path}: {error.strerror}. Set {variable}.") from None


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
    """Lets `locate` find the address until the block ends."""
    path, text = state_dir() / "serve.json", json.dumps(asdict(address))
    _private_draft(path, text).replace(path)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def _private_draft(path: Path, text: str) -> Path:
    """Writes a file that only this account can read, to be moved to `path` once it is whole."""
    draft = private_state_dir() / f"{path.name}.{os.getpid()}"
    draft.touch(mode=0o600)
    draft.write_text(text, encoding="utf-8")
    return draft
