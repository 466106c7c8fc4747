"""Storing many instances at once, as copies of one that really ran."""

from typing import Any

from sqlalchemy import ColumnElement, select, text

from stepwell import Workflows
from stepwell.workflows.store import derived
from stepwell.workflows.store.tables import instances, step_runs

_NUMBERS = (
    "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count)"
)


def copy_id(model: str, number: str = "n") -> str:
    """SQL for the id of a copy."""
    return f"'0{model[-7:]}' || (100000000000000000 + {number})"


def id_of_copy(model: str, number: int) -> str:
    return f"0{model[-7:]}{10**17 + number}"


def copy_instance(
    wf: Workflows, model: str, count: int, *, runs: bool = True, **columns: str
) -> None:
    """`columns` are SQL, in which `n` counts the copies from 1."""
    own = copy_id(model)
    changes = {instances: ("id", {"id": own, "root_id": own, "digest": "NULL"} | columns)}
    if runs:
        changes[step_runs] = ("instance_id", {"instance_id": own})
    with wf.runtime.database.open() as tx:
        for table, (link, changed) in changes.items():
            values: dict[str, ColumnElement[Any]] = dict(table.c.items())
            given = ", ".join(
                f'{changed.get(name, f"{table.name}.{name}")} AS "{name}"' for name in values
            )
            if table is instances:
                values |= derived.of(table.c)
            source = select(*values.values()).compile(tx.connection)
            copies = f"({_NUMBERS} SELECT {given} FROM numbers, {table.name} WHERE {link} = :model)"
            names = '", "'.join(values)
            statement = f'INSERT INTO {table.name} ("{names}") ' + str(source).replace(
                f"FROM {table.name}", f"FROM {copies} AS {table.name}"
            )
            tx.connection.execute(text(statement), {"count": count, "model": model})
