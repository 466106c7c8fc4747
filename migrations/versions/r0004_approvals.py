"""Create the tables for approvals."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

INSTANT = sa.DateTime(timezone=True)
SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "stepwell_approvals",
        sa.Column("id", sa.Text, nullable=False),
        _reference("instance_id", "stepwell_instances.id"),
        sa.Column("node", sa.Text, nullable=False),
        sa.Column("visit", sa.Integer, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("ballot", sa.Text, nullable=False),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("expires_at", INSTANT),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "stepwell_approvals_visit",
        "stepwell_approvals",
        ["instance_id", "node", "visit", "number"],
        unique=True,
    )

    op.create_table(
        "stepwell_approval_asks",
        _reference("approval_id", "stepwell_approvals.id"),
        sa.Column("party", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("approval_id", "party"),
    )
    op.create_index(
        "stepwell_approval_asks_party", "stepwell_approval_asks", ["party", "approval_id"]
    )
    op.create_index(
        "stepwell_approval_asks_owner", "stepwell_approval_asks", ["owner", "party", "approval_id"]
    )

    op.create_table(
        "stepwell_approval_roles",
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("owner", "role"),
    )

    op.create_table(
        "stepwell_approval_history",
        sa.Column("id", SERIAL, nullable=False),
        _reference("approval_id", "stepwell_approvals.id"),
        sa.Column("user_id", sa.Text),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("comment", sa.Text),
        sa.Column("at", INSTANT, nullable=False),
        sa.Column("stage_number", sa.Integer, nullable=False),
        sa.Column("recipients", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "stepwell_approval_history_approval", "stepwell_approval_history", ["approval_id", "id"]
    )


def _reference(name: str, target: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text, sa.ForeignKey(target, ondelete="CASCADE"), nullable=False)
