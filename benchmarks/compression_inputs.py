"""Made-up tool output of each kind, of any size, for timing."""

import json
import random
from collections.abc import Callable

Line = Callable[[int, random.Random], str]
WORDS = ["order", "cart", "price", "user", "stock", "refund", "invoice", "parcel", "coupon"]


def record(n: int, chance: random.Random) -> str:
    price = {"amount": chance.randrange(10_000) / 100, "currency": "EUR"}
    return json.dumps(
        {"id": f"item_{n}", "name": " ".join(chance.sample(WORDS, 2)), "price": price}
    )


def test_result(n: int, chance: random.Random) -> str:
    outcome = "FAILED" if chance.random() < 0.02 else "PASSED"
    return f"tests/test_{WORDS[n // 500 % 9]}.py::test_case[{n}] {outcome} [ {n % 100}%]"


def log_entry(n: int, chance: random.Random) -> str:
    level = "ERROR" if chance.random() < 0.02 else "INFO"
    return (
        f"2026-03-01 {n // 3600 % 24:02}:{n // 60 % 60:02}:{n % 60:02},{n % 1000:03} {level} "
        f"[pool-{n % 8}] shop.Store: {chance.choice(WORDS)} {chance.randrange(10**6)} "
        f"saved for 10.0.{n % 250}.{n % 7} in {chance.randrange(900)} ms"
    )


def statement(n: int, chance: random.Random) -> str:
    return f"    {chance.choice(WORDS)}_{n} = load({chance.choice(WORDS)!r}, limit={n % 50})"


def changed_file(n: int, chance: random.Random) -> str:
    path = f"src/shop/module_{n}.py"
    return (
        f"diff --git a/{path} b/{path}\nindex 1a2b3c4..5d6e7f8 100644\n--- a/{path}\n+++ b/{path}\n"
        f"@@ -1,2 +1,2 @@\n {statement(n, chance)}\n"
        f"-{statement(n, chance)}\n+{statement(n, chance)}"
    )


def repeat(line: Line, size: int, joint: str = "\n") -> str:
    chance, lines, length = random.Random(0), [], 0
    while length < size:
        lines.append(line(len(lines) + 1, chance))
        length += len(lines[-1]) + len(joint)
    return joint.join(lines)


KINDS: dict[str, Callable[[int], str]] = {
    "JSON": lambda size: f"[{repeat(record, size, ', ')}]",
    "pytest": lambda size: "=== test session starts ===\n" + repeat(test_result, size),
    "server log": lambda size: repeat(log_entry, size),
    "search": lambda size: repeat(lambda n, c: f"src/m{n // 9}.py:{n}:{statement(n, c)}", size),
    "listing": lambda size: repeat(lambda n, c: f"src/p{n // 20}/{c.choice(WORDS)}{n}.py", size),
    "diff": lambda size: repeat(changed_file, size),
    "source": lambda size: repeat(lambda n, c: f"{n:6}\t{statement(n, c)}", size),
    "one line": lambda size: repeat(statement, size, ";"),
}
