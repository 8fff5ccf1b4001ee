"""Works out who sent a request, which conversation it belongs to, and whether it is a side request.

This is the one place that knows the headers and the prompts of particular clients.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, dropwhile, takewhile

from offturn.interceptor.history import (
    DISTINCTIVE,
    WORTH_COPYING,
    RequestHistory,
    Run,
    key_of_ending,
)
from offturn.jsonio import Json, loads
from offturn.messages import Message, parse
from offturn.messages.formats.common import mapping, string
from offturn.messages.formats.http.requests import ModelRequest
from offturn.messages.hashing import hash_of, loose_text

SESSION_HEADER, OWNER_HEADER = "X-Offturn-Session", "X-Offturn-Owner"

_CREDENTIALS = ("x-api-key", "authorization", "api-key", "x-goog-api-key")
_CREDENTIALS_OWNER = re.compile(r"key-[0-9a-f]{16}(:|$)")
# These are the headers of Claude Code, Codex, opencode and Open WebUI, in that order.
_NAMES = ("x-claude-code-session-id", "thread-id", "x-opencode-session-id", "x-openwebui-chat-id")
_PARENTS = ("x-codex-parent-thread-id", "x-opencode-parent-session-id")
_CLAUDE_CODE_AGENT = "x-claude-code-agent-id"
_SESSION_SUFFIX = re.compile(r"_account_[0-9a-f-]*_session_[0-9a-f-]+$")
_TIME_OF_DAY = re.compile(r"\d?\d:\d\d(:\d\d(\.\d+)?)?")
_DATE_OR_TIME = re.compile(
    r"\d+(st|nd|rd|th)?|[AP]M\b|(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*"
    r"|(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
)
_LONGEST_NAME = 200

_COMPACTING_AGENTS = re.compile(r"claude-cli/|codex[_-]|opencode/")
_PROMPT_OF_PI = "operating inside pi"
_CHARACTERS_READ = 2000
_ASKS_FOR_SUMMARY = re.compile(
    r"Your task is to create a detailed summary of (the|this) (conversation|RECENT portion)"
    r"|CONTEXT CHECKPOINT COMPACTION|Provide a detailed prompt for continuing|anchored summary"
    r"|You are a context summarization assistant|\A\[SUGGESTION MODE"
)
_ASKS_FOR_LABEL = (
    r"\b(generate|create|write|provide|suggest|give|list)\b[^.\n]{0,80}"
    r"\b(title|tags|follow-up questions)\b"
)
_MAY_ASK_ABOUT_CHAT = re.compile(_ASKS_FOR_LABEL, re.IGNORECASE)
_ASKS_ABOUT_CHAT = re.compile(
    r"\A### Task:(?s:.*)(chat[ _]history|autocompletion system)"  # Open WebUI's tasks
    rf"|{_ASKS_FOR_LABEL}[^.\n]{{0,80}}\b(chat|conversation|thread|session)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class Caller:
    """Who a request is from, as far as the request itself tells."""

    tenant: str | None
    owner: str
    owner_is_inferred: bool
    end_user: str
    """The person that the request names, or "" if it names none."""
    name: str
    """The conversation's name, or without one a hash of the caller and its first ask."""
    is_named: bool
    parent: str | None
    """The name of the conversation whose subagent this is."""
    compacts_by_itself: bool
    """Whether the client summarises its history once the usage nears the model's window."""
    secret: str
    """A hash of the credential and the end user."""
    salt: str
    """A hash of `secret` and the name, with which the history's keys begin."""
    memory_keys: list[str]
    """The hash under which this process remembers the conversation, and those that it had while it
    was shorter. Others may share them."""


def identify(headers: Mapping[str, str], request: ModelRequest, tenant: str | None) -> Caller:
    """`request` comes from `read_opening`, and `tenant` is the one that the caller has proved."""
    sent = (headers[name].strip() for name in _CREDENTIALS if name in headers)
    secret = hash_of(*(re.sub("(?i)^bearer +", "", each) for each in sent))
    owner = f"key-{hash_of(secret, 'owner')[:16]}"
    # An app may send back the owner that a response named.
    given = _CREDENTIALS_OWNER.sub("", _first(headers, OWNER_HEADER), count=1)
    end_user = _usable(given or _end_user(request.body) or _first(headers, "x-openwebui-user-id"))
    if end_user:
        owner, secret = end_user if tenant else f"{owner}:{end_user}", hash_of(secret, end_user)

    name, parent = _names(headers)
    is_named, opening = bool(name), []
    if not is_named:
        opening = [parse(each) for each in request.history]
        asks = [each for each in opening if not each.is_system]
        asks = [*takewhile(_is_callers, dropwhile(lambda each: not _is_callers(each), asks))]
        name = f"chat-{hash_of(secret, loose_text(asks))[:16]}"
    salt, words = hash_of(secret, name), [loose_text([each]) for each in opening]
    return Caller(
        tenant=tenant,
        owner=owner,
        owner_is_inferred=not given,
        end_user=end_user,
        name=name,
        is_named=is_named,
        parent=parent,
        compacts_by_itself=_compacts_by_itself(headers, request),
        secret=secret,
        salt=salt,
        memory_keys=[*accumulate(words, hash_of, initial=hash_of(tenant or "", salt))][::-1],
    )


def _is_callers(message: Message) -> bool:
    return message.role != "assistant"


def is_side_request(
    headers: Mapping[str, str], request: ModelRequest, history: RequestHistory
) -> bool:
    """Says whether the client asks about its conversation, and will keep neither ask nor answer."""
    codex_kind = _json_object(headers.get("x-codex-turn-metadata", "")).get("request_kind", "turn")
    claude_class = headers.get("x-claude-code-request-class")
    if request.only_reads or codex_kind != "turn" or claude_class in ("auxiliary", "compaction"):
        return True
    ask = _last_ask(history)
    if _ASKS_FOR_SUMMARY.search(ask):
        return True
    if request.may_pick_tools:
        return False
    is_probe = request.max_tokens == 1 and len(history.runs) == 1
    is_summary = _ASKS_FOR_SUMMARY.search(request.system[:_CHARACTERS_READ])
    return bool(is_probe or is_summary or _ASKS_ABOUT_CHAT.search(ask))


def claim_event(
    caller: Caller, request: ModelRequest, history: RequestHistory, *, side: bool
) -> Json:
    """Returns the event that asks the service for the request's session."""
    by = (
        _by_name(caller, request, history)
        if caller.is_named
        else _by_history(caller, request, history, side)
    )
    return {
        "type": "claim",
        "session": caller.name,
        "parent": caller.parent,
        "owner": caller.owner,
        "owner_is_inferred": caller.owner_is_inferred,
        "side": side,
        "by": by,
    }


def bookmark_fields(caller: Caller, ending: list[Run], reply: list[Message]) -> Json | None:
    """Returns what a `bookmark` event must store after this reply, or after a call without one."""
    asked = ending[-1]
    answered = asked.followed_by(reply) if reply else asked
    if not caller.is_named:
        keys = [_failed(asked), _under_way(asked)]
        if reply:
            keys = [answered.key, *_by_ending(caller, [*ending, answered])]
        return {"keys": keys, "replaces": _under_way(asked)}
    if answered.proof is None or answered.proof == asked.proof:
        return None
    return {"keys": [_proof_key(caller, answered.proof)]}


def _by_name(caller: Caller, request: ModelRequest, history: RequestHistory) -> Json:
    earlier = list(history.looking_back())
    proofs = dict.fromkeys(run.proof for run in earlier if run.proof)
    has_replies = any(run.is_reply for run in earlier)
    may_be_side = not has_replies and _MAY_ASK_ABOUT_CHAT.search(_last_ask(history))
    system = _key_of_prompt(request.system)
    return {
        "end_user": hash_of(caller.end_user),
        "proofs": [_proof_key(caller, proof) for proof in proofs],
        "system": system,
        "tools": hash_of("tools", *request.tool_names) if request.may_pick_tools else None,
        "prompts": None if may_be_side else hash_of(request.model, system),
        "has_replies": has_replies,
    }


def _by_history(caller: Caller, request: ModelRequest, history: RequestHistory, side: bool) -> Json:
    asked, earlier = history.asked, list(history.looking_back())
    least = 0 if caller.end_user else DISTINCTIVE
    # A session whose call was never recorded still ends with that call's request.
    ends = [run.key if run.is_reply else _under_way(run) for run in earlier if run.weight >= least]
    branches = [run.key for run in earlier if run.is_reply and run.weight >= WORTH_COPYING]
    if side and asked.weight >= WORTH_COPYING:
        branches.insert(0, _under_way(asked))
    return {
        "under_way": _under_way(asked),
        "system": hash_of(_TIME_OF_DAY.sub("", request.system)),
        "continues": ends + _by_ending(caller, history.ending[:-1]),
        "retries": _failed(asked) if asked.weight >= least else None,
        "branches": branches,
        "last_reply": earlier[0].key if earlier else None,
        "is_distinctive": asked.weight >= least,
    }


def _key_of_prompt(system: str) -> str:
    """Hashes as much of a prompt as tells two apart. One that tells the time stays the same."""
    return hash_of(
        "system", _DATE_OR_TIME.sub("", system[: 2 * _CHARACTERS_READ])[:_CHARACTERS_READ]
    )


def _by_ending(caller: Caller, runs: list[Run]) -> list[str]:
    """Its salt leaves out the name, which changes with the history's beginning."""
    return [hash_of(caller.secret, key)] if (key := key_of_ending(runs)) else []


def _under_way(asked: Run) -> str:
    return hash_of(asked.key, "under way")


def _failed(asked: Run) -> str:
    return hash_of(asked.key, "failed")


def _proof_key(caller: Caller, proof: str) -> str:
    """It leaves out the credential, since a proof is there to outlast one."""
    return hash_of(caller.name, caller.end_user, proof)


def _names(headers: Mapping[str, str]) -> tuple[str, str | None]:
    """Returns the conversation's name or "", and for a subagent its parent's name."""
    ours, theirs = _first(headers, SESSION_HEADER), _first(headers, *_NAMES)
    agent, parent = _first(headers, _CLAUDE_CODE_AGENT), _first(headers, *_PARENTS)
    if parent and theirs and not ours:
        return _usable(theirs), _usable(parent)
    # A subagent that is given its parent's name is told apart by its own id.
    name, agent = ours or theirs, agent or (parent and theirs)
    return (_usable(f"{name}:{agent}"), _usable(name)) if name and agent else (_usable(name), None)


def _compacts_by_itself(headers: Mapping[str, str], request: ModelRequest) -> bool:
    is_known = _COMPACTING_AGENTS.match(headers.get("user-agent", ""))
    return bool(is_known) or _PROMPT_OF_PI in request.system[:_CHARACTERS_READ]


def _end_user(body: Json) -> str:
    given = body.get("safety_identifier") or body.get("user")
    given = given or mapping(body.get("metadata")).get("user_id")
    text = str(given).strip() if isinstance(given, str | int) else ""
    # Claude Code adds the session's id to the person's, in JSON or formerly as a suffix.
    parts = _json_object(text)
    return string(parts.get("account_uuid") or parts.get("device_id")) or _SESSION_SUFFIX.sub(
        "", text
    )


def _last_ask(history: RequestHistory) -> str:
    """Returns both ends of the last text that the caller sent, where a client puts its request."""
    stop = 0 if history.is_prefilled else history.asked.stop
    texts = history.messages[stop - 1].texts if stop else []
    text = "\n".join(texts[-2:]).strip()
    if len(text) <= 2 * _CHARACTERS_READ:
        return text
    return "\n".join(
        [text[:_CHARACTERS_READ], texts[-1][:_CHARACTERS_READ], text[-_CHARACTERS_READ:]]
    )


def _first(headers: Mapping[str, str], *names: str) -> str:
    return next(filter(None, (headers.get(name, "").strip() for name in names)), "")


def _json_object(text: str) -> Json:
    with suppress(ValueError):
        return mapping(loads(text)) if text.startswith("{") else {}
    return {}


def _usable(name: str) -> str:
    """Returns the name, or its hash if it could not be both an id and a header."""
    fits = len(name) <= _LONGEST_NAME and name.isprintable()
    return name if fits else hash_of(name)
