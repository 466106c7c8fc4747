"""The migrations end at the tables that the code declares."""

from alembic.script import ScriptDirectory

from stepwell import migrations
from stepwell.workflows.store import schema
from stepwell.workflows.store.tables import metadata

from .catalogue import described
from .releases import connect


def test_migrated_tables_equal_the_models(wf):
    wf.migrate()
    with connect(wf.database_url) as connection:
        migrated = described(connection)
        metadata.drop_all(connection)
        assert described(connection) == set()
        metadata.create_all(connection)
        assert migrated == described(connection)
    assert any("stepwell_instances_unsent " in line and "WHERE" in line for line in migrated)


def test_the_code_asks_for_the_last_revision():
    assert ScriptDirectory(migrations.__path__[0]).get_heads() == [schema.REVISION]
