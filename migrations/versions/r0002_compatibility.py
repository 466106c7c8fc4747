"""Let the database say whose code may run on it, and whether its indexes are built."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for column in (
        sa.Column("oldest", sa.Text, nullable=False, server_default=revision),
        sa.Column("indexing", sa.Boolean, nullable=False, server_default=sa.false()),
    ):
        op.add_column("stepwell_version", column)
