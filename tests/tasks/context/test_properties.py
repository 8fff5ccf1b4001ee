"""Every guarantee holds in generated conversations, whatever order their jobs finish in."""

import random

import pytest

from offturn.context.render.layout import BLANK_ASK
from offturn.tasks.context import session_context, turns
from tests.support import messages as formats
from tests.support import validator
from tests.support.messages import Anthropic, OpenAI, assistant, user
from tests.support.provider import Reply
from tests.tasks.context.chat import Chat, prose, records

SEEDS = range(4)
STEPS = 70


class Responses:
    name = "responses"

    @staticmethod
    def results(**contents):
        return formats.results("responses", **contents)


class Conversation:
    """A careless gateway, which sends all that real ones have been seen to send."""

    def __init__(self, rig, models, shape, seed):
        self.random, self.shape = random.Random(seed), shape
        self.chat = Chat(rig, format=shape.name, **self.settings())
        self.open, self.served_open, self.served, self.count = [], set(), None, 0
        self.excused, self.announced, self.in_model, self.faults = False, 0, False, []
        models.respond = self.summarise
        self.chat.say(user("Let us begin the audit"), system=prose(30))

    def settings(self):
        pick = self.random.choice
        return {
            "context_window": pick([1200, 2000, 4000]),
            "keep_last": pick([None, None, 0, 1, 5]),
            "trim": pick([None] * 6 + ["keep_last", "keep_first_and_last", "max_tokens"]),
            "summariser": pick(["llm", "llm", "digest"]),
            "trigger_tokens": pick([None, None, 600]),
        }

    def step(self):
        weights = {
            self.ask: 6, self.answer: 5, self.call: 7, self.result: 9, self.context: 12,
            self.oddity: 2, self.usage: 1, self.upheaval: 1, self.job: 0 if self.in_model else 4,
        }  # fmt: skip
        self.random.choices(list(weights), list(weights.values()))[0]()

    def text(self, *sizes):
        self.count += 1
        return f"note_{self.count} {prose(self.random.choice(sizes), self.count)}"

    def ask(self):
        text = self.random.choice(
            [self.text(5, 30, 250), "Yes, please", "这个订单到哪里了？\ud83d"]
        )
        marked = [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]
        self.chat.say(user(self.random.choice([text, marked]), meta={"author": "ann"}))

    def reply(self, *messages):
        chat = self.chat
        if self.shape is not OpenAI and chat.last and self.fresh and self.random.random() < 0.7:
            if self.shape is Anthropic:
                messages = [chat.thinking(*messages)]
            else:
                sealed = validator.signature(chat.last["system"], chat.last["messages"])
                messages = [formats.reasoning_item(f"rs_{self.count}", sealed), *messages]
        chat.say(*messages)

    @property
    def fresh(self):
        return self.served == (self.chat.transcript, self.chat.system)

    def answer(self):
        self.reply(assistant(self.text(5, 60, 200, 1500)))

    def call(self):
        ids = self.random.sample(["a", "b", "c", f"id_{self.count}"], self.random.randint(1, 3))
        self.open = [*(id for id in self.open if id not in ids), *ids]
        self.served_open -= set(ids)
        # Two replies of nothing but calls read as one, whose stand-in results come after both.
        self.excused |= self.chat.transcript[-1].get("type") == "function_call"
        arguments = {"text": self.text(2, 2, 2, 1500)}
        self.reply(*formats.calls(self.shape.name, *ids, arguments=arguments))

    def result(self):
        ids = self.random.sample(self.open[-4:], min(len(self.open), self.random.randint(1, 3)))
        outputs = ["", "ok", self.text(40, 300, 3000), records(25, self.count), prose(150)]
        messages = self.shape.results(**{id: self.random.choice(outputs) for id in ids})
        if ids:
            if self.shape is Anthropic and self.random.random() < 0.2:
                messages[0]["content"].insert(0, {"type": "text", "text": self.text(5)})
            self.excused |= bool(self.served_open.intersection(ids))
            self.open = [id for id in self.open if id not in ids]
            self.chat.say(*messages)

    def oddity(self):
        notice = {"role": "system", "content": self.text(3)}
        blank = [user(" "), assistant(None), assistant([{"type": "text", "text": ""}])]
        odd = self.random.choice([notice, *blank, *self.shape.results(zz=prose(80))])
        self.excused |= odd is notice and self.shape is Anthropic
        self.chat.say(odd)

    def usage(self):
        if self.chat.last:
            tokens = len(str(self.chat.last["messages"])) // 5 + self.random.choice([0, 200])
            self.chat.say(usage={"input_tokens": min(tokens, self.chat.last["tokens"] + 100)})

    def upheaval(self):
        chat, self.excused = self.chat, True
        kind = self.random.choice(["undo", "undo", "system", "settings", "compact"])
        if kind == "undo" and chat.ok("get")["turns"] > 3:
            chat.undo(self.random.randint(1, 3))
            # Calls whose results were undone are open again, and their ids may be reused.
            self.open = []
        elif kind == "system":
            chat.say(system=self.text(10, 60))
        elif kind == "settings":
            chat.configure(**self.settings())
        else:
            chat.wire.send(chat.session, "compact")

    def job(self):
        self.chat.rig.ahead += self.random.choice([0, 100])
        self.chat.rig.run_job(self.random.choice(["quick", "summaries", "summaries"]))

    def summarise(self, body):
        """Life goes on while the model writes."""
        self.in_model = True
        try:
            for _ in range(self.random.choice([0, 2, 6])):
                self.step()
        except Exception as fault:
            self.faults.append(fault)
        self.in_model = False
        return self.random.choice([self.text(10, 60)] * 5 + [Reply(""), Reply("Busy", status=500)])

    def context(self):
        chat, before = self.chat, self.chat.last
        context = chat.context()
        self.served = (chat.transcript, chat.system)
        self.served_open = set(self.open)
        compactions = len(chat.sources())
        if before and context["epoch"] != before["epoch"]:
            summary_came = validator.summaries(context) != validator.summaries(before)
            # The note for a blank ask gives way to a real one that follows it.
            self.excused |= before["messages"][-1:] == [user(BLANK_ASK)]
            assert self.excused or summary_came or compactions > self.announced
        self.excused, self.announced = False, compactions


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shape", [OpenAI, Anthropic, Responses], ids=lambda shape: shape.name)
def test_every_context_keeps_every_guarantee(manual, models, monkeypatch, shape, seed):
    if seed % 2:
        monkeypatch.setattr(session_context, "_LIGHT_SHRINK_BYTES", 3000)
        monkeypatch.setattr(turns, "_HEAVY_TEXT_BYTES", 3000)
    rig = manual(model=models if seed % 3 else None, job_lease_seconds=10**6)
    conversation = Conversation(rig, models, shape, seed)
    for _ in range(STEPS):
        conversation.step()
        for fault in conversation.faults:
            raise fault
    chat = conversation.chat
    conversation.context()
    assert chat.ok("get")["messages"] == chat.transcript
    assert "internal" not in [each["error"]["code"] for each in chat.updates("failed", "rejected")]
