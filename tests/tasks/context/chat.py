"""A gateway for tests. It keeps its own transcript, and validates every context that it gets."""

import json
import uuid

from tests.support import validator
from tests.support.messages import assistant, user

WORDS = ("harbour", "ledger", "violet", "engine", "summer", "copper", "meadow", "signal", "winter")


def prose(words, start=0):
    """Plain text of about 1.2 tokens a word, which no shrinker touches."""
    return " ".join(WORDS[(start + n * n + n // 7) % len(WORDS)] for n in range(words))


def records(count, start=0):
    rows = [
        {"order_id": f"ORD{n:05}", "status": "shipped", "warehouse": "north", "total": 100 + n}
        for n in range(start, start + count)
    ]
    return json.dumps(rows, indent=2)


def exchanges(count, start=0, words=120):
    return [
        message
        for n in range(start, start + count)
        for message in (
            user(f"Question {n}: {prose(8, n)}?"),
            assistant(f"Answer {n}: {prose(words, n)}"),
        )
    ]


def results_in(context):
    """The content of each result, in order."""
    found = []
    for message in context["messages"]:
        if message["role"] == "tool":
            found.append(message["content"])
        found += [b.get("content") for b in validator.blocks(message) if b["type"] == "tool_result"]
    return found


def thinking_in(context):
    found = (block for message in context["messages"] for block in validator.blocks(message))
    return [block["thinking"] for block in found if block["type"] == "thinking"]


def text_of(context):
    return json.dumps(context["messages"], ensure_ascii=False)


class Chat:
    def __init__(self, rig, **settings):
        self.rig, self.wire, self.session = rig, rig.wire, uuid.uuid4().hex
        self.transcript, self.system, self.last = [], None, None
        self.configure(titling=False, **settings)

    def ok(self, type, **fields):
        return self.wire.ok(self.session, type, **fields)

    def refused(self, type, **fields):
        return self.wire.refused(self.session, type, **fields)

    def configure(self, **settings):
        applied = self.ok("configure", settings=settings)["settings"]
        window, reserve = applied["context_window"], applied["reserve_tokens"]
        self.limit = window - (window // 20 if reserve is None else reserve)

    def say(self, *messages, replace=False, **fields):
        """Appends messages, or with `replace` makes them the whole history. Returns their ids."""
        self.transcript = [*([] if replace else self.transcript), *messages]
        self.system = fields.get("system", self.system)
        if replace:
            self.ok("sync", messages=list(messages), **fields)
            return self.ok("get")["message_ids"]
        return self.ok("turn", messages=list(messages), **fields)["message_ids"]

    def thinking(self, message, thought="hmm"):
        """The message as a model would write it from the last context."""
        signed = validator.signature(self.last["system"], self.last["messages"])
        block = {"type": "thinking", "thinking": thought, "signature": signed}
        return {**message, "content": [block, *validator.blocks(message)]}

    def waiting(self, type, *queues, **fields):
        """The reply to an event that may wait for jobs on these queues."""
        token = self.wire.begin(self.session, type, **fields)
        self.rig.take_in()
        while not self.wire.redis.exists(f"{self.wire.prefix}:reply:{token}"):
            assert any(self.rig.run_job(queue) for queue in queues), "no job is left to answer"
        return self.wire.reply(token)

    def context(self, **fields):
        return self.check(self.waiting("context", "quick", **fields))

    def check(self, context):
        assert context["ok"], context
        validator.check_accepted(context)
        validator.check_signed(context)
        validator.check_holds(context, self.transcript, self.system)
        assert context["tokens"] <= self.limit
        if self.last:
            validator.check_epoch(context, self.last)
        self.last = context
        return context

    def compact(self, **fields):
        reply = self.waiting("compact", "quick", "summaries", **fields)
        assert reply["ok"], reply
        return reply

    def undo(self, turns=1, **fields):
        reply = self.ok("rewind", turn=-turns, **fields)
        del self.transcript[len(self.transcript) - reply["messages_undone"] :]
        return reply

    def summary(self):
        (text,) = validator.summaries(self.context())
        return text

    def updates(self, *types):
        return self.wire.updates(self.session, *types)

    def sources(self):
        return [each["source"] for each in self.updates("compacted")]
