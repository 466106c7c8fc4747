"""Add the calls of Celery tasks."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    instance = sa.ForeignKey("stepwell_instances.id", ondelete="CASCADE")
    op.create_table(
        "stepwell_task_calls",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("instance_id", sa.Text, instance, nullable=False),
        sa.Column("node", sa.Text, nullable=False),
        sa.Column("visit", sa.Integer, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("retries", sa.Integer, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("task", sa.Text, nullable=False),
        sa.Column("arguments", sa.Text),
        sa.Column("timeout_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("ending", sa.Text),
    )
    op.create_index(
        "stepwell_task_calls_visit",
        "stepwell_task_calls",
        ["instance_id", "node", "visit", "attempt"],
    )
