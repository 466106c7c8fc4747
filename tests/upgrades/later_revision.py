"""The revision of a release that is still to come. `releases.py` puts it beside the real ones."""

import sqlalchemy as sa
from alembic import op

from tests.upgrades.releases import CURRENT, LATER

revision = LATER
down_revision = CURRENT


def upgrade():
    op.add_column("stepwell_instances", sa.Column("note", sa.Text))
    op.execute("UPDATE stepwell_instances SET note = definition")
    op.create_index("stepwell_instances_note", "stepwell_instances", ["note"])
    op.execute("UPDATE stepwell_definitions SET name = name || '!'")  # shows how often it ran
    with op.batch_alter_table("stepwell_definitions") as table:  # SQLite rebuilds it for this
        table.create_check_constraint("stepwell_definitions_named", "name != ''")
