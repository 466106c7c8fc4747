"""Index instances for paging, and note when the fleet last swept and pruned."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

PHASE = "CASE WHEN token IS NULL THEN status ELSE 'claimed' END"
PAGED = ["phase", "created_at"]


def upgrade() -> None:
    op.create_table(
        "stepwell_chores",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    stored = op.get_bind().dialect.name != "sqlite"  # which can add only a virtual column
    op.add_column(
        "stepwell_instances", sa.Column("phase", sa.Text, sa.Computed(PHASE, persisted=stored))
    )
    for name, columns, condition in (
        ("failed", ["ended_at"], "failure IS NOT NULL"),
        ("active", [*PAGED, "definition"], "ended_at IS NULL"),
        ("ended", PAGED, "ended_at IS NOT NULL"),
        ("paused", PAGED, "paused_at IS NOT NULL"),
        ("key", ["key", *PAGED], "key IS NOT NULL"),
        ("subject", ["subject_id", "subject_type", *PAGED], "subject_id != ''"),
        ("owner", ["owner", *PAGED], "owner != ''"),
        ("owner_definition", ["owner", "definition", *PAGED], "owner != ''"),
        ("definition", ["definition", *PAGED], None),
    ):
        where = sa.text(condition) if condition else None
        op.drop_index(f"stepwell_instances_{name}", if_exists=True)
        op.create_index(
            f"stepwell_instances_{name}",
            "stepwell_instances",
            columns,
            postgresql_where=where,
            sqlite_where=where,
        )
