"""Records a release, so that later ones can be tested against it.

Run it with the release's own code and dependencies, from a checkout of that release:

    PYTHONPATH=. python path/to/record.py path/to/tests/release/COMMIT

It writes one database for SQLite and one for PostgreSQL, what the release answered about them,
and its manual's samples.
"""

import gzip
import json
import re
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from tests.support.messages import assistant, user
from tests.support.provider import Provider
from tests.support.proxied import Chat, Proxied
from tests.support.servers import PostgresServer, RedisServer, program
from tests.support.service import Manual

ORDERS = json.dumps([{"order": f"ORD{n:04}", "state": "shipped"} for n in range(60)], indent=2)
WALK = "A long walk along the coast, then dinner by the harbour. " * 6


def days(first, last):
    asks = (f"What is planned for day {day} of the trip?" for day in range(first, last))
    return [message for ask in asks for message in (user(ask), assistant(WALK))]


def lookup(id):
    function = {"name": "orders", "arguments": '{"customer": "C77120"}'}
    call = assistant(None, tool_calls=[{"id": id, "type": "function", "function": function}])
    return [call, {"role": "tool", "tool_call_id": id, "content": ORDERS}]


def settled_sessions(send, rig):
    route = {"platform": "discord", "thread_id": "42"}
    send("shrunk", "turn", system="Be brief.", owner="ann", route=route, messages=[user("Orders?")])
    send("shrunk", "turn", messages=[user("List my shipped orders"), *lookup("a"), *lookup("b")])
    rig.wire.ok("shrunk", "context")
    send("shrunk", "turn", messages=[assistant("Sixty.")], usage={"prompt_tokens": 900})

    send("digested", "configure", settings={"context_window": 1500, "summariser": "digest"})
    send("digested", "turn", messages=[user("Never cancel order ORD0007."), *lookup("a")])
    for day in range(0, 24, 4):
        send("digested", "turn", messages=days(day, day + 4))

    send("summarised", "turn", owner="ann", parent="shrunk", messages=days(0, 20))
    token = rig.wire.begin("summarised", "compact")
    rig.run_jobs()
    assert rig.wire.reply(token)["source"] == "llm"

    send("undone", "turn", messages=days(0, 2))
    send("undone", "turn", messages=[user("Forget that", meta={"id": "77"}), assistant("Done.")])
    send("undone", "rewind", message_id="77")
    send("undone", "rename", title="Coast trip ☀")

    send("thinking", "turn", system="Think first.", messages=[user("Where is parcel PX991?")])
    served = rig.wire.ok("thinking", "context", format="anthropic")["context_id"]
    thought = {"type": "thinking", "thinking": "Track it.", "signature": "c2lnbmVk"}
    call = {"type": "tool_use", "id": "t1", "name": "track", "input": {"parcel": "PX991"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": "In Oslo."}
    send("thinking", "turn", messages=[assistant([thought, call])], context_id=served)
    send("thinking", "turn", messages=[user([result])])

    # After a pause that outlasts the cache, its old results are set aside behind notes.
    send("fetching", "configure", settings={"retrieval": True})
    send("fetching", "turn", messages=[user("Read the logs")], at=time.time() - 4000)
    for step in range(14):
        call, result = lookup(f"c{step}")
        log = "".join(f"Line {n} of log {step} says {n * 7919 % 1009}.\n" for n in range(300))
        at = time.time() - 4000
        send("fetching", "turn", messages=[call, {**result, "content": log}], at=at)
        rig.run_jobs()
        rig.wire.ok("fetching", "context", at=at)
    send("fetching", "turn", messages=[assistant("All read."), user("Sum them up")])
    assert "fetch_original" in json.dumps(rig.wire.ok("fetching", "context"))

    send("deleted", "turn", messages=[user("A secret")])
    rig.wire.ok("deleted", "delete")
    rig.run_jobs()
    return ["shrunk", "digested", "summarised", "undone", "thinking", "fetching"]


def proxied_chats(rig):
    """Holds chats through the proxy, and returns what each client would go on with."""
    stop = threading.Event()

    def take_in():
        while not stop.wait(0.005):
            rig.take_in()

    worker = threading.Thread(target=take_in)
    worker.start()
    try:
        with Proxied(rig.settings.redis_url.get_secret_value(), rig.settings.prefix) as proxy:
            named = Chat(proxy, headers={"X-Offturn-Session": "named"})
            unnamed = Chat(proxy, "openai")
            for chat in (named, unnamed):
                chat.say(f"Where is parcel PX991 now? I write in {chat.format}.")
                chat.ramble(3)
            edited = Chat(proxy, "openai")
            edited.history = unnamed.history[:4]
            edited.say("On second thoughts, tell me about ferries.")
            proxy.client.get(edited.session)
    finally:
        stop.set()
        worker.join()
    rig.run_jobs()
    fields = ("session", "format", "history", "headers")
    return [{name: getattr(chat, name) for name in fields} for chat in (named, unnamed, edited)]


def fill(rig):
    wire, events = rig.wire, []

    def send(session, type, **fields):
        fields["id"] = f"event-{len(events)}"
        reply = wire.ok(session, type, **fields)
        events.append({"event": {"session": session, "type": type, **fields}, "reply": reply})

    sessions = {each: {"context": wire.ok(each, "context")} for each in settled_sessions(send, rig)}
    for session, answers in sessions.items():
        answers |= {type: wire.ok(session, type) for type in ("export", "updates")}
    proxied, searches = proxied_chats(rig), {}
    for session in ("thinking", "named"):
        searches[session] = wire.ok(session, "search", query="PX991")["hits"]
    costs = wire.ok(None, "costs")
    # These leave a title, a summary, a suggestion and a context waiting for their jobs.
    send("pending", "turn", messages=days(0, 20))
    wire.send("pending", "compact", reply_to="compact")
    wire.send("pending", "suggest_title", reply_to="suggest_title")
    call, result = lookup("a")
    log = {**result, "content": "The same line of a long log.\n" * 10_000}
    wire.send("heavy", "turn", messages=[user("Read the log"), call, log])
    wire.send("heavy", "context", reply_to="context")
    wire.put(0, b"not JSON")
    rig.take_in()
    return {
        "events": events,
        "sessions": sessions,
        "proxied": proxied,
        "searches": searches,
        "costs": costs,
    }


def record(folder):
    def save(name, content):
        content = content.encode() if isinstance(content, str) else content
        (folder / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))

    with RedisServer() as redis, PostgresServer() as postgres, Provider() as model:
        file, url = Path(tempfile.mkdtemp(), "offturn.db"), postgres.new_database()
        for name, database in (("sqlite", f"sqlite:///{file}"), ("postgresql", url)):
            with Manual(redis.url, database, model=model) as rig:
                save(f"{name}.json", json.dumps(fill(rig)))
        sqlite3.connect(file).execute("VACUUM INTO ?", [f"{file}.copy"])
        save("sqlite.db", Path(f"{file}.copy").read_bytes())
        options = ["--inserts", "--no-owner", "--no-comments"]
        dump = subprocess.check_output([program("pg_dump"), *options, url], text=True)
        save("postgresql.sql", re.sub(r"(?m)^\\.*$", "", dump))  # Drops psql's own commands.
    pages = sorted([Path("README.md"), *Path("docs").rglob("*.md")])
    samples = {
        page.name: "\n".join(blocks)
        for page in pages
        if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
    }
    samples |= {path.name: path.read_text("utf-8") for path in Path("examples").glob("*.py")}
    save("samples.json", json.dumps(samples))


if __name__ == "__main__":
    record(Path(sys.argv[1]))
