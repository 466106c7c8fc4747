"""Note whether the application's directory has known a token's user."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("stepwell_tokens", sa.Column("in_directory", sa.Boolean))
