"""Create the tables for notifications."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

INSTANT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "stepwell_notifications",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column(
            "instance_id",
            sa.Text,
            sa.ForeignKey("stepwell_instances.id", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("recipient", sa.Text, nullable=False),
        sa.Column("sender", sa.Text),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("read_at", INSTANT),
    )
    table = "stepwell_notifications"
    _index(table, "instance", "instance_id")
    _index(table, "recipient", "recipient", "id")
    _index(table, "unread", "recipient", "id", where="read_at IS NULL")

    op.create_table(
        "stepwell_notification_deliveries",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column(
            "notification_id",
            sa.Text,
            sa.ForeignKey("stepwell_notifications.id", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("shared_title", sa.Text),
        sa.Column("shared_body", sa.Text),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("next_attempt_at", INSTANT),
        sa.Column("waits_for", sa.Text),
        sa.Column("updated_at", INSTANT, nullable=False),
    )
    table = "stepwell_notification_deliveries"
    _index(table, "notification", "notification_id")
    _index(table, "owner", "owner", "id")
    _index(table, "undelivered", "status", "id", where="status != 'delivered'")
    _index(table, "waiting", "waits_for", "id", where="waits_for IS NOT NULL")

    op.create_table(
        "stepwell_destinations",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("claim", sa.Text),
        sa.Column("claimed_until", INSTANT),
        sa.Column("rests_until", INSTANT),
    )


def _index(table: str, name: str, *columns: str, where: str | None = None) -> None:
    clause = sa.text(where) if where else None
    op.create_index(
        f"{table}_{name}", table, list(columns), postgresql_where=clause, sqlite_where=clause
    )
