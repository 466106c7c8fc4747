"""Index due work by owner, and tune the instances table for its many updates."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("stepwell_instances", sa.Column("recent_visits", sa.Text))
    op.drop_index("stepwell_instances_sent")
    for name, columns, condition in (
        ("sent", ["queue", "owner", "due_at"], "sent_at IS NOT NULL"),
        ("unsent_owner", ["owner", "due_at"], "due_at IS NOT NULL AND sent_at IS NULL"),
    ):
        op.create_index(
            f"stepwell_instances_{name}",
            "stepwell_instances",
            columns,
            postgresql_where=sa.text(condition),
            sqlite_where=sa.text(condition),
        )
    if op.get_bind().dialect.name == "postgresql":
        # Claims and sweeps walk over the index entries of past work until a vacuum removes them.
        op.execute("ALTER TABLE stepwell_instances SET (autovacuum_vacuum_scale_factor = 0.05)")
        # A batch rewrites neighbouring rows at once, in place only if their page has room for that.
        op.execute("ALTER TABLE stepwell_instances SET (fillfactor = 50)")
