"""Create the tables for calendars and transitions."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "stepwell_calendars",
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("rules", sa.Text, nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("owner", "name"),
    )
    op.create_index("stepwell_calendars_name", "stepwell_calendars", ["name"])

    op.create_table(
        "stepwell_moves",
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("mover", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("state"),
    )
