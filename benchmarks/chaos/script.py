"""The events to send, and what each session must look like afterwards."""

import json
import random
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

from tests.support.messages import assistant, user

_EVENTS_PER_SESSION, _EVENTS_PER_PLAIN_SESSION = 25, 100
_PLAIN_WINDOW = 200_000
_WORD = re.compile(r"parcel\d+x")


@dataclass
class Expected:
    """A session as a plain list would hold it."""

    owner: str
    turns: list = field(default_factory=list)
    undone: list = field(default_factory=list)
    revision: int = 0
    rewinds: int = 0
    rename: str | None = None
    rejected: list = field(default_factory=list)
    changes: list = field(default_factory=list)
    searches: list = field(default_factory=list)
    """For each search: its reply's token, its word, and whether that must be found."""
    kept_turns: int = 0
    """These are never undone, since a fork or a search that is replayed late relies on them."""
    is_fork: bool = False

    @property
    def words(self):
        return _words(self.messages)

    @property
    def undone_words(self):
        return _words(self.undone)

    @property
    def messages(self):
        return [message for turn in self.turns for message in turn]


def _words(messages):
    """Returns the word that each ask has to itself."""
    return [word for each in messages for word in _WORD.findall(each["content"] or "")]


class Script:
    def __init__(self, seed, events, plain=0.0):
        """`plain` is the share of the events that go to chats with only turns and contexts."""
        self._random = random.Random(seed)
        self.expected, self.sends, self.kinds = {}, [], Counter()
        self.unreadable = 0
        moves = {
            self._turn: 45,
            self._sync: 10,
            self._edit: 4,
            self._search: 4,
            self._repeat: 12,
            self._context: 8,
            self._rewind: 5,
            self._bad: 5,
            self._rename: 3,
            self._early_rewind: 3,
            self._compact: 2,
            self._suggest: 2,
        }
        plain_moves, plain_events = {self._plain_turn: 60, self._context: 30, self._repeat: 10}, 0
        while len(self.sends) < events:
            if plain_events < plain * len(self.sends):
                name, session = self._busy("plain", plain_events // _EVENTS_PER_PLAIN_SESSION)
                (move,) = self._random.choices(list(plain_moves), list(plain_moves.values()))
                (move if session.turns else self._plain_turn)(name, session)
                plain_events += 1
                continue
            begun = (len(self.sends) - plain_events) // _EVENTS_PER_SESSION
            name, session = self._busy("chat", begun)
            (move,) = self._random.choices(list(moves), list(moves.values()))
            if not session.revision and self._random.random() < 0.15:
                self._fork(name, session)
            if not session.turns:
                self._turn(name, session)
                # A rename that races the model.
                move = self._rename if self._random.random() < 0.3 else self._turn
            move(name, session)

    def _busy(self, kind, first):
        """Picks a session. They begin all through the run, and ten of a kind are busy at a time."""
        name = f"{kind}-{self._random.randrange(first, first + 10)}"
        return name, self.expected.setdefault(name, Expected(f"owner-{len(name) % 2}"))

    def _send(self, name, type, **fields):
        event = {"id": f"e{len(self.sends)}", "type": type, "session": name, **fields}
        self.sends.append((name, json.dumps(event)))
        self.kinds[type] += 1
        return event

    def _change(self, name, session, type, **fields):
        self._send(name, type, **fields)
        session.changes.append(self.sends[-1])

    def _new_turn(self):
        n = len(self.sends)
        # Few topics and few owners, so that titles collide across workers.
        ask = f"Check warehouse {self._random.randrange(3)}\nIt is about parcel{n}x."
        messages = [user(ask), assistant(f"Parcel {n} is on its way. " * 12, meta={"id": f"r{n}"})]
        if self._random.random() < 0.2:
            call = {
                "id": f"c{n}",
                "type": "function",
                "function": {"name": "ls", "arguments": "{}"},
            }
            rows = json.dumps([{"parcel": f"P-{n}-{i}", "state": "packed"} for i in range(25)])
            result = {"role": "tool", "tool_call_id": f"c{n}", "content": rows}
            messages[1:1] = assistant(None, tool_calls=[call]), result
        return messages

    def _turn(self, name, session, **fields):
        session.turns.append(messages := self._new_turn())
        self._change(name, session, "turn", messages=messages, owner=session.owner, **fields)
        session.revision += 1

    def _plain_turn(self, name, session):
        self._turn(name, session, context_window=_PLAIN_WINDOW)

    def _sync(self, name, session):
        session.turns.append(self._new_turn())
        self._change(name, session, "sync", messages=session.messages)
        session.revision += 1

    def _edit(self, name, session):
        """Syncs a history whose last turn has been replaced."""
        self._undo(session)
        self._sync(name, session)

    def _rewind(self, name, session):
        if self._undo(session):
            self._change(name, session, "rewind")
            session.revision += 1

    def _undo(self, session):
        if possible := len(session.turns) > session.kept_turns:
            session.undone += session.turns.pop()
            session.rewinds += 1
        return possible

    def _fork(self, name, session):
        newest = islice(reversed(self.expected.items()), 10)
        busy = [(id, each) for id, each in newest if each.turns]
        if busy:
            source_name, source = self._random.choice(busy)
            count = self._random.randint(1, len(source.turns))
            source.kept_turns = max(source.kept_turns, count)
            session.turns, session.revision, session.is_fork = source.turns[:count], 1, True
            session.owner = source.owner
            last = session.messages[-1]["meta"]["id"]
            self._change(name, session, "fork", source=source_name, message_id=last)

    def _search(self, name, session):
        session.kept_turns = max(session.kept_turns, 1)
        active = not session.undone or self._random.random() < 0.5
        word = session.words[0] if active else session.undone_words[-1]
        token = f"search-{len(self.sends)}"
        self._send(name, "search", query=word, reply_to=token)
        session.searches.append((token, word, active))

    def _early_rewind(self, name, session):
        """Refused now, but it would succeed if its entry were replayed after the next turn."""
        event = self._send(name, "rewind", expect_revision=session.revision + 1)
        session.rejected.append(event["id"])

    def _rename(self, name, session):
        session.rename = f"Named by a person {len(self.sends)}"
        self._change(name, session, "rename", title=session.rename)

    def _repeat(self, _, session):
        self.sends.append(self._random.choice(session.changes))
        self.kinds["repeat"] += 1

    def _context(self, name, _):
        self._send(name, "context")

    def _compact(self, name, _):
        self._send(name, "compact")

    def _suggest(self, name, _):
        self._send(name, "suggest_title")

    def _bad(self, name, session):
        if self._random.random() < 0.3:
            self.sends.append((name, '{"id": "cut off'))
            self.unreadable += 1
            return
        fields = self._random.choice([{"messages": "text"}, {"messages": [{"role": "robot"}]}])
        session.rejected.append(self._send(name, "turn", **fields)["id"])
