"""Prices long agent sessions with and without offturn, charging for what must be fetched again.

Each row of the file is {"messages": [...], "at": [...]}: a session in OpenAI's chat shape, and the
time of each message. No model answers. The recorded reply is taken to need every code-like name
in it and every line that it edits, and fetches the newest message that holds a missing one.
The sessions have `retrieval`, as the proxy gives them by default.
"""

import argparse
import json
import re
import uuid
from collections import Counter
from functools import cache
from pathlib import Path

from benchmarks import compression_peers as peers
from benchmarks.compression import service
from benchmarks.compression_peers import Messages
from benchmarks.compression_scores import WORD, by, is_sound, price
from offturn import Client

CACHE_SECONDS = 300
FETCH_OUTPUT_PRICE = 500
"""What the model's own words in a fetch cost, in input tokens."""

_is_code = re.compile(r"(?=.{6}).*(?:[_/]|\w\.\w\w|[a-z][A-Z])").match


@cache
def fields(arguments: str) -> dict[str, str]:
    values = json.loads(arguments).items()
    return {name: v if isinstance(v, str) else json.dumps(v) for name, v in values}


def readable(message: dict) -> str:
    text, *calls = peers.texts(message)
    return "\n".join([text, *(value for call in calls for value in fields(call).values())])


def needs(reply: dict) -> set[str]:
    named = (pair for call in peers.texts(reply)[1:] for pair in fields(call).items())
    edited = "\n".join(value for name, value in named if name.startswith("old"))
    lines = {line for line in map(str.strip, edited.splitlines()) if len(line) >= 20}
    return lines | set(filter(_is_code, WORD.findall(readable(reply))))


def holds(text: str, need: str) -> bool:
    """A listing may show a path's folder and its name on different lines."""
    return all(part in text for part in ([need] if " " in need else need.rsplit("/", 1)))


class Run:
    """One session as it is replayed. With no client, every request carries the whole history."""

    def __init__(self, client: Client | None) -> None:
        self.client, self.session = client, uuid.uuid4().hex
        self.history: Messages = []
        self.context: Messages = []
        self.sums, self.now, self.requested_at = Counter(), 0, 0
        if client:
            client.configure(
                self.session, {"retrieval": True, "titling": False, "cache_seconds": CACHE_SECONDS}
            )

    def add(self, *messages: dict) -> None:
        self.history += messages
        if self.client:
            self.client.publish(self.session, messages, at=self.now)

    def request(self) -> None:
        warm = self.context if self.now - self.requested_at <= CACHE_SECONDS else []
        self.context, self.requested_at = list(self.history), self.now
        if self.client:
            self.context = self.client.context(self.session, at=self.now).messages
        broken = not is_sound(self.context, self.history)
        self.sums.update(bill=price(warm, self.context), broken=broken)

    def fetch_for(self, reply: dict) -> None:
        seen = [readable(message) for message in self.context]
        missing = [need for need in needs(reply) if not any(holds(text, need) for text in seen)]
        stored = [readable(message) for message in self.history] if missing else []
        holders = ([n for n, text in enumerate(stored, 1) if holds(text, x)] for x in missing)
        if not (positions := sorted({found[-1] for found in holders if found})):
            return
        calls, results = [], []
        for position in positions:
            id = f"fetch_{len(stored)}_{position}"
            function = {"name": "fetch_original", "arguments": f'{{"ref": "m{position}"}}'}
            calls.append({"id": id, "type": "function", "function": function})
            results.append({"role": "tool", "tool_call_id": id, "content": stored[position - 1]})
        self.add({"role": "assistant", "content": "", "tool_calls": calls}, *results)
        self.request()
        self.sums.update(bill=FETCH_OUTPUT_PRICE, fetches=1)

    def play(self, row: dict) -> Counter:
        asks: Messages = []
        for message, at in zip(row["messages"], row["at"], strict=True):
            if message["role"] == "assistant" and self.history:
                self.request()
                if self.client:
                    self.fetch_for(message)
                self.sums.update(steps=1)
                asks = by("user", self.history)
            self.now = at
            self.add(message)
        last = "\n".join(map(readable, self.context))
        self.sums.update(asks=len(asks), whole=sum(readable(ask) in last for ask in asks))
        return self.sums


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.compression_agents", description=__doc__)
    parser.add_argument("sessions", type=Path)
    with parser.parse_args().sessions.open(encoding="utf-8-sig") as lines:
        rows = [json.loads(line) for line in lines if line.strip()]
    peers.stay_offline()
    with service() as client:
        runs = [Run(client).play(row) + Counter(plain=Run(None).play(row)["bill"]) for row in rows]
    for name, sums in [*enumerate(runs, 1), ("all", sum(runs, Counter()))]:
        print(
            f"{name}: {sums['steps']} steps, bill {sums['bill'] / sums['plain']:.3f},"
            f" {sums['fetches'] / sums['steps']:.1%} of steps fetch, {sums['broken']} broken,"
            f" {sums['whole']} of {sums['asks']} user messages whole"
        )


if __name__ == "__main__":
    main()
