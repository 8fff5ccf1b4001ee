"""Holds what the service stored and published against the script. It uses only the wire."""

from collections import Counter, defaultdict


def check(wire, script, heard):
    """Every broken promise, as (promise, session). `heard` is what a subscriber was handed."""
    streamed, handed = defaultdict(list), defaultdict(list)
    for update in wire.stream():
        streamed[update["session"]].append(update)
    for session, seq in heard:
        handed[session].append(seq)
    broken, titles = [], Counter()
    for name, expected in script.expected.items():
        stored, updates = wire.ok(name, "export"), wire.updates(name)
        titles[stored["owner"], stored["title"]] += 1
        promises = {
            **_transcript(stored, expected),
            **_updates(stored, updates, streamed[name], handed[name]),
            **_effects(stored, updates, expected),
        }
        broken += [(promise, name) for promise, kept in promises.items() if not kept]
    return broken + [("titles are unique", title) for title, n in titles.items() if n > 1]


def _transcript(stored, expected):
    found = stored["messages"] + [each["message"] for each in stored["undone"]]
    have, want = (Counter(map(repr, each)) for each in (found, expected.messages + expected.undone))
    return {
        "nothing is lost": not want - have,
        "nothing applies twice": not have - want and stored["revision"] == expected.revision,
        "order is kept": have != want or stored["messages"] == expected.messages,
    }


def _updates(stored, updates, streamed, handed):
    every_seq = list(range(1, stored["seq"] + 1))
    return {
        "seq has no gaps": [each["seq"] for each in updates] == every_seq,
        "every update is published": all(each in streamed for each in updates),
        "only committed updates are published": all(each in updates for each in streamed),
        "a subscriber gets each update once, in order": handed == every_seq,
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
        "a model's title applies once": sources.count("llm") <= sources.count("derived"),
        "every job ends": not stored["pending"] and spinner == [True, False] * (len(spinner) // 2),
        "a title is upgraded or visibly fails": stored["title_source"] != "derived"
        or failed
        or not stored["turns"],
    }
