"""Add the audit log, and the columns for review flags, deleting, pausing, moving and tracing."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

INSTANT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("stepwell_definitions", sa.Column("deleted_at", INSTANT))
    op.add_column("stepwell_definitions", sa.Column("paused_at", INSTANT))
    op.add_column("stepwell_versions", sa.Column("review_flags", sa.Text))
    op.add_column("stepwell_instances", sa.Column("trace", sa.Text))
    op.add_column("stepwell_instances", sa.Column("renames", sa.Text))
    op.add_column("stepwell_instances", sa.Column("paused_at", INSTANT))
    op.create_table(
        "stepwell_audit",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("at", INSTANT, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("user_id", sa.Text),
        sa.Column("reason", sa.Text),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("definition", sa.Text),
        sa.Column(
            "instance_id", sa.Text, sa.ForeignKey("stepwell_instances.id", ondelete="CASCADE")
        ),
        sa.Column("details", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    for name, table, columns, condition in (
        ("definitions_paused", "definitions", ["id"], "paused_at IS NOT NULL"),
        ("audit_instance", "audit", ["instance_id", "id"], "instance_id IS NOT NULL"),
        ("audit_definition", "audit", ["definition", "id"], None),
        ("audit_owner", "audit", ["owner", "id"], None),
    ):
        where = sa.text(condition) if condition else None
        op.create_index(
            f"stepwell_{name}",
            f"stepwell_{table}",
            columns,
            postgresql_where=where,
            sqlite_where=where,
        )
