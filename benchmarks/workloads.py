"""Made-up conversations for the benchmarks of contexts. No two messages are alike."""

import base64
import json
import random
import re
import struct
import zlib

from tests.support.messages import assistant, user

_WORDS = re.findall(
    r"\w+",
    "the a of to and in that it for on with as was is this order parcel invoice customer depot"
    " refund delivery address schedule payment account warehouse driver route morning evening"
    " because after before again checked arrived changed delayed confirmed missing expected usual",
)
_EXCHANGE_TOKENS = 280


def ask(chance):
    return user(f"Could you look into order {chance.randrange(10**6)}? {_prose(chance, 20)}")


def answer(chance):
    return assistant(_prose(chance, 205))


def fill(client, session, tokens):
    """Gives a session a history of about this many tokens, and returns the exact number."""
    chance, made = random.Random(session), 0
    while made < tokens - _EXCHANGE_TOKENS:
        count = min(150, (tokens - made) // _EXCHANGE_TOKENS)
        client.turn(session, history(chance, count))
        made = client.context(session).tokens
    return made


def history(chance, exchanges):
    return [message for _ in range(exchanges) for message in (ask(chance), answer(chance))]


def tool_exchange(number, output):
    function = {"name": "run", "arguments": json.dumps({"command": f"kubectl logs api-{number}"})}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    result = {"role": "tool", "tool_call_id": call["id"], "content": output}
    return [assistant(None, tool_calls=[call]), result]


def log(chance, size):
    """A server's log of about this many bytes."""
    lines = []
    for second in range(size // 85):
        time = f"2026-03-01T{second // 3600 % 24:02}:{second // 60 % 60:02}:{second % 60:02}Z"
        path = f"/api/{chance.choice(['orders', 'users', 'carts'])}/{chance.randrange(10**6)}"
        outcome = "ERROR upstream timed out" if chance.random() < 0.001 else "INFO request served"
        lines.append(f"{time} {outcome} path={path} took={chance.randrange(900)}ms ok")
    return "\n".join(lines)


def screenshot(chance, size):
    """A user message with a 1280 by 800 PNG of about this many bytes, most of them noise."""
    header = b"IHDR" + struct.pack(">IIBBBBB", 1280, 800, 8, 2, 0, 0, 0)
    png = (
        b"\x89PNG\r\n\x1a\n"
        + struct.pack(">I", 13)
        + header
        + struct.pack(">I", zlib.crc32(header))
    )
    url = f"data:image/png;base64,{base64.b64encode(png + chance.randbytes(size)).decode()}"
    return user(
        [{"type": "text", "text": "And now?"}, {"type": "image_url", "image_url": {"url": url}}]
    )


def _prose(chance, words):
    sentences = (" ".join(chance.choices(_WORDS, k=10)) for _ in range(words // 10))
    return " ".join(f"{each.capitalize()}." for each in sentences)
