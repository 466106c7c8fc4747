"""Keep the keys of waits that list values, and of stored events."""

import sqlalchemy as sa
from alembic import op

from stepwell.migrations.first.parts import INSTANT, Table, part_of, required
from stepwell.workflows.db.indexing import Index

revision = "0009"
down_revision = "0008"
indexes = [
    Index(
        "stepwell_waits_unkeyed",
        "stepwell_waits",
        "name, owner, subject",
        where="path = '' AND listed IS NULL",
    ),
]


def upgrade() -> None:
    op.add_column("stepwell_waits", sa.Column("listed", sa.Boolean))
    wait = ("stepwell_waits.instance_id", "stepwell_waits.name")
    op.create_table(
        "stepwell_wait_keys",
        *map(required, ("instance_id", "name", "owner", "subject", "path", "correlation")),
        sa.PrimaryKeyConstraint("instance_id", "name", "path", "correlation"),
        sa.ForeignKeyConstraint(["instance_id", "name"], wait, ondelete="CASCADE"),
    )
    op.create_index(
        "stepwell_wait_keys_event",
        "stepwell_wait_keys",
        ["name", "owner", "subject", "path", "correlation"],
    )
    keys = Table(
        "event_keys",
        part_of("event_id", "events"),
        required("scope"),
        required("correlation"),
        required("committed_by", INSTANT),
        required("since", INSTANT),
        required("through", INSTANT),
        key="event_id, scope",
    )
    keys.index("key", "scope, correlation, committed_by")
    keys.index("span", "scope, through, since")
