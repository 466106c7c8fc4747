"""The migrations end at the tables that the code declares."""

from contextlib import closing

from alembic.script import ScriptDirectory

from stepwell import Workflows, migrations
from stepwell.workflows.store import schema
from stepwell.workflows.store.tables import metadata

from .catalogue import described


def test_migrated_tables_equal_the_models(empty_url):
    with closing(Workflows(database_url=empty_url)) as wf:
        wf.migrate()
        with wf.runtime.database.open() as tx:
            tx.atomic()
            migrated = described(tx.connection)
            metadata.drop_all(tx.connection)
            metadata.create_all(tx.connection)
            assert migrated == described(tx.connection)
    assert any("stepwell_instances_unsent " in line and "WHERE" in line for line in migrated)


def test_the_code_asks_for_the_last_revision():
    assert ScriptDirectory(migrations.__path__[0]).get_heads() == [schema.REVISION]
