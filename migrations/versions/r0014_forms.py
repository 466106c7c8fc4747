"""Create the table of forms."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    round = sa.ForeignKey("stepwell_approvals.id", ondelete="CASCADE")
    op.create_table(
        "stepwell_forms",
        sa.Column("id", sa.Text, round, nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("schema", sa.Text, nullable=False),
        sa.Column("prefilled", sa.Text, nullable=False),
        sa.Column("data", sa.Text),
        sa.Column("user_id", sa.Text),
        sa.Column("submitted_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("id"),
    )
