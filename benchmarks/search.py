"""What search finds, and whether it slows down with ten times the sessions.

    python -m benchmarks.search [CHATS.jsonl]

Each line of the file has a chat's `messages`, their times in `at`, and `questions`, each with the
indexes of its `evidence` messages. Without a file, only the speed is measured.
"""

import json
import random
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import mean, median

from benchmarks.rig import Rig, release, report
from offturn import Client
from offturn.keys import Keys
from offturn.store.search import VERSION
from tests.support.messages import assistant, user
from tests.support.service import Cluster, new_prefix
from tests.support.waiting import eventually

SESSIONS, SAMPLES = 200, 100
SESSIONS_PER_OWNER = 10
_VOCABULARY = [f"word{number}" for number in range(5000)]
_ZIPF = [1 / rank for rank in range(10, 10 + len(_VOCABULARY))]


def run(rig):
    """The two sizes take turns. Half the sessions are one owner's, and the rest come in tens."""
    for database in ("SQLite", "PostgreSQL"):
        with ExitStack() as stack:
            few, many = (
                _filled(stack, rig, database, sessions) for sessions in (SESSIONS, 10 * SESSIONS)
            )
            for measure, scope in (
                ("a session", {"session": "s1"}),
                (f"an owner of {SESSIONS_PER_OWNER} sessions", {"owner": "o0"}),
                ("an owner of half of all sessions", {"owner": "large"}),
                ("all sessions, for a word that one holds", {"all_owners": True}),
            ):
                queries = [_sentence(random.Random(n), 3) for n in range(SAMPLES)]
                if "all_owners" in scope:
                    queries = [f"name{number}" for number in range(SAMPLES)]
                samples = [
                    (_timed(many, each, scope), _timed(few, each, scope)) for each in queries
                ]
                large, small = map(median, zip(*samples, strict=True))
                figures = (f"at {10 * SESSIONS:,}", large), (f"at {SESSIONS}", small)
                report(f"{database}, {measure}", *figures, unit="ms", target="≤ 2")


def evidence(rig, path):
    lines = Path(path).read_text(encoding="utf-8-sig").split("\n")
    chats = [json.loads(line) for line in lines if line.strip()]
    rankings = []
    for database in ("SQLite", "PostgreSQL"):
        with ExitStack() as stack:
            _, client = _start(stack, rig, database)
            found, ranking = [], []
            for number, chat in enumerate(chats):
                for message, at in zip(chat["messages"], chat["at"], strict=True):
                    client.publish(number, message, at=at)
                for each in chat["questions"]:
                    refs = [hit.ref for hit in client.search(each["question"], session=number).hits]
                    found.append(mean(f"m{index + 1}" in refs for index in each["evidence"]))
                    ranking.append(refs)
        rankings.append(ranking)
        print(f"  {database}: {mean(found):.1%} of evidence in the first 10 hits (target ≥ 70%)")
    same = sum(first == second for first, second in zip(*rankings, strict=True))
    print(f"  the same hits in the same order for {same} of {len(rankings[0])} questions")


def _start(stack, rig, database):
    file = rig.folder / f"{new_prefix()}.db"
    url = f"sqlite:///{file}" if database == "SQLite" else rig.postgres.new_database()
    service = stack.enter_context(Cluster(rig.redis_server.url, url, rig.folder / "workers.log"))
    service.start()
    return service, stack.enter_context(Client(service.url, prefix=service.prefix, timeout=300))


def _filled(stack, rig, database, sessions):
    """Returns a client of a service whose sessions, of 11 messages each, are all indexed."""
    service, client = _start(stack, rig, database)
    events = [_session(number) for number in range(sessions)]
    release(service.wire, events)
    eventually(lambda: service.wire.counter("events_applied") == sessions, 120)
    for owner in {event["owner"] for event in events}:
        client.search("anything", owner=owner)
    # Until the background has passed them, every search of all sessions checks that none is behind.
    place = f"{Keys(service.prefix).indexed_until}:{VERSION}"
    service.wire.redis.set(place, time.time(), ex=3600)
    return client


def _session(number):
    chance = random.Random(f"session {number}")
    return {
        "id": "1",
        "type": "turn",
        "session": f"s{number}",
        "owner": "large" if number % 2 else f"o{number // (2 * SESSIONS_PER_OWNER)}",
        "messages": [
            user(f"name{number}"),
            *(role(_sentence(chance, 20)) for role in (assistant, user) * 5),
        ],
    }


def _sentence(chance, words):
    return " ".join(chance.choices(_VOCABULARY, _ZIPF, k=words))


def _timed(client, query, scope):
    started = time.perf_counter()
    client.search(query, **scope)
    return (time.perf_counter() - started) * 1000


if __name__ == "__main__":
    with Rig() as servers:
        if sys.argv[1:]:
            evidence(servers, sys.argv[1])
        run(servers)
