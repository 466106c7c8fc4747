"""Index ready visits and claims by time. A claim of an earlier release counts as very old."""

import sqlalchemy as sa
from alembic import op

from stepwell.migrations.first.parts import INSTANT
from stepwell.workflows.db.indexing import Index

revision = "0010"
down_revision = "0009"
_HELD = "worker_id IS NOT NULL"
indexes = [
    Index(
        "stepwell_instances_ready",
        "stepwell_instances",
        "due_at",
        where="sent_at IS NOT NULL AND id != ''",
    ),
    Index("stepwell_instances_claimed_at", "stepwell_instances", "claimed_at", where=_HELD),
    Index("stepwell_outbox_claimed_at", "stepwell_outbox", "claimed_at", where=_HELD),
]


def upgrade() -> None:
    long_ago = "1970-01-01 00:00:00+00:00"
    for table in ("stepwell_instances", "stepwell_outbox"):
        column = sa.Column("claimed_at", INSTANT, nullable=False, server_default=long_ago)
        op.add_column(table, column)
