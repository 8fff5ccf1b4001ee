"""Tenants who use the same ids all through a run, and erase some of what they have said."""

import json
import random
import threading
from collections import defaultdict

from offturn import Client
from offturn.errors import NoReply, Overloaded, Unavailable
from offturn.tenancy import new_token, token_hash
from tests.support.messages import assistant, user
from tests.support.waiting import eventually

_TENANTS = ("acme", "globex", "initech")
_TURNS = 20


class TenantChats:
    def __init__(self, stack, cluster, seed):
        self._random, self._clients = random.Random(seed), {}
        for name in _TENANTS:
            cluster.wire.ok(
                None, "tenant_set", name=name, create=True, token_hash=token_hash(new_token())
            )
            client = Client(cluster.url, prefix=cluster.prefix, tenant=name)
            self._clients[name] = stack.enter_context(client)
        self._marks = defaultdict(dict)
        """For each tenant and session, the word that each ask has to itself, by its id."""
        self._erased = defaultdict(list)
        self.broken, self.turns, self.erasures = [], 0, 0
        self.stopping = threading.Event()

    def talk(self):
        while not self.stopping.wait(0.2):
            tenant = self._random.choice(_TENANTS)
            session = f"ticket-{self.turns // (_TURNS * len(_TENANTS))}"
            self._say(tenant, session)
            if self._random.random() < 0.15:
                self._erase(tenant, session)
            self._check_texts(tenant, session, self._ask(tenant, "context", session))

    def check(self):
        """Returns the broken promises. Call it once the faults have ended."""
        for (tenant, session), marks in self._marks.items():
            stored = self._ask(tenant, "export", session)
            self._check_texts(tenant, session, stored)
            if any(json.dumps(stored["messages"]).count(mark) != 1 for mark in marks.values()):
                self.broken.append(("a tenant's turn applies once", session))
            for mark in self._erased[tenant, session]:
                self._check_texts(tenant, session, self._ask(tenant, "search", session, query=mark))
        return self.broken

    def _say(self, tenant, session):
        self.turns += 1
        mark = f"{tenant}{self.turns}x"
        messages = [user(f"Where is parcel {mark} now?"), assistant("It is on its way. " * 40)]
        reply = self._ask(tenant, "turn", session, id=mark, owner="ann", messages=messages)
        self._marks[tenant, session][reply["message_ids"][0]] = mark

    def _erase(self, tenant, session):
        marks = self._marks[tenant, session]
        mark = marks.pop(id := self._random.choice(list(marks)))
        self._ask(tenant, "erase", session, id=f"erase-{mark}", message_ids=[id])
        self._erased[tenant, session].append(mark)
        self.erasures += 1

    def _check_texts(self, tenant, session, reply):
        text = json.dumps(reply)
        if any(other in text for other in _TENANTS if other != tenant):
            self.broken.append(("tenants stay apart", session))
        if any(mark in text for mark in self._erased[tenant, session]):
            self.broken.append(("erased text stays erased", session))

    def _ask(self, tenant, type, session, **fields):
        """Sends an event again and again until it is answered, as a gateway would."""

        def answer():
            try:
                return self._clients[tenant].ask({"type": type, "session": session, **fields})
            except (NoReply, Overloaded, Unavailable):
                return None

        return eventually(answer, timeout=600, interval=0.2)
