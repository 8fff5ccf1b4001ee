"""Hashes and encodes a session's history at a cost that depends only on what is new in it.

A message that is unchanged since the last call is the very same object, which is quick to check.
"""

from array import array
from collections.abc import Sequence
from operator import is_not

import msgspec

from offturn.client.session_cache import CheckedHistory, HashedHistory
from offturn.jsonio import Json
from offturn.messages import Message
from offturn.messages.formats.http.requests import ModelRequest, without_meta
from offturn.messages.hashing import common_prefix, content_hash
from offturn.wire.decode import encode


class Incremental:
    """The work on a session's last call. Calls at the same time only spoil each other's savings."""

    def __init__(self) -> None:
        self._hashed: tuple[Sequence[Message], array[int]] = (), array("q")
        """The last history, and its hashes."""
        self._written: tuple[list[Json], int, bytes] = [], 0, b""
        """The last messages sent, how many of them the call before shared, and their JSON."""

    def checked(self, request: ModelRequest, messages: Sequence[Message]) -> CheckedHistory:
        """Returns the request's history for the client. `messages` is that history, parsed."""
        before, hashes = self._hashed
        shared = common_prefix(before, messages, differ=is_not)
        hashes = hashes[:shared] + array("q", map(hash, map(content_hash, messages[shared:])))
        self._hashed = messages, hashes
        return CheckedHistory(request.history, HashedHistory(hashes, hashes, goes_out_as_sent=True))

    def body(self, request: ModelRequest, history: list[Json]) -> bytes:
        """Returns the request's body with this history."""
        before, count, written = self._written
        shared = common_prefix(before, history, differ=is_not)
        if shared < count:
            count, written = 0, b""
        try:
            if more := msgspec.json.encode(without_meta(history[count:shared]))[1:-1]:
                written = b",".join([written, more]) if written else more
            self._written = history, shared, written
            return msgspec.json.encode(request.with_history(history[shared:], after=written))
        except UnicodeEncodeError:  # Half of a surrogate pair can only be written as an escape.
            return encode(request.with_history(history))
