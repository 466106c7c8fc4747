"""Keep answers for repeated requests, and let indexes alone answer the overview and overlays."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.create_table(
        "stepwell_answers",
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("request", sa.Text, nullable=False),
        sa.Column("whose", sa.Text, nullable=False),
        sa.Column("status", sa.Integer),
        sa.Column("body", sa.Text),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_index("stepwell_answers_age", "stepwell_answers", ["created_at"])
    op.drop_index("stepwell_instances_active")
    op.drop_index("stepwell_instances_version")
    for name, columns, condition in (
        ("active", ["phase", "created_at", "definition", "owner"], "ended_at IS NULL"),
        (
            "version",
            ["version_id", "phase", "created_at", "resting_node"],
            "resting_node IS NOT NULL",
        ),
        ("endings", ["ended_at", "phase", "definition", "owner"], "ended_at IS NOT NULL"),
    ):
        op.create_index(
            f"stepwell_instances_{name}",
            "stepwell_instances",
            columns,
            postgresql_where=sa.text(condition),
            sqlite_where=sa.text(condition),
        )
