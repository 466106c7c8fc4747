"""Index instances for paging, and note when the fleet last swept and pruned."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

PHASE = "CASE WHEN token IS NULL THEN status ELSE 'claimed' END"
RESTING_NODE = "CASE WHEN token IS NULL AND status != 'running' THEN node END"
FAILURE_HEAD = {
    "postgresql": """split_part(failure, ',"message":', 1)""",
    "sqlite": """substr(failure, 1, instr(failure, ',"message":') - 1)""",
}
PAGED = ["phase", "created_at"]
WHOSE = ["definition", "owner"]


def upgrade() -> None:
    op.create_table(
        "stepwell_chores",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    dialect = op.get_bind().dialect.name
    stored = dialect != "sqlite"  # which can add only a virtual column
    for name, formula in (
        ("phase", PHASE),
        ("resting_node", RESTING_NODE),
        ("failure_head", FAILURE_HEAD[dialect]),
    ):
        computed = sa.Computed(formula, persisted=stored)
        op.add_column("stepwell_instances", sa.Column(name, sa.Text, computed))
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
        ("version", ["version_id", *PAGED], "resting_node IS NOT NULL"),
        ("node", ["resting_node", *PAGED, *WHOSE], "resting_node IS NOT NULL"),
        ("failure", ["failure_head", *PAGED, *WHOSE, "resting_node"], "failure_head IS NOT NULL"),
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
