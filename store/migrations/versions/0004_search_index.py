"""Adds the full-text index. It starts empty, and the workers fill it in the background."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import TSVECTOR

revision = "0004"
down_revision = "0003"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

_FTS5 = (
    """CREATE VIRTUAL TABLE search_terms USING fts5(
        terms, content=search_passages, content_rowid=id, tokenize=ascii, detail=none, columnsize=0
    )""",
    """CREATE TRIGGER search_terms_insert AFTER INSERT ON search_passages BEGIN
        INSERT INTO search_terms (rowid, terms) VALUES (new.id, new.terms);
    END""",
    """CREATE TRIGGER search_terms_delete AFTER DELETE ON search_passages BEGIN
        INSERT INTO search_terms (search_terms, rowid, terms) VALUES ('delete', old.id, old.terms);
    END""",
)
# Every search would have to read through the list of pending entries that `fastupdate` keeps.
_GIN = ("CREATE INDEX search_terms ON search_passages USING gin (terms) WITH (fastupdate = off)",)


def upgrade() -> None:
    op.create_table(
        "search_progress",
        sa.Column("session", Key, primary_key=True),
        sa.Column("owner", Key),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("upto", sa.BigInteger(), nullable=False),
        sa.Column("unfinished", sa.Integer(), nullable=False),
        sa.Column("passages", sa.BigInteger(), nullable=False),
    )
    op.create_index("search_progress_by_owner", "search_progress", ["owner", "passages"])
    op.create_table(
        "search_passages",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("session", Key, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("result", sa.Integer(), nullable=False),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("stop", sa.Integer(), nullable=False),
        sa.Column("words", sa.Integer(), nullable=False),
        sa.Column("terms", sa.Text().with_variant(TSVECTOR(), "postgresql"), nullable=False),
    )
    op.create_index(
        "search_passages_in_order", "search_passages", ["session", "number"], unique=True
    )
    for statement in _GIN if op.get_bind().dialect.name == "postgresql" else _FTS5:
        op.execute(statement)
