"""Create the tables of fan-outs, and index the children that are still awaited."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "stepwell_fans",
        sa.Column("instance_id", sa.Text, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("visit", sa.Integer, nullable=False),
        sa.Column("plan", sa.Text, nullable=False),
        sa.Column("total", sa.Integer, nullable=False),
        sa.Column("running", sa.Text, nullable=False),
        sa.Column("taken", sa.Integer, nullable=False),
        sa.Column("completed", sa.Integer, nullable=False),
        sa.Column("failed", sa.Integer, nullable=False),
        sa.Column("result_bytes", sa.BigInteger, nullable=False),
        sa.Column("winner", sa.Integer),
        sa.Column("outcome", sa.Text),
        sa.PrimaryKeyConstraint("instance_id", "number"),
        sa.ForeignKeyConstraint(["instance_id"], ["stepwell_instances.id"], ondelete="CASCADE"),
    )
    op.create_table(
        "stepwell_fan_items",
        sa.Column("instance_id", sa.Text, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("item", sa.Text),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("child_id", sa.Text),
        sa.Column("output", sa.Text),
        sa.Column("failure", sa.Text),
        sa.PrimaryKeyConstraint("instance_id", "number", "position"),
        sa.ForeignKeyConstraint(["instance_id"], ["stepwell_instances.id"], ondelete="CASCADE"),
    )
    awaited = sa.text("awaited IS TRUE AND ended_at IS NULL")
    op.create_index(
        "stepwell_instances_awaited",
        "stepwell_instances",
        ["parent_id"],
        postgresql_where=awaited,
        sqlite_where=awaited,
    )
