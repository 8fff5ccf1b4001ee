"""Holds what the service stored and published against the script. It uses only the wire."""

import json
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field


@dataclass
class Published:
    heard: list = field(default_factory=list)
    """The session and `seq` of each update that a subscriber to all sessions was handed."""
    gaps: int = 0
    """How often that subscriber was told that it may have missed some."""
    lost: list = field(default_factory=list)
    """The updates that were in the stream when Redis was emptied."""


def check(wire, script, published):
    """Returns every broken promise, as (promise, session)."""
    streamed, handed, excused = defaultdict(list), defaultdict(list), defaultdict(set)
    for update in published.lost + wire.stream():
        streamed[update["session"]].append(update)
    for session, seq in published.heard:
        handed[session].append(seq)
    for update in published.lost if published.gaps else ():
        excused[update["session"]].add(update["seq"])

    def check_session(name):
        expected, stored = script.expected[name], wire.ask(name, "export")
        if not stored["ok"]:
            return {"nothing is lost": False}, None
        updates = wire.updates(name)
        promises = {
            **_transcript(stored, expected),
            **_updates(stored, updates, streamed[name], handed[name], excused[name]),
            **_effects(stored, updates, expected),
            **_searches(wire, name, expected),
        }
        # A fork keeps a title that a person chose, and that one is never numbered.
        is_automatic = stored["title_source"] != "user"
        return promises, (stored["owner"], stored["title"]) if is_automatic else None

    broken, titles, names = [], Counter(), script.expected
    with ThreadPoolExecutor(32) as pool:
        for name, (promises, title) in zip(names, pool.map(check_session, names), strict=True):
            broken += [(promise, name) for promise, kept in promises.items() if not kept]
            titles[title] += title is not None
    return broken + [("titles are unique", title) for title, n in titles.items() if n > 1]


def _searches(wire, name, expected):
    def finds(reply, word):
        return reply["ok"] and any(word in hit["text"] for hit in reply["hits"])

    def finds_now(word):
        return finds(wire.ask(name, "search", query=word), word)

    during = [
        (wire.redis.lpop(f"{wire.prefix}:reply:{token}"), word, active)
        for token, word, active in expected.searches
    ]
    return {
        "every search is answered rightly": all(
            reply and finds(json.loads(reply), word) == active for reply, word, active in during
        ),
        "search finds what is active": all(map(finds_now, expected.words[-1:])),
        "search finds nothing undone": not any(map(finds_now, expected.undone_words[-1:])),
    }


def _transcript(stored, expected):
    found = stored["messages"] + [each["message"] for each in stored["undone"]]
    have, want = (Counter(map(repr, each)) for each in (found, expected.messages + expected.undone))
    return {
        "nothing is lost": not want - have,
        "nothing applies twice": not have - want and stored["revision"] == expected.revision,
        "order is kept": have != want or stored["messages"] == expected.messages,
    }


def _updates(stored, updates, streamed, handed, excused):
    every_seq = list(range(1, stored["seq"] + 1))
    return {
        "seq has no gaps": [each["seq"] for each in updates] == every_seq,
        "every update is published": all(each in streamed for each in updates),
        "only committed updates are published": all(each in updates for each in streamed),
        "a subscriber gets each update once, in order": handed == sorted(set(handed)),
        "a subscriber misses nothing unawares": set(every_seq) - excused <= set(handed),
    }


def _effects(stored, updates, expected):
    of_type = defaultdict(list)
    for update in updates:
        of_type[update["type"]].append(update)
    sources = [each["source"] for each in of_type["title"]]
    after_rename = sources[sources.index("user") :] if "user" in sources else []
    spinner = [each["pending"] for each in of_type["title.pending"]]
    failed = any(not each["will_retry"] for each in of_type["failed"] if each["job"] == "title")
    # The sender resends an event whose publishing was cut off, and a refusal is not remembered.
    rejected = list(dict.fromkeys(each["cause"] for each in of_type["rejected"]))
    return {
        "each rewind is announced once": len(of_type["rewound"]) == expected.rewinds,
        "bad events are refused by themselves": rejected == expected.rejected,
        "no rename is overwritten": set(after_rename) <= {"user"}
        and expected.rename in (None, stored["title"]),
        "a model's title applies once": sources.count("llm")
        <= sources.count("derived") + expected.is_fork,
        "every job ends": not stored["pending"] and spinner == [True, False] * (len(spinner) // 2),
        "a title is upgraded or visibly fails": stored["title_source"] != "derived"
        or failed
        or expected.is_fork
        or not stored["turns"],
    }
