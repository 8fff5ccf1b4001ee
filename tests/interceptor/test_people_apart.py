"""No person's text reaches another, however alike their chats are.

Users of one API key open alike and get equal replies. They edit, retry, regenerate and delete, on
two proxies. Whatever one of them writes of their own holds their mark.
"""

import json
import random
import re
from contextlib import suppress

import pytest

from offturn.errors import NotFound
from tests.support.provider import Reply
from tests.support.proxied import OPENER, SESSION, Chat

USERS, STEPS = 6, 120
# The last is long enough for a branch to be copied.
STOCK_ASKS = ("Hi", OPENER, "Please read our terms. " * 100)


def marks_in(text):
    return set(re.findall(r"mark(\d+)x", text))


class User:
    def __init__(self, rig, number, chance):
        self.rig, self.mark, self.chance = rig, f"mark{number}x", chance
        self.naming = chance.choice(["none", "none", "whole app", "own user", "session"])
        self.chats = 0
        self.begin()

    def begin(self):
        self.chats += 1
        fields = {
            "none": {},
            "whole app": {"user": "app"},
            "own user": {"user": self.mark, "headers": {SESSION: "chat-1"}},
            "session": {"headers": {SESSION: f"{self.mark}-{self.chats}"}},
        }
        self.chat = Chat(self.rig, "openai", **fields[self.naming])

    def act(self, urls):
        chat, chance = self.chat, self.chance
        action = chance.choice(["say"] * 4 + ["edit", "regenerate", "fail", "delete"])
        chat.url, self.rig.provider.script = chance.choice(urls), [Reply("Sure.")]
        if action == "delete":
            self.delete()
            if chance.random() < 0.5:  # Otherwise the client goes on with the history that it has.
                self.begin()
            return
        if action == "regenerate" and chat.history:
            chat.history.pop()
        else:
            if action == "edit" and chat.history:
                del chat.history[2 * chance.randrange(len(chat.history) // 2) :]
            is_stock = chance.random() < (0.9 if len(chat.history) < 2 else 0.4)
            own = f"My secret is {self.mark} number {chance.randrange(1000)}"
            chat.ask(chance.choice(STOCK_ASKS) if is_stock else own)
        if action == "fail":
            self.rig.provider.script.insert(0, Reply("Overloaded", status=529))
            chat.post()
        chat.call()
        assert marks_in(self.rig.last.raw.decode()) <= marks_in(self.mark)

    def delete(self):
        for session in set(self.chat.sessions):
            with suppress(NotFound):
                self.rig.client.delete(session)
        self.chat.sessions.clear()


def marks_reached(rig, session):
    """Returns the marks in all that an export, a search or a fetch gives of the session."""
    stored = rig.stored(session)
    found = [
        stored.model_dump_json(),
        rig.client.search("secret", session=session).model_dump_json(),
    ]
    for position in range(1, len(stored.messages) + len(stored.undone) + 1):
        try:
            found.append(json.dumps(rig.client.original(session, f"m{position}").content))
        except NotFound:
            continue
    return marks_in("".join(found))


@pytest.mark.parametrize("seed", range(2))
def test_no_session_holds_two_peoples_marks_and_nothing_of_a_deleted_chat_remains(rig, seed):
    chance, urls = random.Random(seed), [rig.url, rig.start_proxy()]
    users = [User(rig, number, chance) for number in range(USERS)]
    for _ in range(STEPS):
        chance.choice(users).act(urls)
    live, given = rig.listed(), [set(user.chat.sessions) for user in users]
    assert sum(map(len, given)) == len(set().union(*given))
    assert live <= set().union(*given)
    for user in users:
        for session in live.intersection(user.chat.sessions):
            assert marks_reached(rig, session) <= marks_in(user.mark)
    for user in users:
        user.delete()
    assert rig.listed() == set()


def test_a_regeneration_of_an_unnamed_chat_does_not_bring_erased_text_back(rig):
    chat = Chat(rig, "openai", user="ann")
    for text in ("My passport is X4711Z", "Two", "Three"):
        chat.say(text)
    rig.client.erase(first := chat.session, message_ids=["m1"])
    del chat.history[-1]
    chat.call()
    assert chat.session != first
    assert b"X4711Z" not in rig.last.raw
    assert "X4711Z" not in rig.stored(chat.session).model_dump_json()
