"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "compactions",
        sa.Column("session", Key, nullable=False),
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("upto", sa.BigInteger(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("session", "number"),
    )
    op.create_table(
        "failures",
        sa.Column("id", Key, nullable=False),
        sa.Column("session", Key, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("failures_by_age", "failures", ["created_at"], unique=False)
    op.create_index("failures_by_session", "failures", ["session"], unique=False)
    op.create_table(
        "gates",
        sa.Column("provider", Key, nullable=False),
        sa.Column("outages", sa.Integer(), nullable=False),
        sa.Column("tripped_at", sa.Double(), nullable=False),
        sa.Column("paused_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("provider"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", Key, nullable=False),
        sa.Column("session", Key, nullable=False),
        sa.Column("owner", Key, nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("queue", Key, nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("running", sa.Boolean(), nullable=False),
        sa.Column("expired", sa.Boolean(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("fair_at", sa.Double(), nullable=False),
        sa.Column("deadline", sa.Double(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "jobs_by_deadline",
        "jobs",
        ["deadline"],
        unique=False,
        postgresql_where=sa.text("deadline IS NOT NULL"),
        sqlite_where=sa.text("deadline IS NOT NULL"),
    )
    op.create_index(
        "jobs_by_owner",
        "jobs",
        ["owner", "queue", "fair_at"],
        unique=False,
        postgresql_where=sa.text("owner IS NOT NULL"),
        sqlite_where=sa.text("owner IS NOT NULL"),
    )
    op.create_index("jobs_in_line", "jobs", ["queue", "fair_at"], unique=False)
    op.create_index(
        "jobs_running",
        "jobs",
        ["queue"],
        unique=False,
        postgresql_where=sa.column("running") == sa.true(),
        sqlite_where=sa.column("running") == sa.true(),
    )
    op.create_table(
        "messages",
        sa.Column("session", Key, nullable=False),
        sa.Column("position", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("is_system", sa.Boolean(), nullable=False),
        sa.Column("turn", sa.BigInteger(), nullable=False),
        sa.Column("asker", sa.Text(), nullable=True),
        sa.Column("meta_id", Key, nullable=True),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("session", "position"),
    )
    op.create_index(
        "messages_by_meta_id",
        "messages",
        ["session", "meta_id"],
        unique=False,
        postgresql_where=sa.text("meta_id IS NOT NULL"),
        sqlite_where=sa.text("meta_id IS NOT NULL"),
    )
    op.create_index(
        "messages_by_turn",
        "messages",
        ["session", "turn", "position"],
        unique=False,
        postgresql_where=sa.text("asker IS NOT NULL"),
        sqlite_where=sa.text("asker IS NOT NULL"),
    )
    op.create_index(
        "messages_of_system",
        "messages",
        ["session", "position"],
        unique=False,
        postgresql_where=sa.column("is_system") == sa.true(),
        sqlite_where=sa.column("is_system") == sa.true(),
    )
    op.create_table(
        "outbox",
        sa.Column("id", Key, nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "prompts",
        sa.Column("session", Key, nullable=False),
        sa.Column("digest", Key, nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("session", "digest"),
    )
    op.create_table(
        "receipts",
        sa.Column("key", Key, nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("reply", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("receipts_by_age", "receipts", ["created_at"], unique=False)
    op.create_table(
        "refusals",
        sa.Column("id", Key, nullable=False),
        sa.Column("session", Key, nullable=True),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=True),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("refusals_by_age", "refusals", ["created_at"], unique=False)
    op.create_index("refusals_by_session", "refusals", ["session"], unique=False)
    op.create_index(
        "refusals_kept",
        "refusals",
        ["created_at", "id"],
        unique=False,
        postgresql_where=sa.text("body IS NOT NULL"),
        sqlite_where=sa.text("body IS NOT NULL"),
    )
    op.create_table(
        "servings",
        sa.Column("session", Key, nullable=False),
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("session", "number"),
    )
    op.create_index("servings_by_age", "servings", ["created_at"], unique=False)
    op.create_table(
        "sessions",
        sa.Column("id", Key, nullable=False),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.Column("owner", Key, nullable=True),
        sa.Column("parent", Key, nullable=True),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("title_key", Key, nullable=True),
        sa.Column("title_claim", Key, nullable=True),
        sa.Column("title_stem", Key, nullable=True),
        sa.Column("title_number", sa.Integer(), nullable=False),
        sa.Column("title_twin", Key, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("model_calls", sa.BigInteger(), nullable=False),
        sa.Column("input_tokens", sa.BigInteger(), nullable=False),
        sa.Column("output_tokens", sa.BigInteger(), nullable=False),
        sa.Column("tokens_saved", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("sessions_by_activity", "sessions", ["live", "updated_at", "id"], unique=False)
    op.create_index(
        "sessions_by_claim",
        "sessions",
        ["title_claim", "title_twin"],
        unique=True,
        postgresql_where=sa.text("title_claim IS NOT NULL"),
        sqlite_where=sa.text("title_claim IS NOT NULL"),
    )
    op.create_index(
        "sessions_by_owner",
        "sessions",
        ["owner", "updated_at", "id"],
        unique=False,
        postgresql_where=sa.text("owner IS NOT NULL"),
        sqlite_where=sa.text("owner IS NOT NULL"),
    )
    op.create_index(
        "sessions_by_parent",
        "sessions",
        ["parent"],
        unique=False,
        postgresql_where=sa.text("parent IS NOT NULL"),
        sqlite_where=sa.text("parent IS NOT NULL"),
    )
    op.create_index(
        "sessions_by_stem",
        "sessions",
        ["title_stem", "title_number"],
        unique=False,
        postgresql_where=sa.text("title_stem IS NOT NULL"),
        sqlite_where=sa.text("title_stem IS NOT NULL"),
    )
    op.create_table(
        "updates",
        sa.Column("session", Key, nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("body", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("session", "seq"),
    )
    op.create_index("updates_by_age", "updates", ["created_at"], unique=False)
    op.create_table(
        "views",
        sa.Column("session", Key, nullable=False),
        sa.Column("position", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("session", "position"),
    )
