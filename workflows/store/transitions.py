"""Writing instances' new states and their ended attempts, fenced by revision.

A claim and every transition raise the revision, so a state that was read under a claim since
lost matches no row. PostgreSQL does a whole batch in one statement, and passes over a row that
another transaction has locked.
"""

from collections.abc import Mapping, Sequence
from operator import attrgetter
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

from ..db.sql import NOW, among, fixed, not_past, texts
from ..db.transaction import Transaction
from . import derived
from .instances import PAUSED, UNLOCKED, still_paused
from .rows import State, StepRunRow
from .tables import instances, step_runs

i = instances.c

_WHOLE = tuple(name for name in State.__struct_fields__ if name != "paused")
# All that changes while a worker runs on from step to step. The rest may be large.
_PLACE = ("steps", "node", "step_type", "visit", "recent_visits")
_STEP = ("id", "revision", *_PLACE, "started_at", "deadline", "running")
_RUN = StepRunRow.__struct_fields__
_rest = attrgetter(*(name for name in _WHOLE if name not in (*_STEP, "nudges")))


def only_runs_on(stored: State, new: State) -> bool:
    return new.token is not None and _rest(stored) == _rest(new)


def _update(new: Mapping[str, ColumnElement[Any]]) -> Update:
    values = {name: new[name] for name in new if name not in ("id", "nudges")}
    if "token" in new:
        # A wake-up that came during the claim may not have been seen, so it is due again.
        no_time = new["due_at"].is_(None) & new["ended_at"].is_(None)
        sleeps = (new["status"] == "waiting") | no_time
        woken = (i.nudges != new["nudges"]) & sleeps & new["token"].is_(None)
        values["due_at"] = case((woken, NOW), else_=not_past(new["due_at"]))
        values["sent_at"] = case((woken, null()), else_=new["sent_at"])
        values |= derived.of(new)
    return (
        update(instances)
        .where(i.id == new["id"], i.revision == new["revision"] - fixed(1))
        .values(values)
        .returning(i.id, i.nudges, PAUSED)
    )


def _records(parameter: str, table: Table, names: Sequence[str]) -> dict[str, Any]:
    records = (
        func.json_to_recordset(cast(bindparam(parameter, type_=Text), JSON))
        .table_valued(*(column(name, table.c[name].type) for name in names))
        .render_derived(name=parameter[0], with_types=True)
    )
    return dict(records.c.items())


def _parameters(prefix: str, table: Table, names: Sequence[str]) -> dict[str, Any]:
    return {name: bindparam(prefix + name, type_=table.c[name].type) for name in names}


def _statement(moving: Update, wanted: ColumnElement[bool], runs: Mapping[str, Any]) -> Any:
    """Its aliases are short, since psycopg parses a statement of over 4096 bytes at every call."""
    moved = moving.where(among(i.id, UNLOCKED.where(wanted).scalar_subquery())).cte("moved")
    theirs = select(*runs.values()).where(runs["instance_id"] == moved.c.id)
    return select(moved).add_cte(insert(step_runs).from_select(_RUN, theirs).cte("logged"))


class _Writer:
    def __init__(self, columns: Sequence[str]) -> None:
        self.values = attrgetter(*columns)
        self.shape = msgspec.defstruct(
            "Row", [(each, Any, None) for each in columns], omit_defaults=True
        )
        states, runs = _records("states", instances, columns), _records("runs", step_runs, _RUN)
        self.batch = _statement(_update(states), among(i.id, texts("instances")), runs)
        self.state = _parameters("s_", instances, columns)
        self.parameters = [each.key for each in self.state.values()]
        self.one = _update(self.state)


_NARROW = _Writer(_STEP)
_WRITERS = {False: _Writer(_WHOLE), True: _NARROW}
_run = _parameters("r_", step_runs, _RUN)
_LONE_STEP = _statement(_NARROW.one, i.id == _NARROW.state["id"], _run)
_LONE_PARAMETERS = [*_NARROW.parameters, *(each.key for each in _run.values())]
_LOG = insert(step_runs)


def write(
    tx: Transaction, states: Sequence[State], runs: Sequence[StepRunRow], *, running_on: bool
) -> dict[str, tuple[int, bool]]:
    """Gives the instances that were written, each with its wake-ups and whether it is paused.

    `running_on` says that `only_runs_on` holds for every state.
    """
    writer = _WRITERS[running_on]
    if tx.dialect == "postgresql":
        rows = _write_at_once(tx, writer, states, runs)
        paused = still_paused(tx, [row[0] for row in rows if row[2]])
        return {row[0]: (row[1], row[0] in paused) for row in rows}
    tx.atomic()
    moved: dict[str, tuple[int, bool]] = {}
    for state in states:
        values = dict(zip(writer.parameters, writer.values(state), strict=True))
        moved |= {row.id: (row.nudges, row.paused) for row in tx.rows(writer.one, **values)}
    tx.for_each(_LOG, [msgspec.structs.asdict(run) for run in runs if run.instance_id in moved])
    return moved


def _write_at_once(
    tx: Transaction, writer: _Writer, states: Sequence[State], runs: Sequence[StepRunRow]
) -> list[Any]:
    """A lone step's few values go as parameters, which the server takes in quicker than JSON."""
    if writer is _NARROW and len(states) == len(runs) == 1:
        values = writer.values(states[0]) + msgspec.structs.astuple(runs[0])
        return tx.rows(_LONE_STEP, **dict(zip(_LONE_PARAMETERS, values, strict=True)))
    encode = msgspec.json.encode
    given = encode([writer.shape(*writer.values(state)) for state in states])
    ids = [state.id for state in states]
    return tx.rows(writer.batch, instances=ids, states=given.decode(), runs=encode(runs).decode())
