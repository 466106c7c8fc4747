"""Create the tables for webhooks in."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

INSTANT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "stepwell_hooks",
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("definition", sa.Text, nullable=False),
        sa.Column("endpoint", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("verifier", sa.Text, nullable=False),
        sa.Column("secret", sa.Text),
        sa.Column("old_secret", sa.Text),
        sa.Column("old_until", INSTANT),
        sa.PrimaryKeyConstraint("owner", "definition", "endpoint"),
    )
    op.create_index("stepwell_hooks_id", "stepwell_hooks", ["id"], unique=True)
    op.create_table(
        "stepwell_hook_receipts",
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("result_id", sa.Text),
        sa.Column("expires_at", INSTANT),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_index("stepwell_hook_receipts_expiry", "stepwell_hook_receipts", ["expires_at"])
    op.create_index("stepwell_definitions_owner", "stepwell_definitions", ["owner"])
