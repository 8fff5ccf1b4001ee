"""Keeps costs by call and by day, apart from the sessions."""

import os

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SUMS = (
    *("calls", "shadow_calls", "priced_calls"),
    *("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens"),
    *("tokens_saved", "billed_with", "billed_without", "cost", "saving"),
)


def upgrade() -> None:
    op.create_table(
        "calls",
        sa.Column("at", sa.Double(), primary_key=True),
        sa.Column("id", KEY, primary_key=True),
        *(sa.Column(name, KEY, nullable=False) for name in ("tenant", "owner", "session", "model")),
        sa.Column("own", sa.Boolean(), nullable=False),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in SUMS),
    )
    op.create_index("calls_by_session", "calls", ["session"])
    op.create_index("calls_by_owner", "calls", ["owner"])
    op.create_table(
        "bills",
        sa.Column("days", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("day", sa.Integer(), primary_key=True, autoincrement=False),
        *(sa.Column(name, KEY, primary_key=True) for name in ("tenant", "owner", "model")),
        sa.Column("own", sa.Boolean(), primary_key=True),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in SUMS),
        sqlite_with_rowid=False,
    )
    op.create_index("bills_by_owner", "bills", ["owner", "day"])
    op.create_table(
        "own_spend",
        sa.Column("tenant", KEY, primary_key=True),
        sa.Column("month", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("cost", sa.BigInteger(), nullable=False),
    )
    _move_chat_totals()
    _copy_own_totals()
    # PostgreSQL's cast rounds, and SQLite may have been built without `floor`.
    is_postgres = op.get_bind().dialect.name == "postgresql"
    day = f"CAST({'floor' if is_postgres else ''}(at / 86400) AS INTEGER)"
    sums = ", ".join(f"sum({name})" for name in SUMS)
    for days in (1, 8):
        op.execute(
            f"INSERT INTO bills SELECT {days}, {day} / {days} * {days}, tenant, owner, model, own,"
            f" {sums} FROM calls GROUP BY 2, 3, 4, 5, 6"
        )


def _move_chat_totals() -> None:
    """Makes one row of each life of a session, dated by its last change. No model was recorded."""
    same_life = "s.id = c.session AND s.created_at = c.created_at"
    op.execute(
        "INSERT INTO calls SELECT coalesce(s.updated_at, c.created_at),"
        " 'chat-' || row_number() OVER (), '', coalesce(s.owner, ''), coalesce(s.id, ''), '',"
        f" false, {', '.join(f'c.{name}' for name in SUMS)}"
        f" FROM costs AS c LEFT JOIN sessions AS s ON {same_life} AND s.live"
    )
    # The sessions counted their saved tokens in another way, which claimed too much.
    op.execute("UPDATE sessions SET tokens_saved = 0 WHERE tokens_saved != 0")
    op.execute(
        "UPDATE sessions AS s SET tokens_saved = c.tokens_saved FROM costs AS c"
        f" WHERE {same_life} AND c.tokens_saved != 0"
    )
    op.drop_table("costs")


def _copy_own_totals() -> None:
    """Bills the titles and summaries so far, at the prices by which reports used to show them."""
    input_price, output_price = (
        os.environ.get(f"OFFTURN_MODEL_{kind}_PRICE", "").strip() for kind in ("INPUT", "OUTPUT")
    )
    cost = f"input_tokens * {float(input_price or 0)} + output_tokens * {float(output_price or 0)}"
    sums = {
        "calls": "model_calls",
        "input_tokens": "input_tokens",
        "output_tokens": "output_tokens",
    }
    if input_price:
        sums |= {"priced_calls": "model_calls", "cost": f"CAST(round({cost}) AS BIGINT)"}
    op.execute(
        "INSERT INTO calls SELECT updated_at, 'own-' || row_number() OVER (), '',"
        " coalesce(owner, ''), CASE WHEN live THEN id ELSE '' END, '', true,"
        f" {', '.join(sums.get(name, '0') for name in SUMS)} FROM sessions WHERE model_calls > 0"
    )
