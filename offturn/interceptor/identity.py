"""Works out from a request's headers and history whose conversation it is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from offturn.interceptor.keys import Keys, hash_of, keys_of, runs_of
from offturn.messages import Message

SESSION_HEADER = "X-Offturn-Session"

_CREDENTIALS = ("x-api-key", "authorization", "api-key", "x-goog-api-key")
# Ours comes first, and then those of Claude Code, Codex and Open WebUI.
_NAMING_HEADERS = (SESSION_HEADER, "x-claude-code-session-id", "thread-id", "x-openwebui-chat-id")
_AGENT_HEADER = "x-claude-code-agent-id"
_CLASS_HEADER, _SIDE_CLASSES = "x-claude-code-request-class", ("auxiliary", "compaction")
_ASKS_FOR_TITLE = re.compile(
    r"\b(generate|create|write|provide|suggest|give)\b[^.\n]{0,80}\btitle\b"
    r"[^.\n]{0,80}\b(chat|conversation|thread|session)\b",
    re.IGNORECASE,
)
_LONGEST_NAME = 200
_LONGEST_OPENING = 8


@dataclass(frozen=True, kw_only=True)
class Identity:
    """What is known of a request's conversation before the service has been asked."""

    owner: str
    """A hash of the API key."""
    name: str
    """The session's name if it is free: the caller's, else a hash of the opening message."""
    is_named: bool
    parent: str | None
    is_aside: bool
    """Whether the client asks about the conversation, and will not keep the question in it."""
    is_distinctive: bool
    """Whether it is named, or too long to be the opening of another chat."""
    keys: Keys


def identify(
    headers: Mapping[str, str], history: Sequence[Message], *, has_tools: bool
) -> Identity:
    """`headers` must ignore letter case."""
    secret = hash_of(
        *(_credential(headers.get(name, "")) for name in _CREDENTIALS if name in headers)
    )
    said = [message for message in history if not message.is_system]
    runs = runs_of(said)
    name = next(filter(None, (headers.get(each, "").strip() for each in _NAMING_HEADERS)), "")
    parent = None
    if name and (agent := headers.get(_AGENT_HEADER)):
        name, parent = f"{name}:{agent}", _usable(name)

    is_side = headers.get(_CLASS_HEADER) in _SIDE_CLASSES
    is_short = len(said) <= _LONGEST_OPENING
    opening = next((run.gist for run in runs if not run.is_reply), "")
    if is_short and (is_side or (not has_tools and _asks_for_title(said))):
        name, is_named = f"side-{hash_of(secret, name, opening)[:16]}", False
    elif name:
        name, is_named = _usable(name), True
    else:
        name, is_named = f"chat-{hash_of(secret, opening)[:16]}", False

    keys = keys_of(runs, salt=hash_of(secret, name), is_named=is_named)
    return Identity(
        owner=f"key-{hash_of(secret, 'owner')[:16]}",
        name=name,
        is_named=is_named,
        parent=parent,
        is_aside=is_side and not is_short,
        is_distinctive=is_named or not is_short,
        keys=keys,
    )


def _credential(value: str) -> str:
    return re.sub("(?i)^bearer +", "", value.strip())


def _asks_for_title(said: Sequence[Message]) -> bool:
    if not said or said[-1].role != "user":
        return False
    text = said[-1].text
    return bool(_ASKS_FOR_TITLE.search(f"{text[:500]}\n{text[-500:]}"))


def _usable(name: str) -> str:
    """Returns the name, or its hash if it could not be both a session's id and a header."""
    fits = len(name) <= _LONGEST_NAME and name.isascii() and name.isprintable()
    return name if fits else hash_of(name)
