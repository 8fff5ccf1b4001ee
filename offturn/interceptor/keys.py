"""The keys of a history's bookmarks, by which the service finds the session that holds it.

A key is a hash of what was said, without what clients change when they hand a history back: cache
marks, reasoning, the system prompt, the text of old results. It is salted with the API key.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import groupby
from typing import NamedTuple

from offturn.messages import Message

_REPLIES_LOOKED_BACK = 100


class Run(NamedTuple):
    """One reply of the model's, or all that the caller sent between two replies."""

    is_reply: bool
    gist: str


@dataclass(frozen=True, kw_only=True)
class Keys:
    request: str
    """The key of the whole history."""
    previous_request: str | None
    """The key of the history before its last reply."""
    replies: str
    """A key of the replies alone, for clients that rewrite an ask after its turn."""
    latest: list[str]
    earlier: list[str]
    """These two are the bookmarks to look for, as in the `claim` event."""

    @property
    def unanswered(self) -> str:
        """The bookmark of a call under way. It finds the session if the call is never recorded."""
        return _unanswered(self.request)

    def after(self, reply: Sequence[Message]) -> list[str]:
        """Returns the keys by which the next request will be known, if it hands this reply back."""
        gist = _gist(reply)
        return [hash_of(self.request, gist), hash_of(self.replies, "reply", gist)]


def runs_of(said: Sequence[Message]) -> list[Run]:
    grouped = groupby(said, lambda message: message.role == "assistant")
    return [Run(is_reply, _gist(list(messages))) for is_reply, messages in grouped]


def keys_of(runs: Sequence[Run], *, salt: str, is_named: bool) -> Keys:
    key = replies = salt
    requests, answered, by_replies = [], [], []
    for run in runs:
        before, key = key, hash_of(key, run.gist)
        if run.is_reply:
            requests.append(before)
            answered.append(key)
            by_replies.append(hash_of(replies, "reply", run.gist))
            # A name narrows the search so far that one reply is proof, even in a trimmed history.
            replies = replies if is_named else by_replies[-1]
    # Without a name, a first request may be that of any chat which opens alike.
    unrecorded = list(map(_unanswered, _newest(requests if is_named else requests[1:])))
    return Keys(
        request=key,
        previous_request=requests[-1] if requests else None,
        replies=replies,
        # The next turn, the same request again, and the next turn after an altered reply or ask.
        latest=[*answered[-1:], key, *requests[-1:], *by_replies[-1:], *unrecorded],
        earlier=_newest(answered) + (_newest(by_replies) if is_named else []),
    )


def hash_of(*texts: str) -> str:
    data = "\0".join(texts).encode(errors="surrogatepass")
    return blake2b(data, digest_size=16).hexdigest()


def _newest(keys: list[str]) -> list[str]:
    return keys[: -_REPLIES_LOOKED_BACK - 1 : -1]


def _unanswered(request: str) -> str:
    return hash_of(request, "unanswered", "")


def _gist(messages: Sequence[Message]) -> str:
    words = "".join([text.strip() for message in messages for text in message.texts])
    calls = [call.id for message in messages for call in message.calls]
    results = [result.call_id for message in messages for result in message.results]
    return "\n".join([words, *calls, *results])
