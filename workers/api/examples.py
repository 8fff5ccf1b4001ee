"""An example request for each event. Sent in this order, every one of them succeeds."""

from offturn.jsonio import Json

_CHAT = {"session": "chat-1"}
_ASK = {"role": "user", "content": "Plan a trip to Oslo"}
_REPLY = {"role": "assistant", "content": "When would you like to go?"}
_BY_HISTORY = {
    "system": "fcde2b2edba56bf4",
    "under_way": "2c26b46b68ffc68f",
    "continues": [],
    "branches": [],
    "is_distinctive": False,
}

EXAMPLES: dict[str, Json] = {
    "turn": {**_CHAT, "owner": "user-7", "messages": [_ASK, _REPLY]},
    "sync": {**_CHAT, "messages": [_ASK, _REPLY, {"role": "user", "content": "In May"}]},
    "edit": {**_CHAT, "message_id": "m3", "message": {"role": "user", "content": "In early May"}},
    "configure": {**_CHAT, "settings": {"context_window": 200_000}},
    "rename": {**_CHAT, "title": "Oslo in May"},
    "suggest_title": _CHAT,
    "context": {**_CHAT, "format": "anthropic"},
    "inspect": _CHAT,
    "compact": {**_CHAT, "focus": "dates and prices"},
    "rewind": {**_CHAT, "expect_turns": 2},
    "bill": {**_CHAT, "model": "gpt-5", "usage": {"input_tokens": 90, "output_tokens": 8}},
    "costs": {"owner": "user-7", "by": "model"},
    "original": {**_CHAT, "ref": "m1"},
    "get": {**_CHAT, "backwards": True, "limit": 50},
    "export": _CHAT,
    "updates": {**_CHAT, "after_seq": 0},
    "list": {"owner": "user-7", "search": "oslo"},
    "search": {"owner": "user-7", "query": "trip to Oslo"},
    "erase": {**_CHAT, "message_ids": ["m2"]},
    "fork": {"session": "chat-2", "source": "chat-1", "message_id": "m1"},
    "hidden": _CHAT,
    "note_rename": {**_CHAT, "note": "1180423 9f86d081"},
    "claim": {"session": "chat-3", "owner": "user-7", "by": _BY_HISTORY},
    "bookmark": {"session": "chat-3", "claimed": "chat-3", "keys": ["fcde2b2edba56bf4"]},
    "tenant_set": {"name": "example", "create": True, "monthly_budget": 20},
    "tenant_list": {},
    "tenant_remove": {"name": "example"},
    "delete": {"session": "chat-2"},
    "delete_all": {"owner": "user-7"},
}
