"""Add permits, and instances' deadlines and priorities."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    instant = sa.DateTime(timezone=True)
    op.add_column("stepwell_instances", sa.Column("expires_at", instant))
    op.add_column("stepwell_instances", sa.Column("priority", sa.Integer))
    op.add_column("stepwell_instances", sa.Column("permits", sa.Text))
    op.create_table(
        "stepwell_permits",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("gate", sa.Text, nullable=False),
        sa.Column(
            "instance_id", sa.Text, sa.ForeignKey("stepwell_instances.id", ondelete="CASCADE")
        ),
        sa.Column("tenure", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("queued_at", instant, nullable=False),
        sa.Column("granted", sa.Boolean, nullable=False),
        sa.Column("expires_at", instant),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "stepwell_permits_gate", "stepwell_permits", ["gate", "granted", "queued_at", "id"]
    )
    for table, name, columns, where in (
        ("permits", "instance", ["instance_id"], "instance_id IS NOT NULL"),
        ("permits", "expiry", ["expires_at"], "expires_at IS NOT NULL"),
        ("instances", "expiry", ["expires_at"], "expires_at IS NOT NULL AND ended_at IS NULL"),
    ):
        _partial_index(table, name, columns, where)
    urgent = ["queue", sa.column("priority").desc(), "due_at"]
    _partial_index("instances", "urgent", urgent, "sent_at IS NOT NULL AND priority IS NOT NULL")


def _partial_index(table: str, name: str, columns: Sequence[Any], where: str) -> None:
    op.create_index(
        f"stepwell_{table}_{name}",
        f"stepwell_{table}",
        columns,
        postgresql_where=sa.text(where),
        sqlite_where=sa.text(where),
    )
