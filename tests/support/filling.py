"""Storing many instances at once, as copies of one that really ran."""

from sqlalchemy import text

from stepwell import Workflows
from stepwell.workflows.store.tables import instances, step_runs

_NUMBERS = (
    "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count)"
)


def copy_id(model: str, number: str = "n") -> str:
    """SQL for the id of a copy."""
    return f"'0{model[-7:]}' || (100000000000000000 + {number})"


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
            names = [column.name for column in table.c if column.computed is None]
            values = (changed.get(name, f'"{name}"') for name in names)
            statement = (
                f"""INSERT INTO {table.name} ("{'", "'.join(names)}") {_NUMBERS}"""
                f" SELECT {', '.join(values)} FROM numbers, {table.name} WHERE {link} = :model"
            )
            tx.connection.execute(text(statement), {"count": count, "model": model})
