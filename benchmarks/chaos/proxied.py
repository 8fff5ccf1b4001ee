"""Chats that go through the proxy all through a run, as callers that hold their own history."""

import random
import threading
from contextlib import suppress

from offturn.errors import OffturnError
from tests.support.proxied import SESSION, Chat, text_of
from tests.support.waiting import eventually

_FORMATS = ("anthropic", "openai", "responses")
_TURNS = 30


class ProxiedChats:
    def __init__(self, rig, seed):
        self._rig, self._random = rig, random.Random(seed)
        self.chats, self.broken, self.calls = [], [], 0
        self.stopping = threading.Event()

    def talk(self):
        """Keeps one chat of each format going until it is told to stop."""
        while not self.stopping.is_set():
            chats = [self._new_chat(format) for format in _FORMATS]
            for turn in range(_TURNS):
                for chat in chats:
                    if self.stopping.wait(0.3):
                        return
                    if turn and self._random.random() < 0.1:
                        del chat.history[-2:]  # The user edits their last message.
                    self._say(chat, "Tell me about the harbour. " * 20)

    def check(self):
        """Returns the broken promises. Call it once the faults have ended."""
        for chat in self.chats:
            try:
                eventually(lambda chat=chat: self._has_healed(chat), timeout=60, interval=1)
            except AssertionError:
                self.broken.append(("the next call heals the store", chat.session))
        return self.broken

    def _new_chat(self, format):
        named = {SESSION: f"proxied-{len(self.chats)}"} if self._random.random() < 0.5 else {}
        self.chats.append(Chat(self._rig, format, headers=named))
        return self.chats[-1]

    def _say(self, chat, text):
        self.calls += 1
        ask = f"Question {self.calls}. {text}"
        try:
            chat.say(ask)
        except AssertionError:
            del chat.history[-1]
            self.broken.append(("an outage costs no reply", chat.session))
        if ask not in text_of(self._rig.last.history[-1]):
            self.broken.append(("the model gets the ask", chat.session))
        self._rig.provider.received.clear()

    def _has_healed(self, chat):
        self._say(chat, "Is that all?")
        with suppress(OffturnError):
            stored = self._rig.stored(chat.session).messages if chat.session else []
            # The last reply is recorded after it has been relayed.
            return list(map(text_of, stored)) in (chat.texts, chat.texts[:-1])
        return False
