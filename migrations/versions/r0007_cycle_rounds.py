"""Count a cycle's renewals, round by round."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for name in ("counted_in", "renewed"):
        column = sa.Column(name, sa.Integer, nullable=False, server_default="0")
        op.add_column("stepwell_cycles", column)
