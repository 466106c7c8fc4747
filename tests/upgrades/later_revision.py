"""The revision of a release that is still to come. `releases.py` gives it its number."""

import sqlalchemy as sa
from alembic import op

from stepwell.migrations.first.parts import Table, part_of, required
from stepwell.workflows.db.indexing import Index

indexes = [
    Index("stepwell_instances_note", "stepwell_instances", "note, id", where="note != '100%'"),
    Index("stepwell_definitions_note", "stepwell_definitions", "note"),
]


def upgrade():
    for table in ("stepwell_instances", "stepwell_definitions"):
        op.add_column(table, sa.Column("note", sa.Text, nullable=False, server_default="none"))
    Table("notes", required("id"), part_of("instance_id", "instances"))
