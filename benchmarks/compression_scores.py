"""What is measured of a compressor. docs/compression-results.md defines each figure."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import takewhile

from benchmarks.compression_peers import Compressor, Messages, count, one_result, texts, tokens

Method = Callable[[int], Compressor]

NO_BUDGET = 1_000_000
SHORTEST_FOR_A_BUDGET = 2000
CACHE_READ, CACHE_WRITE = 0.1, 1.25

WORD = re.compile(r"\w[\w./:@-]*\w", re.ASCII)
IDENTIFIER = re.compile(r"\d{3,}$|(?=.{4}).*(?:[\d_/.@]|[a-z][A-Z])")
FAILING_TEST = re.compile(r"^(?:FAILED|ERROR) (\S+::\S+)|--- FAIL: (\S+)", re.MULTILINE)
LOGGED_ERROR = re.compile(
    r"^\W?\w.*?\d\d:\d\d.*?(?:\b(?:ERROR|FATAL)\b|\[error\])(.+)", re.MULTILINE
)


def by(role: str, messages: Messages) -> Messages:
    return [message for message in messages if message["role"] == role]


def reading(messages: Messages) -> str:
    return "\n".join(text for message in messages for text in texts(message)).replace("\\n", "\n")


def found(words: set[str], messages: Messages) -> set[str]:
    text = reading(messages)
    return {w for w in words if w in text and re.search(rf"(?<!\w){re.escape(w)}(?!\w)", text)}


def taken_from_tools(answer: dict, history: Messages) -> set[str]:
    used = {word for word in WORD.findall(reading([answer])) if IDENTIFIER.match(word)}
    spoken = [message for message in history if message["role"] != "tool"]
    return found(used, by("tool", history)) - found(used, spoken)


def is_sound(context: Messages, history: Messages) -> bool:
    waiting: list[str] = []
    for message in context:
        if message["role"] != "tool" and not waiting:
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
        elif message.get("tool_call_id") in waiting:
            waiting.remove(message["tool_call_id"])
        else:
            return False
    return not waiting and all(
        reading(by(role, history)[-1:]) in reading(by(role, context)) for role in ("system", "user")
    )


def cached(previous: Messages, context: Messages) -> int:
    pairs = zip(previous, context, strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def price(previous: Messages, context: Messages) -> float:
    shared = cached(previous, context)
    return CACHE_READ * tokens(context[:shared]) + CACHE_WRITE * tokens(context[shared:])


def play(conversation: Messages, method: Method, window: int) -> Counter:
    """Takes a context before each assistant message, as a gateway would."""
    sums, compress = Counter(), method(window)
    served: Messages = []
    whole: Messages = []
    for at, answer in enumerate(conversation):
        if at and answer["role"] == "assistant":
            history = conversation[:at]
            context, needed = compress(history), taken_from_tools(answer, history)
            sums.update(
                requests=1,
                needed=len(needed),
                kept=len(found(needed, context)),
                price=price(served, context),
                plain_price=price(whole, history),
                broken=not is_sound(context, history),
                over=tokens(context) > window,
                rewrites=cached(served, context) < len(served),
            )
            served, whole = context, history
    sums.update(output=tokens(by("tool", served)), plain_output=tokens(by("tool", whole)))
    return sums


def score_conversations(conversations: list[Messages], method: Method, *, budget: bool) -> dict:
    sums = Counter()
    for conversation in conversations:
        system = tokens(by("system", conversation))
        rest = tokens(conversation) - system
        if not budget or rest >= SHORTEST_FOR_A_BUDGET:
            sums.update(play(conversation, method, system + rest // 2 if budget else NO_BUDGET))
    if not sums["requests"]:
        return {}
    return {
        "saved": 1 - sums["output"] / sums["plain_output"],
        "kept": sums["kept"] / sums["needed"] if sums["needed"] else 1.0,
        "cost": sums["price"] / sums["plain_price"],
        **{name: sums[name] / sums["requests"] for name in ("broken", "over", "rewrites")},
    }


def score_log(log: str, method: Method) -> dict:
    def masked(text: str) -> str:
        return re.sub(r"\d+", "#", text)

    short = reading(by("tool", method(NO_BUDGET)(one_result(log))))
    tests = {pytest or go for pytest, go in FAILING_TEST.findall(log)}
    errors = {masked(message).strip()[-60:] for message in LOGGED_ERROR.findall(log)}
    without_digits = masked(short)
    kept = sum(name in short for name in tests) + sum(error in without_digits for error in errors)
    return {"saved": 1 - count(short) / count(log), "faults": f"{kept} of {len(tests | errors)}"}
