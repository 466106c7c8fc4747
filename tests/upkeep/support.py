"""Graphs, and looks at the raw tables, that the upkeep tests share."""

from datetime import timedelta

from sqlalchemy import func, select

from stepwell.workflows.engine.keyring import Keyring
from stepwell.workflows.store.tables import metadata
from tests.support.graphs import chain, node

DAY = timedelta(days=1)
MONTH = 30 * DAY
# Tables of no one's data, and the kept HTTP answers, whose erasure is tested with the API.
NOBODYS = {"workers", "chores", "identity", "counts", "secrets", "hook_receipts", "answers"}


def waiting(event="go", **config):
    return chain(node("wait", "wait", {"event": event, **config}))


def call(definition, wait=False, id="call", **config):
    return node(id, "start_workflow", {"definition": definition, "wait": wait, **config})


def ids(wf, **filters):
    return {each.id for each in wf.instances.list(limit=10_000, **filters)}


def sizes(wf):
    """The number of rows in each table that has any."""
    with wf.runtime.database.open() as tx:
        found = {
            name.removeprefix("stepwell_"): tx.run(select(func.count()).select_from(table)).scalar()
            for name, table in metadata.tables.items()
        }
    return {name: size for name, size in found.items() if size}


def rows_with(wf, *markers):
    """Each table's name, with the text of its rows that hold any of the markers, decrypted."""
    found, decrypt = {}, wf.runtime.feature(Keyring).decrypt
    with wf.runtime.database.open() as tx:
        for name in metadata.tables:
            stored = tx.connection.exec_driver_sql(f"SELECT * FROM {name}").cursor
            rows = (repr(tuple(decrypt(v) if type(v) is str else v for v in row)) for row in stored)
            if marked := {row for row in rows if any(each in row for each in markers)}:
                found[name.removeprefix("stepwell_")] = marked
    return found
