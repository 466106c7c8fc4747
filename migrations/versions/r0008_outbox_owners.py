"""Let owners take turns in the outbox. Entries from before take the turn of the ownerless."""

import sqlalchemy as sa
from alembic import op

from stepwell.workflows.db.indexing import Index

revision = "0008"
down_revision = "0007"
indexes = [Index("stepwell_outbox_lane", "stepwell_outbox", "owner, kind, due_at, id")]


def upgrade() -> None:
    op.add_column("stepwell_outbox", sa.Column("owner", sa.Text, nullable=False, server_default=""))
