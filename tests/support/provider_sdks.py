"""An agent on the vendors' own SDKs, which gather its streams and so judge their form."""

import json
import uuid

import anthropic
import httpx2
import openai

from offturn.messages.formats.replies import messages_of
from tests.support.messages import results, user
from tests.support.provider import Reply

LOG = "\n".join(f"2026-01-05 10:00:{n % 60:02} INFO served order {n} in 3 ms" for n in range(600))
LOST_LINE = "served order 317 in"
"""It is line 318 of `LOG`, and shrinking leaves it out."""


def tool(format, name):
    schema = {"type": "object", "properties": {}}
    function = {"name": name, "description": f"Runs {name}.", "parameters": schema}
    return {
        "anthropic": {"name": name, "description": f"Runs {name}.", "input_schema": schema},
        "openai": {"type": "function", "function": function},
        "responses": {"type": "function", **function},
    }[format]


def tool_names(body):
    return [each.get("function", each)["name"] for each in body.get("tools", ())]


def fetch(text="", *more_calls, ref="m3", **fields):
    """A reply that fetches the lost line. `m3` is the log after `Agent.read_log`."""
    call = "fetch_original", {"ref": ref, "lines": [318, 318]}
    return Reply(text, calls=[call, *more_calls], **fields)


class Agent:
    def __init__(self, rig, format, *, stream=False, transport=None, headers=(), **fields):
        self.rig, self.format, self.stream, self.history = rig, format, stream, []
        self.session, self.url, self.transport = uuid.uuid4().hex, rig.url, transport
        self.fields = {"model": "some-model", "tools": [tool(format, "shell")], **fields}
        self.headers, self.events, self.answer = dict(headers), [], None

    def ask(self, text):
        self.history.append(user(text))
        return self

    def say(self, text, *script):
        return self.ask(text).call(*script)

    def call(self, *script):
        """Calls the model, which gives these replies. Returns the text of the one answer."""
        self.rig.provider.script = list(script)
        http = httpx2.Client(transport=self.transport) if self.transport else self.rig.http
        headers = {"X-Offturn-Session": self.session, **self.headers}
        options = {"api_key": "key-one", "max_retries": 0, "default_headers": headers}
        url = self.rig.provider.url if self.transport else self.url
        if self.format == "anthropic":
            api = anthropic.Anthropic(base_url=url, http_client=http, **options).messages
            fields = {"messages": self.history, "max_tokens": 100}
        else:
            client = openai.OpenAI(base_url=f"{url}/v1", http_client=http, **options)
            api, fields = client.responses, {"input": self.history}
            if self.format == "openai":
                api, fields = client.chat.completions, {"messages": self.history}
        self.answer = self._answer(api, fields).model_dump(exclude_none=True, warnings=False)
        reply = messages_of(self.answer, from_sdk=True)
        self.history += reply
        return "|".join(text for message in reply for text in _texts(message))

    def answer_call(self, output, *script):
        self.history += results(self.format, **{self.calls[-1]["id"]: output})
        return self.call(*script)

    def read_log(self):
        self.say("Why is the shop slow?", Reply(calls=[("shell", {"command": "docker logs web"})]))
        self.answer_call(LOG, Reply("The log looks calm."))
        assert LOST_LINE not in self.rig.last.raw.decode()
        return self

    @property
    def calls(self):
        """The id and the name of each call in the last answer."""
        if self.format == "openai":
            made = self.answer["choices"][0]["message"].get("tool_calls", ())
            return [{"id": each["id"], "name": each["function"]["name"]} for each in made]
        parts = self.answer.get("content") or self.answer.get("output", ())
        return [{"id": x.get("call_id", x["id"]), "name": x["name"]} for x in parts if "name" in x]

    def _answer(self, api, fields):
        plain = {"model": self.fields["model"], **fields, "extra_body": self.fields}
        if not self.stream:
            return api.create(**plain)
        usage = {"stream_options": {"include_usage": True}} if self.format == "openai" else {}
        with api.stream(**plain, **usage) as stream:
            self.events = [each.model_dump(warnings=False) for each in stream]
            _CHECKS[self.format](self.events)
            name = {"anthropic": "message", "openai": "completion", "responses": "response"}
            return getattr(stream, f"get_final_{name[self.format]}")()


def _texts(message):
    content = message.get("content") or []
    return (
        content.split("\n\n")
        if isinstance(content, str)
        else [x["text"] for x in content if "text" in x]
    )


def _check_messages(events):
    kinds = [each["type"] for each in events]
    assert [kinds.count(f"message_{each}") for each in ("start", "delta", "stop")] == [1, 1, 1]
    for kind in ("content_block_start", "content_block_stop"):
        indexes = [each["index"] for each in events if each["type"] == kind]
        assert indexes == list(range(kinds.count("content_block_start")))


def _check_chat(events):
    chunks = [each["chunk"] for each in events if each["type"] == "chunk"]
    choices = [choice for each in chunks for choice in each["choices"]]
    assert len({each["id"] for each in chunks}) == 1
    assert sum(bool(each["usage"]) for each in chunks) == 1
    assert sum(bool(each["finish_reason"]) for each in choices) == 1
    assert sum(bool(each["delta"]["role"]) for each in choices) == 1


def _check_responses(events):
    kinds = [each["type"] for each in events]
    assert [each["sequence_number"] for each in events] == list(range(len(events)))
    assert (kinds.count("response.created"), kinds.count("response.completed")) == (1, 1)
    done = [each for each in events if each["type"] == "response.output_item.done"]
    assert [each["output_index"] for each in done] == list(range(len(done)))
    output = events[-1]["response"]["output"]
    assert [each["item"]["id"] for each in done] == [each["id"] for each in output]


_CHECKS = {"anthropic": _check_messages, "openai": _check_chat, "responses": _check_responses}


def saw_our_tools(agent):
    seen = json.dumps([agent.answer, agent.events])
    return "fetch_original" in seen or "search_history" in seen
