"""Turns a handler's fields into a reply, as it is sent and as it is stored for repeats."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from offturn.jsonio import Json
from offturn.store.records import dump

# A stored reply holds the reply's own fields and these two.
_SPANS = "_spans"
_TOKEN = "_token"


@dataclass(frozen=True, slots=True)
class Encoded:
    """A field of a reply that is JSON text already, and is sent without being encoded again."""

    text: str


@dataclass(frozen=True, slots=True)
class MessageIds:
    """A reply's `message_ids`, as runs of positions, so that it is small when stored."""

    spans: Sequence[Sequence[int]]

    @property
    def text(self) -> str:
        runs = ('","m'.join(map(str, range(first, last + 1))) for first, last in self.spans)
        return "[" + ",".join(f'"m{run}"' for run in runs) + "]"


def success(fields: Json) -> str:
    return _encode({"ok": True, **fields})


def refusal(error: Json) -> str:
    return dump({"ok": False, "error": error})


def to_stored(fields: Json, *, token: str | None) -> str:
    """Returns the stored form of a reply. `token` is the `reply_to` of the event's first copy."""
    stored = {"ok": True, **fields}
    stored.pop("context", None)  # It is large, and out of date by the time of a repeat.
    stored.pop("owner", None)  # A `claim` is kept under a name that `delete_all` does not know.
    if isinstance(stored.get("message_ids"), MessageIds):
        stored[_SPANS] = stored.pop("message_ids").spans
    if token is not None:
        stored[_TOKEN] = token
    return _encode(stored)


def from_stored(stored: str, *, token: str | None) -> str:
    """Returns the reply to a further copy of an event, which says that it is a repeat.

    A copy with the first one's `reply_to` is not marked. Its sender published it once, and a
    client or a worker only went over it again after a fault.
    """
    reply = json.loads(stored)
    if _SPANS in reply:
        reply["message_ids"] = MessageIds(reply.pop(_SPANS))
    if reply.pop(_TOKEN, None) != token:
        reply["repeat"] = True
    return _encode(reply)


def _encode(reply: Json) -> str:
    ready = {name: v.text for name, v in reply.items() if type(v) in (Encoded, MessageIds)}
    if not ready:
        return dump(reply)
    rest = dump({name: value for name, value in reply.items() if name not in ready})
    return "".join([rest[:-1], *(f',"{name}":{text}' for name, text in ready.items()), "}"])
