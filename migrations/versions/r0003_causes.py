"""Record what caused an instance or an event, and count the branches of cycles."""

import sqlalchemy as sa
from alembic import op

from stepwell.migrations.first.parts import Table, optional, part_of, required
from stepwell.workflows.db.indexing import Index

revision = "0003"
down_revision = "0002"

_CAUSED = [
    (table, column)
    for table in ("stepwell_instances", "stepwell_events")
    for column in ("cause_id", "source", "source_owner")
]
indexes = [
    *(
        Index(f"{table}_{column}", table, column, where=f"{column} IS NOT NULL")
        for table, column in _CAUSED
    ),
    Index("stepwell_inbox_event", "stepwell_inbox", "event_id"),
]


def upgrade() -> None:
    for table, column in [*_CAUSED, ("stepwell_instances", "lineage")]:
        op.add_column(table, optional(column))
    op.add_column(
        "stepwell_fans", sa.Column("erased", sa.Integer, nullable=False, server_default="0")
    )
    Table(
        "renewals", required("renewed_id"), part_of("instance_id", "instances"), key="renewed_id"
    ).index("instance", "instance_id")
    Table(
        "cycles",
        required("id"),
        part_of("instance_id", "instances"),
        required("counted", sa.Integer),
        required("branched_in", sa.Integer),
    ).index("instance", "instance_id")
