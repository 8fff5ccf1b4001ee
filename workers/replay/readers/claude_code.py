"""Claude Code's sessions, from ~/.claude/projects.

Each line names its parent, so a session is a tree, and a rewind starts a branch. A compaction
starts a new tree from its summary. We play each tree as a conversation of its own, since that is
what the model was sent.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, StringConstraints

from offturn.jsonio import Json
from offturn.messages.formats.common import mapping
from offturn.workers.replay.conversation import Conversation, Reading
from offturn.workers.replay.files import Record
from offturn.workers.replay.readers.common import (
    BOOKKEEPING,
    ERRORS,
    OTHER_BRANCHES,
    UNKNOWN_ROLES,
    Fields,
    Time,
    branch,
    checked,
    part_name,
    validated,
)

_WHAT = "a Claude Code session"


class _Line(Fields):
    type: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)] = ""
    subtype: str = ""
    uuid: str = ""
    parent: str = Field("", alias="parentUuid")
    is_sidechain: bool = Field(False, alias="isSidechain")
    is_error: bool = Field(False, alias="isApiErrorMessage")
    timestamp: Time = None
    attachment: Json = Field(default_factory=dict)


class _Message(Fields):
    id: str = ""
    model: str = ""
    content: str | list[Json]
    usage: Json = Field(default_factory=dict)


class _MessageLine(Fields):
    message: _Message


@dataclass(eq=False)
class _Node:
    id: str
    parent: str | None
    at: float | None
    role: str = ""
    """It is empty for a line that the model was not sent, which only links others."""
    content: str | Sequence[Json] = ()
    reply_id: str = ""
    model: str = ""
    asks_for_hour: bool = False
    """Whether the reply's request wrote to the cache that lasts an hour."""

    @property
    def blocks(self) -> Sequence[Json]:
        content = self.content
        return [{"type": "text", "text": content}] if isinstance(content, str) else content


def recognises(line: Json) -> bool:
    if "role" in line or "messages" in line:
        return False
    holds_message = line.get("type") in ("user", "assistant") and "message" in line
    is_bookkeeping = line.get("type") in ("file-history-snapshot", "queue-operation")
    is_bookkeeping |= "agentId" in line  # A workflow's journal.jsonl only says which agents ran.
    return holds_message or is_bookkeeping or "leafUuid" in line or "parentUuid" in line


def read(records: Sequence[Record], name: str, reading: Reading) -> None:
    trees = [tree for tree in _trees(records, reading) if any(n.role for n in tree.values())]
    for number, tree in enumerate(trees, 1):
        said = [node for node in tree.values() if node.role]
        path = [node for node in branch(tree, said[-1].id, lambda node: node.parent) if node.role]
        conversation, played = Conversation(part_name(name, number)), 0
        for nodes in _grouped_into_messages(path, said):
            blocks = [block for node in nodes for block in node.blocks]
            content = nodes[0].content if len(nodes) == 1 else blocks
            conversation.add({"role": nodes[0].role, "content": content}, nodes[-1].at)
            conversation.model = nodes[0].model or conversation.model
            played += len(nodes)
        conversation.cache_seconds = 3600 if any(node.asks_for_hour for node in path) else None
        reading.skipped[OTHER_BRANCHES] += len(said) - played
        reading.keep(conversation)


def _trees(records: Sequence[Record], reading: Reading) -> list[dict[str, _Node]]:
    lines = [(record, validated(_Line, record, _WHAT)) for record in records]
    # A subagent's own file holds nothing but sidechain lines, and is then the conversation.
    has_main = any(line.type == "user" and not line.is_sidechain for _, line in lines)
    trees: list[dict[str, _Node]] = []
    tree_of: dict[str, dict[str, _Node]] = {}
    previous = ""
    for record, line in lines:
        id = line.uuid or record.place
        if has_main and (line.is_sidechain or record.value.get("parent_tool_use_id")):
            reading.skipped["lines of subagents"] += 1
        elif id in tree_of:
            reading.skipped["repeated lines"] += 1
        elif not line.uuid and line.type not in ("user", "assistant"):
            reading.skipped[BOOKKEEPING] += 1
        else:
            # A parent may be missing from the file, and the Agent SDK's stream names none.
            parent = line.parent if line.parent in tree_of else previous
            is_root = "parentUuid" in record.value and not line.parent
            if is_root or not parent or line.subtype == "compact_boundary":
                parent = ""
                trees.append({})
            tree = tree_of[id] = tree_of.get(parent, trees[-1])
            tree[id] = _node(_Node(id, parent or None, line.timestamp), line, record, reading)
            previous = id
    return trees


def _node(node: _Node, line: _Line, record: Record, reading: Reading) -> _Node:
    """Fills in what the line says to the model, if anything."""
    if line.type in ("user", "assistant"):
        message = validated(_MessageLine, record, _WHAT).message
        if line.is_error or message.model == "<synthetic>":
            reading.skipped[ERRORS] += 1
            return node
        node.role, node.content, node.reply_id = line.type, message.content, message.id
        node.model = message.model
        writes = mapping(message.usage.get("cache_creation"))
        node.asks_for_hour = bool(writes.get("ephemeral_1h_input_tokens"))
    elif line.attachment.get("type") == "queued_command":  # It was typed while the model worked.
        node.role, node.content = "user", line.attachment.get("prompt") or ""
    elif "message" in record.value and line.type not in ("system", "progress"):
        reading.skipped[UNKNOWN_ROLES] += 1
        return node
    if not node.content:
        node.role = ""
        reading.skipped[BOOKKEEPING] += 1
    else:
        checked({"role": node.role, "content": node.content}, record.place)
    return node


def _grouped_into_messages(path: Sequence[_Node], said: Sequence[_Node]) -> Iterator[list[_Node]]:
    """Yields the lines of each message on the path.

    Each block of a reply has a line of its own, and so has each result. Those of parallel calls
    hang beside the path, so they are found by their ids.
    """
    replies: defaultdict[str, list[_Node]] = defaultdict(list)
    for node in said:
        if node.role == "assistant":
            replies[node.reply_id or node.id].append(node)
    results = {
        block["tool_use_id"]: node
        for node in (*said, *path)
        for block in node.blocks
        if block["type"] == "tool_result"
    }
    done: set[_Node] = set()
    for node in path:
        if node in done:
            continue
        lines = replies[node.reply_id or node.id] if node.role == "assistant" else [node]
        calls = [b["id"] for line in lines for b in line.blocks if b["type"] == "tool_use"]
        answers = list(dict.fromkeys(results[id] for id in calls if id in results))
        done.update(lines, answers)
        yield from filter(None, (lines, answers))
