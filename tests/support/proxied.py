"""A proxy in this process, and a caller that holds its own history in any of the three APIs."""

import json
from contextlib import ExitStack
from copy import copy, deepcopy

import httpx2

from offturn import Client
from offturn.discovery import Address
from offturn.workers.api.settings import ApiSettings
from offturn.workers.proxy.server import Proxy, listen
from offturn.workers.proxy.settings import ProxySettings
from tests.support.provider import FORMATS, Provider, Reply

ROUTES = {format: route for route, format in FORMATS.items()}
SESSION, OWNER = "X-Offturn-Session", "X-Offturn-Owner"
OPENER = "Which trains go to Bergen on Sundays?"
"""An opener that is distinctive, so that a chat without a name keeps its first session."""
SHELL = {"name": "shell", "description": "Runs a command.", "input_schema": {"type": "object"}}
LOG = "\n".join(f"2026-01-05 10:00:{n % 60:02} INFO served request {n} in 3 ms" for n in range(600))


class Proxied(ExitStack):
    """A provider of its own behind a proxy, on the Redis at `url`. Settings are the proxy's."""

    def __init__(self, url, prefix, **settings):
        super().__init__()
        self.address = Address(url, prefix)
        self.provider = self.enter_context(Provider())
        self.client = self.enter_context(Client(url, prefix=prefix))
        self.url = self.start_proxy(**settings)
        self.http = self.enter_context(httpx2.Client(trust_env=False, timeout=30))

    def start_proxy(self, api=None, **settings):
        """Starts another proxy, which knows nothing of the first, and returns its URL."""
        upstream = {
            "proxy_anthropic_url": self.provider.url,
            "proxy_openai_url": f"{self.provider.url}/v1",
            "proxy_deadline_seconds": 20,  # A busy machine is no outage.
        }
        settings, api = ProxySettings(**upstream | settings), api or ApiSettings()
        listener = self.enter_context(listen(settings, api, 0))
        url = self.enter_context(Proxy(listener, settings, api, self.address)).url
        self.callback(self.provider.flowing.set)
        return url

    @property
    def last(self):
        return self.provider.received[-1]

    def stored(self, session):
        return self.client.export(session)

    def listed(self):
        return {each.session for each in self.client.sessions(limit=1000).sessions}

    def said(self, session):
        """Returns the text of each stored message, and checks that none was ever undone."""
        stored = self.stored(session)
        assert stored.undone == []
        return list(map(text_of, stored.messages))


class Chat:
    """Sends its whole history with each call, and keeps what the model answers."""

    def __init__(self, rig, format="anthropic", *, key="key-one", headers=None, **fields):
        self.rig, self.url, self.format, self.history = rig, rig.url, format, []
        self.fields = {"model": "some-model", **fields}
        credential = {"Authorization": f"Bearer {key}"}
        if format == "anthropic":
            credential, self.fields = {"x-api-key": key}, {"max_tokens": 100, **self.fields}
        self.headers, self.sessions = credential | (headers or {}), []

    @property
    def session(self):
        return self.sessions[-1]

    def request(self, **fields):
        name = "input" if self.format == "responses" else "messages"
        body = json.dumps({**self.fields, name: self.history, **fields}, indent=1)
        url = self.url + ROUTES[self.format]
        return self.rig.http.build_request("POST", url, content=body, headers=self.headers)

    def post(self, **fields):
        response = self.rig.http.send(self.request(**fields))
        self.sessions.append(response.headers.get(SESSION))
        self.owner = response.headers.get(OWNER)
        return response

    def call(self):
        response = self.post()
        assert response.status_code == 200, response.text
        body = response.json()
        if self.format == "anthropic":
            self.history.append({"role": "assistant", "content": body["content"]})
        else:
            self.history += body.get("output") or [body["choices"][0]["message"]]
        return text_of(self.history[-1])

    def ask(self, text):
        self.history.append({"role": "user", "content": text})
        return self

    def say(self, text):
        return self.ask(text).call()

    def answer_call(self, output):
        """Gives the result of the one call in the last reply, and calls the model."""
        last = self.history[-1]
        if self.format == "anthropic":
            block = {"type": "tool_result", "tool_use_id": last["content"][-1]["id"]}
            result = {"role": "user", "content": [block | {"content": output}]}
        elif self.format == "openai":
            result = {
                "role": "tool",
                "tool_call_id": last["tool_calls"][0]["id"],
                "content": output,
            }
        else:
            result = {"type": "function_call_output", "call_id": last["call_id"], "output": output}
        self.history.append(result)
        return self.call()

    def run(self, command, output):
        """Has the model call `shell`, and gives it this output."""
        self.rig.provider.script = [Reply(calls=[("shell", {"command": command})])]
        self.say(f"Please run {command}")
        return self.answer_call(output)

    def aside(self, history=None, **headers):
        """Returns another caller with this one's key and headers, and a copy of a history."""
        other = copy(self)
        other.headers, other.fields = self.headers | headers, dict(self.fields)
        other.history, other.sessions = deepcopy(self.history if history is None else history), []
        return other

    def ramble(self, turns, start=0):
        """Makes turns of about 250 tokens each."""
        for number in range(start, start + turns):
            self.say(f"Question {number}. " + f"Tell me about the harbour of town {number}. " * 25)

    @property
    def texts(self):
        return list(map(text_of, self.history))


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(x.get("text", "") for x in content)
