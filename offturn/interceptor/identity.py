"""Works out from a request whose conversation it is, and the keys by which to find its session.

A key is a hash of what was said, without what clients change when they hand a history back: cache
marks, reasoning, the system prompt, the text of old results. It is salted with the API key.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import groupby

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
_REPLIES_LOOKED_BACK = 200
_LONGEST_SIDE_CHAT = 8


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
    request_key: str
    previous_key: str | None
    """The key of the history before its last reply."""
    latest: list[str]
    earlier: list[str]
    """These two are the bookmarks to look for, as in the `claim` event."""
    replies_key: str
    """A hash of the replies alone, for clients that rewrite an ask after its turn."""

    def keys_after(self, reply: Sequence[Message]) -> list[str]:
        """Returns the keys by which the next request will be known, if it hands this reply back."""
        said = _gist(reply)
        return [_hash(self.request_key, said), _hash(self.replies_key, "reply", said)]


def identify(
    headers: Mapping[str, str], history: Sequence[Message], *, has_tools: bool
) -> Identity:
    """`headers` must ignore letter case."""
    secret = _hash(
        *(_credential(headers.get(name, "")) for name in _CREDENTIALS if name in headers)
    )
    said = [message for message in history if not message.is_system]
    runs = [(is_reply, _gist(list(run))) for is_reply, run in groupby(said, _is_reply)]
    name = next(filter(None, (headers.get(each, "").strip() for each in _NAMING_HEADERS)), "")
    parent = None
    if name and (agent := headers.get(_AGENT_HEADER)):
        name, parent = f"{name}:{agent}", _usable(name)

    is_side = headers.get(_CLASS_HEADER) in _SIDE_CLASSES
    is_short = len(said) <= _LONGEST_SIDE_CHAT
    opening = next((gist for is_reply, gist in runs if not is_reply), "")
    if is_short and (is_side or (not has_tools and _asks_for_title(said))):
        name, is_named = f"side-{_hash(secret, name, opening)[:16]}", False
    elif name:
        name, is_named = _usable(name), True
    else:
        name, is_named = f"chat-{_hash(secret, opening)[:16]}", False

    key = replies_key = _hash(secret, name)
    exact: list[str] = []  # The keys before and after each reply, oldest first.
    loose: list[str] = []
    for is_reply, gist in runs:
        before, key = key, _hash(key, gist)
        if is_reply:
            exact += [before, key]
            loose.append(_hash(replies_key, "reply", gist))
            # A name narrows the search so far that one reply is proof, even in a trimmed history.
            replies_key = replies_key if is_named else loose[-1]
    exact, loose = exact[::-1][: 2 * _REPLIES_LOOKED_BACK], loose[::-1][:_REPLIES_LOOKED_BACK]
    return Identity(
        owner=f"key-{_hash(secret, 'owner')[:16]}",
        name=name,
        is_named=is_named,
        parent=parent,
        is_aside=is_side and not is_short,
        request_key=key,
        previous_key=exact[1] if exact else None,
        # The next turn, the same request again, and the next turn after an altered reply or ask.
        latest=[*exact[:1], key, *exact[1:2], *loose[:1]],
        earlier=[*exact, *loose] if is_named else exact[::2],
        replies_key=replies_key,
    )


def _credential(value: str) -> str:
    return re.sub("(?i)^bearer +", "", value.strip())


def _is_reply(message: Message) -> bool:
    return message.role == "assistant"


def _asks_for_title(said: Sequence[Message]) -> bool:
    if not said or _is_reply(said[-1]):
        return False
    text = said[-1].text
    return bool(_ASKS_FOR_TITLE.search(f"{text[:500]}\n{text[-500:]}"))


def _gist(messages: Sequence[Message]) -> str:
    words = "".join([text.strip() for message in messages for text in message.texts])
    calls = [call.id for message in messages for call in message.calls]
    results = [result.call_id for message in messages for result in message.results]
    return "\n".join([words, *calls, *results])


def _usable(name: str) -> str:
    """Returns the name, or its hash if it could not be both a session's id and a header."""
    fits = len(name) <= _LONGEST_NAME and name.isascii() and name.isprintable()
    return name if fits else _hash(name)


def _hash(*texts: str) -> str:
    data = "\0".join(texts).encode(errors="surrogatepass")
    return blake2b(data, digest_size=16).hexdigest()
