"""The migrations end at the tables that the code declares."""

from alembic.script import ScriptDirectory
from sqlalchemy import inspect

from stepwell import migrations
from stepwell.workflows.db import schema
from stepwell.workflows.store.tables import metadata

from .catalogue import described
from .releases import connect
from .rules import retired


def remove_retired(connection):
    """The models lose these one release before the tables do."""
    tables, drop = inspect(connection), connection.exec_driver_sql
    names = [name.partition(".")[::2] for name in retired(schema.REVISION)]
    for table, name in sorted(names, key=lambda each: not each[1].startswith("stepwell_")):
        if not name:
            drop(f"DROP TABLE IF EXISTS {table}")
        elif name.startswith("stepwell_"):
            drop(f"DROP INDEX IF EXISTS {name}")
        elif name in [column["name"] for column in tables.get_columns(table)]:
            drop(f"ALTER TABLE {table} DROP COLUMN {name}")


def test_migrated_tables_equal_the_models(wf):
    wf.migrate()
    with connect(wf.database_url) as connection:
        remove_retired(connection)
        migrated = described(connection)
        metadata.drop_all(connection)
        assert described(connection) == set()
        metadata.create_all(connection)
        assert migrated == described(connection)
    assert any("stepwell_instances_unsent " in line and "WHERE" in line for line in migrated)


def test_the_code_asks_for_the_last_revision():
    assert ScriptDirectory(migrations.__path__[0]).get_heads() == [schema.REVISION]
