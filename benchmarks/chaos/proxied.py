"""Chats that go through the proxy all through a run, as callers that hold their own history."""

import json
import random
import threading
from contextlib import suppress

from offturn.errors import OffturnError
from offturn.messages import parse
from offturn.messages.formats.tools import tool_names
from tests.support.provider import Reply
from tests.support.provider_sdks import tool
from tests.support.proxied import SESSION, Chat, text_of
from tests.support.waiting import eventually

_FORMATS = ("anthropic", "openai", "responses")
_TURNS = 30


class ProxiedChats:
    def __init__(self, rig, seed):
        self._rig, self._random = rig, random.Random(seed)
        self.chats, self.broken, self.calls = [], [], 0
        self.fetches, rig.provider.respond = 0, self._search_now_and_then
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
        self.chats.append(Chat(self._rig, format, headers=named, tools=[tool(format, "shell")]))
        return self.chats[-1]

    def _search_now_and_then(self, body):
        """Makes the model call one of the proxy's tools for about one ask in five."""
        is_ask = not parse((body.get("messages") or body["input"])[-1]).results
        if is_ask and "search_history" in tool_names(body["tools"]) and self._random.random() < 0.2:
            self.fetches += 1
            return Reply("", calls=[("search_history", {"query": "harbour"})])
        return None

    def _say(self, chat, text):
        self.calls += 1
        ask = f"Question {self.calls}. {text}"
        try:
            chat.say(ask)
        except AssertionError:
            del chat.history[-1]
            self.broken.append(("an outage costs no reply", chat.session))
        if "search_history" in json.dumps(chat.history):
            self.broken.append(("the caller never sees our calls", chat.session))
        if ask not in text_of(self._rig.provider.received[0].history[-1]):
            self.broken.append(("the model gets the ask", chat.session))
        self._rig.provider.received.clear()

    def _has_healed(self, chat):
        self._say(chat, "Is that all?")
        with suppress(OffturnError):
            stored = self._rig.stored(chat.session).messages if chat.session else []
            # Hidden rounds are stored too, and they are the only calls and results here.
            stored = [each for each in stored if not (parse(each).calls or parse(each).results)]
            # The last reply is recorded after it has been relayed.
            return list(map(text_of, stored)) in (chat.texts, chat.texts[:-1])
        return False
