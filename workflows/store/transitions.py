"""Writing instances' new states and their ended attempts, fenced by revision.

A claim and every transition raise the revision, so a state that was read under a claim since
lost matches no row. PostgreSQL does a whole batch in one statement, and passes over a row that
another transaction has locked.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from sqlalchemy import (
    JSON,
    ColumnElement,
    Table,
    Text,
    Update,
    bindparam,
    case,
    cast,
    column,
    func,
    insert,
    null,
    select,
    update,
)

from .instances import PAUSED, UNLOCKED, still_paused
from .rows import State, StepRunRow
from .sql import NOW, among, texts
from .tables import instances, step_runs
from .transaction import Transaction

i = instances.c

_GIVEN = [name for name in State.__struct_fields__ if name != "paused"]


def _update(new: Mapping[str, ColumnElement[Any]]) -> Update:
    values = {name: new[name] for name in _GIVEN if name not in ("id", "nudges")}
    # A wake-up that came during the claim may not have been seen, so the instance is due again.
    sleeps = (new["status"] == "waiting") | (new["due_at"].is_(None) & new["ended_at"].is_(None))
    nudged = (i.nudges != new["nudges"]) & sleeps & new["token"].is_(None)
    values["due_at"] = case((nudged, NOW), else_=new["due_at"])
    values["sent_at"] = case((nudged, null()), else_=new["sent_at"])
    return (
        update(instances)
        .where(i.id == new["id"], i.revision == new["revision"] - 1)
        .values(values)
        .returning(i.id, i.nudges, PAUSED)
    )


def _records(parameter: str, table: Table, names: Sequence[str]) -> Any:
    return (
        func.json_to_recordset(cast(bindparam(parameter, type_=Text), JSON))
        .table_valued(*(column(name, table.c[name].type) for name in names))
        .render_derived(name=parameter[0], with_types=True)
    )


def _batch() -> Any:
    """Its aliases are short, since psycopg parses a statement of over 4096 bytes at every call."""
    states = _records("states", instances, _GIVEN)
    runs = _records("runs", step_runs, StepRunRow.__struct_fields__)
    locked = UNLOCKED.where(among(i.id, texts("instances")))
    moved = (
        _update(dict(states.c.items())).where(among(i.id, locked.scalar_subquery())).cte("moved")
    )
    logged = insert(step_runs).from_select(
        StepRunRow.__struct_fields__, select(runs).where(runs.c.instance_id.in_(select(moved.c.id)))
    )
    return select(moved).add_cte(logged.cte("logged"))


_BATCH = _batch()
_ONE = _update({name: bindparam(f"new_{name}", type_=i[name].type) for name in _GIVEN})
_LOG = insert(step_runs)


def write(
    tx: Transaction, states: Sequence[State], runs: Sequence[StepRunRow]
) -> dict[str, tuple[int, bool]]:
    """Gives the instances that were written, each with its nudges and whether it is paused."""
    if tx.dialect == "postgresql":
        encode = msgspec.json.encode
        ids = [state.id for state in states]
        rows = tx.rows(
            _BATCH, instances=ids, states=encode(states).decode(), runs=encode(runs).decode()
        )
        paused = still_paused(tx, [row[0] for row in rows if row[2]])
        return {row[0]: (row[1], row[0] in paused) for row in rows}
    tx.atomic()
    moved: dict[str, tuple[int, bool]] = {}
    for state in states:
        values = {f"new_{name}": getattr(state, name) for name in _GIVEN}
        moved |= {row.id: (row.nudges, row.paused) for row in tx.run(_ONE, **values)}
    tx.run_many(_LOG, [msgspec.structs.asdict(run) for run in runs if run.instance_id in moved])
    return moved
