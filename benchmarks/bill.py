"""What recorded agent sessions cost when nothing but their base URL is changed.

    python -m benchmarks.bill SESSIONS.jsonl [--peers PYTHON]

Each row of the file is {"messages": [...]}, a session in OpenAI's chat shape. The same agent plays
it directly, through our proxy, and with `--peers` through Headroom's. No model answers: a scripted
provider gives each recorded step. If the step uses a name or a line that its context has lost, the
provider first calls the proxy's tool with the reference in the note that stands there.

Every request that reaches the provider is billed, at four characters a token. A token costs the
read price in the prefix that it shares with the request before, and 1.25 elsewhere.
"""

import argparse
import json
import re
import threading
import uuid
from collections import Counter
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise
from pathlib import Path

import httpx2

from benchmarks.compression_agents import FETCH_OUTPUT_PRICE, holds, needs, readable
from benchmarks.compression_scores import CACHE_WRITE, cached, is_sound
from benchmarks.proxy import headroom_proxy, offturn_proxy
from benchmarks.rig import Rig

# Each proxy is told the model, so that it can decide by that model's read price.
READ_PRICES = {"claude-sonnet-4-5": 0.1, "claude-sonnet-5-5": 0.05}
FETCH_TOOLS = {
    "fetch_original": ("ref", re.compile(r"ref=(m\d+(?:\.\d+)?)")),
    "headroom_retrieve": ("hash", re.compile(r"(?:hash=|ccr:)([0-9a-f]{12,})")),
}


def billed_part(message):
    """Returns a message without cache marks and other fields that cost nothing."""
    content = message.get("content") or ""
    text = content if isinstance(content, str) else "".join(x.get("text", "") for x in content)
    calls = [{"id": x["id"], "function": x["function"]} for x in message.get("tool_calls") or ()]
    ids = {"tool_calls": calls, "tool_call_id": message.get("tool_call_id")}
    return {"role": message["role"], "content": text, **ids}


def tokens(messages):
    calls = [call["function"] for each in messages for call in each["tool_calls"]]
    texts = [each["content"] for each in messages] + [x["name"] + x["arguments"] for x in calls]
    return 4 * len(messages) + sum(map(len, texts)) // 4


def call_ids(message):
    return {message["tool_call_id"], *(call["id"] for call in message["tool_calls"])} - {None}


class Model:
    """Answers one session's requests, and sums what they cost."""

    def __init__(self, read_price):
        self.read_price, self.sums, self.previous = read_price, Counter(), []

    def expect(self, history, step):
        self.history, self.step, self.has_fetched = list(map(billed_part, history)), step, False

    def answer(self, body):
        context, tools = list(map(billed_part, body["messages"])), body.get("tools") or []
        prompt = [billed_part({"role": "system", "content": json.dumps(tools)}), *context]
        shared = cached(self.previous, prompt)
        read, written = tokens(prompt[:shared]), tokens(prompt[shared:])
        self.sums.update(bill=self.read_price * read + CACHE_WRITE * written)
        self.sums.update(broken=not is_sound(context, []))
        self.previous = prompt
        fetches = [] if self.has_fetched else self._fetches(context, tools)
        message = (
            {"role": "assistant", "content": "", "tool_calls": fetches} if fetches else self.step
        )
        finish = "tool_calls" if message.get("tool_calls") else "stop"
        choice = {"index": 0, "message": message, "finish_reason": finish}
        usage = {"prompt_tokens": read + written, "completion_tokens": 50}
        return {"id": "c", "model": body["model"], "choices": [choice], "usage": usage}

    def _fetches(self, context, tools):
        seen, stored = list(map(readable, context)), list(map(readable, self.history))
        missing = [need for need in needs(self.step) if not any(holds(x, need) for x in seen)]
        holders = ([n for n, text in enumerate(stored) if holds(text, need)] for need in missing)
        declared = FETCH_TOOLS.keys() & {tool["function"]["name"] for tool in tools}
        wanted = [self._calls_for(context, at, declared) for at in {x[-1] for x in holders if x}]
        functions = sorted(set().union(*wanted))
        self.has_fetched = bool(functions)
        self.sums.update(lost=not all(wanted), fetches=self.has_fetched)
        self.sums.update(bill=FETCH_OUTPUT_PRICE * self.has_fetched)
        return [
            {
                "id": f"call_{uuid.uuid4().hex[:20]}",
                "type": "function",
                "function": {"name": name, "arguments": arguments},
            }
            for name, arguments in functions
        ]

    def _calls_for(self, context, at, declared):
        """Returns the calls that would fetch the message of the history with this index."""
        source = self.history[at]
        if ids := call_ids(source):
            related = [each for each in context if call_ids(each) & ids]
            places = [each for each in related if each["role"] == source["role"]], related
        else:  # Output that came as a user message follows the reply that asked for it.
            pairs = pairwise(context)
            places = ([now for before, now in pairs if before == self.history[at - 1]],)
        for messages in places:
            text = "\n".join(map(readable, messages))
            found = {
                (name, json.dumps({FETCH_TOOLS[name][0]: reference}))
                for name in declared
                for reference in FETCH_TOOLS[name][1].findall(text)
            }
            if found:
                return found
        return set()


class Provider(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.model = f"http://127.0.0.1:{self.server_port}", None
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        data = json.dumps(self.server.model.answer(body)).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def play(http, url, provider, model_name, recorded):
    """Plays the agent, which declares its own tools and sends its whole history."""
    model = provider.model = Model(READ_PRICES[model_name])
    names = {call["function"]["name"] for m in recorded for call in m.get("tool_calls") or ()}
    functions = [{"name": name, "parameters": {"type": "object"}} for name in sorted(names)]
    tools = {"tools": [{"type": "function", "function": each} for each in functions]}
    headers = {"authorization": f"Bearer dummy-{uuid.uuid4().hex}"}
    for at, step in enumerate(recorded):
        if at and step["role"] == "assistant":
            model.expect(recorded[:at], step)
            body = {"model": model_name, "messages": recorded[:at], **(tools if names else {})}
            response = http.post(f"{url}/v1/chat/completions", json=body, headers=headers)
            answer = response.raise_for_status().json()["choices"][0]["message"]
            model.sums.update(steps=1, exposed=billed_part(answer) != billed_part(step))
    return model.sums


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.bill", description=__doc__)
    parser.add_argument("sessions", type=Path)
    parser.add_argument("--peers", metavar="PYTHON")
    options = parser.parse_args()
    with options.sessions.open(encoding="utf-8-sig") as lines:
        sessions = [json.loads(line)["messages"] for line in lines if line.strip()]
    with ExitStack() as stack:
        rig, provider = stack.enter_context(Rig()), stack.enter_context(Provider())
        cluster = stack.enter_context(rig.cluster(1))
        http = stack.enter_context(httpx2.Client(trust_env=False, timeout=300))
        proxies = {"offturn": offturn_proxy(cluster, provider, rig.folder)}
        if options.peers:
            proxies["Headroom"] = headroom_proxy(options.peers, provider, rig.folder)
        urls = {name: stack.enter_context(each)[0] for name, each in proxies.items()}
        for model, read_price in READ_PRICES.items():
            print(f"  {model}, whose read price is {read_price}:")
            direct = sum(play(http, provider.url, provider, model, x)["bill"] for x in sessions)
            for name, url in urls.items():
                sums = sum((play(http, url, provider, model, x) for x in sessions), Counter())
                fetches, lost = (sums[each] / sums["steps"] for each in ("fetches", "lost"))
                print(
                    f"    {name}: bill {sums['bill'] / direct:.2f}; of {sums['steps']} steps,"
                    f" {fetches:.1%} fetch and {lost:.1%} lack something that they cannot fetch;"
                    f" {sums['exposed']} answers changed, {sums['broken']} requests broken",
                    flush=True,
                )


if __name__ == "__main__":
    main()
