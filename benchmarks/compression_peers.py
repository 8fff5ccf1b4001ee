"""The tokeniser and the other libraries, all kept offline."""

import copy
import os
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

Messages = list[dict]
Compressor = Callable[[Messages], Messages]
"""Is given one conversation's growing history, and returns the context for the next request."""


def stay_offline() -> None:
    """Must run before any of the peers is imported."""
    litellm = find_spec("litellm")
    if litellm is None:
        raise SystemExit("First: pip install -r benchmarks/requirements-peers.txt")
    os.environ |= {
        "TIKTOKEN_CACHE_DIR": str(Path(litellm.origin).parent / "litellm_core_utils/tokenizers"),
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LANGSMITH_TRACING": "false",
        "DO_NOT_TRACK": "1",
        "HEADROOM_OFFLINE": "1",
        **{f"HEADROOM_{name}": "off" for name in ("BEACON", "TELEMETRY", "UPDATE_CHECK")},
    }


@cache
def count(text: str) -> int:
    import tiktoken

    return len(tiktoken.get_encoding("o200k_base").encode_ordinary(text))


def texts(message: dict) -> list[str]:
    """The message's text, then the arguments of each of its calls."""
    content = message.get("content") or ""
    if not isinstance(content, str):
        content = "\n".join(block.get("text", "") for block in content)
    return [content, *(call["function"]["arguments"] for call in message.get("tool_calls") or ())]


def tokens(messages: Messages) -> int:
    names = [call["function"]["name"] for m in messages for call in m.get("tool_calls") or ()]
    return 4 * len(messages) + sum(map(count, names + [t for m in messages for t in texts(m)]))


def one_result(output: str) -> Messages:
    call = {"id": "c1", "type": "function", "function": {"name": "run", "arguments": "{}"}}
    return [
        {"role": "user", "content": "What went wrong in this run?"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": output},
    ]


def headroom(window: int) -> Compressor:
    from headroom import compress

    options = {"model_limit": window, "savings_profile": "agent-90"}
    return lambda history: compress(copy.deepcopy(history), **options).messages


def _for_langchain(history: Messages) -> list:
    from langchain_core.messages import convert_to_messages

    return convert_to_messages([message | {"id": str(at)} for at, message in enumerate(history)])


def langchain_trim(window: int) -> Compressor:
    from langchain_core.messages import trim_messages

    def compress(history: Messages) -> Messages:
        kept = trim_messages(
            _for_langchain(history),
            max_tokens=window,
            token_counter=lambda some: tokens([history[int(each.id)] for each in some]),
            strategy="last",
            include_system=True,
            start_on=("human", "ai"),
        )
        return [history[int(each.id)] for each in kept]

    return compress


def langchain_clear(window: int) -> Compressor:
    from langchain.agents.middleware.context_editing import ClearToolUsesEdit

    def compress(history: Messages) -> Messages:
        cleared, size = _for_langchain(history), tokens(history)
        ClearToolUsesEdit(trigger=window, keep=3).apply(cleared, count_tokens=lambda _: size)
        return [
            message | {"content": after.content} if message["role"] == "tool" else message
            for message, after in zip(history, cleared, strict=True)
        ]

    return compress
