"""Links the sessions of one proxied conversation, and marks lone requests.

It also removes copies. Release 0.1 branched a chat by copying a whole session and undoing the end,
which may have been another person's. Only what the source still has is removed, so no text leaves
the database.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

_MADE_UP_NAME = re.compile(r"(chat|side)-[0-9a-f]{16}")
_BRANCH_ID = re.compile(r"chat-[0-9a-f]{16}~[0-9a-f]{10}")
_NUMBER = re.compile(r" #\d+$")

# Only the proxy leaves bookmarks. Each has the name that its request asked for.
_MARK_PROXIED = """UPDATE sessions SET part_of = id
    WHERE live AND EXISTS (SELECT 1 FROM bookmarks WHERE session = sessions.id)"""
_CLOSE_SHARED = """UPDATE bookmarks SET open = false WHERE open AND EXISTS (
    SELECT 1 FROM bookmarks other
    WHERE other.key = bookmarks.key AND other.session <> bookmarks.session
)"""
_PROXIED = """SELECT id, owner, parent, (SELECT name FROM bookmarks WHERE session = id LIMIT 1)
    FROM sessions WHERE part_of IS NOT NULL ORDER BY created_at, id"""
_COPIED_POSITIONS = """SELECT copy.position FROM messages copy JOIN messages own
    ON own.session = :source AND own.position = copy.position
    WHERE copy.session = :branch AND NOT copy.active
    AND own.body = copy.body AND own.at = copy.at"""
_REMOVE_SUMMARIES = """DELETE FROM compactions WHERE session = :branch AND NOT active AND EXISTS (
    SELECT 1 FROM compactions own
    WHERE own.session = :source AND own.number = compactions.number AND own.body = compactions.body
)"""
_CLEAR_TITLE = """UPDATE sessions SET title = NULL, title_key = NULL, title_claim = NULL,
    title_stem = NULL, title_number = 1, title_twin = '', state = :state WHERE id = :branch"""


def upgrade() -> None:
    op.add_column("sessions", sa.Column("part_of", KEY))
    op.add_column("sessions", sa.Column("provisional", sa.Boolean()))
    for name, column, rows in (
        ("sessions_by_whole", "part_of", sa.text("part_of IS NOT NULL")),
        ("sessions_provisional", "updated_at", sa.column("provisional") == sa.true()),
    ):
        op.create_index(name, "sessions", [column], postgresql_where=rows, sqlite_where=rows)

    _run(_MARK_PROXIED)
    _run(_CLOSE_SHARED)  # A history that two sessions have had continues neither.
    proxied = _run(_PROXIED).all()
    _link([row for row in proxied if not _MADE_UP_NAME.fullmatch(row[3])])
    sources = {id: parent for id, _, parent, _ in proxied if parent and _BRANCH_ID.fullmatch(id)}
    # The newest go first, so that a branch of a branch is compared while its source is whole.
    for branch in reversed(sources):
        _remove_copies(branch=branch, source=sources[branch])


def _link(named: list[Any]) -> None:
    """Makes all that one owner has under one name, subagents included, part of one session."""
    heads: dict[tuple[str, str], str] = {}
    for id, owner, _, name in named:
        if id == name or (name, owner) not in heads:
            heads[name, owner] = id
    for id, owner, parent, name in named:
        is_subagent = parent is not None and name.startswith(f"{parent}:")
        head = heads.get((parent if is_subagent else name, owner), id)
        if head != id:
            _run("UPDATE sessions SET part_of = :head WHERE id = :id", head=head, id=id)


def _remove_copies(**ids: str) -> None:
    for table in ("views", "search_passages", "messages"):
        _run(
            f"DELETE FROM {table} WHERE session = :branch AND position IN ({_COPIED_POSITIONS})",
            **ids,
        )
    _run(_REMOVE_SUMMARIES, **ids)

    of_source = {_title_of(ids["source"])[0], *(title for _, title in _announced(ids["source"]))}
    title, state = _title_of(ids["branch"])
    # An automatic title whose ask was not undone comes from the beginning that both share.
    is_foreign = state.get("title_source") == "user" or _is_from_undone_ask(state)
    if title and title in of_source and is_foreign:
        kept = {
            k: v for k, v in state.items() if k not in ("title_source", "title_origin", "titling")
        }
        _run(_CLEAR_TITLE, state=json.dumps(kept), branch=ids["branch"])
        title = None
    # The copy was the first thing that happened to the branch.
    for seq, announced in _announced(ids["branch"]):
        if seq == 1 and announced != title and announced in of_source:
            _run("UPDATE updates SET body = NULL WHERE session = :branch AND seq = 1", **ids)


def _is_from_undone_ask(state: dict[str, Any]) -> bool:
    return bool(state.get("titling", {}).get("stand_in") == "undone")


def _title_of(id: str) -> tuple[str | None, dict[str, Any]]:
    """Returns a session's title without its number, and its state unless that is damaged."""
    title, state = _run("SELECT title, state FROM sessions WHERE id = :id", id=id).first() or (
        None,
        "",
    )
    try:
        return title and _NUMBER.sub("", title), dict(json.loads(state))
    except (ValueError, TypeError):
        return None, {}


def _announced(id: str) -> Iterator[tuple[int, str]]:
    """Yields the `seq` and the title, without its number, of each update that set one."""
    query = "SELECT seq, body FROM updates WHERE session = :id AND body LIKE :start"
    for seq, body in _run(query, id=id, start='{"type":"title",%').all():
        if title := json.loads(body)["title"]:
            yield seq, _NUMBER.sub("", title)


def _run(sql: str, **values: object) -> sa.CursorResult[*tuple[Any, ...]]:
    return op.get_bind().execute(sa.text(sql), values)
