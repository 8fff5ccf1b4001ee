"""Refuses a misspelt field where ignoring it would undo or delete the wrong thing."""

import re
from difflib import get_close_matches

from offturn.errors import Invalid
from offturn.jsonio import Json
from offturn.wire.events import EVENTS, Event, SessionEvent

_DESTRUCTIVE = ("erase", "rewind", "edit", "sync", "fork", "delete", "delete_all")
_FIELDS = {name for model in EVENTS.values() for name in model.model_fields}
_FIELDS -= {"message_ids"}  # On any event but `erase`, it is a near miss of `message_id`.
_MISTAKEN_FOR = {
    "rewind": {"turnindex": "turn", "turnnumber": "turn"},
    "sync": {"historyid": "after"},
    "delete_all": {"session": "the event delete", "sessionids": "the event delete"},
}
"""Names that a sender may well guess, though they are not spelt like what is meant."""
_LONGEST_NAME = 40
_LIKENESS = 0.8
_LIKENESS_OF_COMMON = 0.88
"""Senders add fields such as `owner_id` to all of their events, and those do no harm."""


def check_spelling(model: type[Event], fields: Json) -> None:
    """Raises `Invalid` for an unknown field that is nearly one which the event leaves out."""
    if fields["type"] not in _DESTRUCTIVE:
        return
    absent = {_plain(name): name for name in model.model_fields if name not in fields}
    common = [key for key, name in absent.items() if name in SessionEvent.model_fields]
    absent |= {k: v for k, v in _MISTAKEN_FOR.get(fields["type"], {}).items() if v not in fields}
    own = [key for key in absent if key not in common]
    for name in fields:
        if name in _FIELDS or name in model.model_fields or len(name) > _LONGEST_NAME:
            continue
        near = get_close_matches(_plain(name), own, 1, _LIKENESS)
        near += get_close_matches(_plain(name), common, 1, _LIKENESS_OF_COMMON)
        if near:
            raise Invalid(f"{name!a}: no such field; did you mean {absent[near[0]]}?")


def _plain(name: str) -> str:
    letters = re.sub(r"[\W_]", "", name).casefold()
    return letters.replace("msg", "message")
