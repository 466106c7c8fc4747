"""Create the tables for webhooks out."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

INSTANT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "stepwell_endpoints",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("events", sa.Text),
        sa.Column("disabled_reason", sa.Text),
        sa.Column("secret", sa.Text, nullable=False),
        sa.Column("old_secret", sa.Text),
        sa.Column("overlap_until", INSTANT),
        sa.Column("created_at", INSTANT, nullable=False),
    )
    op.create_index("stepwell_endpoints_name", "stepwell_endpoints", ["owner", "name"], unique=True)

    op.create_table(
        "stepwell_webhook_deliveries",
        sa.Column("id", sa.Text, primary_key=True),
        _part_of("endpoint_id", "stepwell_endpoints.id"),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("instance_id", sa.Text, nullable=False),
        sa.Column("node", sa.Text, nullable=False),
        sa.Column("event", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("logged", sa.Integer, nullable=False),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("next_attempt_at", INSTANT),
        sa.Column("waits_for", sa.Text),
        sa.Column("created_at", INSTANT, nullable=False),
    )
    for name, column in [
        ("endpoint", "endpoint_id"),
        ("owner", "owner"),
        ("instance", "instance_id"),
        ("status", "status"),
    ]:
        op.create_index(
            f"stepwell_webhook_deliveries_{name}", "stepwell_webhook_deliveries", [column, "id"]
        )
    waiting = sa.text("waits_for IS NOT NULL")
    op.create_index(
        "stepwell_webhook_deliveries_waiting",
        "stepwell_webhook_deliveries",
        ["waits_for", "id"],
        postgresql_where=waiting,
        sqlite_where=waiting,
    )

    op.create_table(
        "stepwell_webhook_attempts",
        _part_of("delivery_id", "stepwell_webhook_deliveries.id"),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("at", INSTANT, nullable=False),
        sa.Column("duration_ms", sa.Integer, nullable=False),
        sa.Column("status", sa.Integer),
        sa.Column("reply", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("message", sa.Text),
        sa.PrimaryKeyConstraint("delivery_id", "number"),
    )


def _part_of(name: str, parent: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text, sa.ForeignKey(parent, ondelete="CASCADE"), nullable=False)
