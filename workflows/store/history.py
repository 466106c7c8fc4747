"""Reading instances, their step log and their escalations, for people."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Row, Text, bindparam, func, insert, select

from .instances import ACTIVE, COLUMNS, PAUSED
from .rows import StepRunRow
from .tables import FAILED, HAS_OWNER, HAS_SUBJECT, escalations, instances, step_runs, versions
from .transaction import Transaction

i, r = instances.c, step_runs.c

_number = select(versions.c.number).where(versions.c.id == i.version_id).scalar_subquery()
_INSTANCES = select(*COLUMNS, i.key, _number.label("version"))
_RUNS = select(step_runs).where(r.instance_id == bindparam("instance"))
_ESCALATIONS = (
    select(escalations)
    .where(escalations.c.instance_id == bindparam("instance"))
    .order_by(escalations.c.at, escalations.c.level)
)


_OF_STATUS = {"running": ACTIVE, "waiting": ACTIVE, "failed": FAILED}


def _has_code(code: str) -> ColumnElement[bool]:
    """A failure's text begins with its code, so no JSON need be parsed."""
    start = msgspec.json.encode({"code": code}).decode().removesuffix("}")
    return func.substr(i.failure, 1, len(start), type_=Text) == start


def _clauses(name: str, value: Any) -> list[ColumnElement[bool]]:
    """One filter, with the condition of the index that serves it."""
    match name:
        case "since":
            return [i.created_at >= value]
        case "until":
            return [i.created_at < value]
        case "active":
            return [ACTIVE]
        case "paused":
            return [ACTIVE, PAUSED.element]
        case "failure_code":
            return [FAILED, _has_code(value)]
        case "status" if value in _OF_STATUS:
            return [_OF_STATUS[value], i.status == value]
        case "owner" if value:
            return [HAS_OWNER, i.owner == value]
        case "subject_id" if value:
            return [HAS_SUBJECT, i.subject_id == value]
    return [i[name] == value]


def _matching(equal: Mapping[str, Any]) -> list[ColumnElement[bool]]:
    """Keys are columns, or `since`, `until` (excluded), `active`, `paused` or `failure_code`."""
    return [clause for name, value in equal.items() for clause in _clauses(name, value)]


def find(
    tx: Transaction, equal: Mapping[str, Any], *, before: str | None = None, limit: int = 1
) -> Sequence[Row[Any]]:
    """Instances whose columns have these values, newest first."""
    query = _INSTANCES.where(*_matching(equal))
    if before is not None:
        query = query.where(i.id < before)
    return tx.run(query.order_by(i.id.desc()).limit(limit)).all()


def ids(
    tx: Transaction, equal: Mapping[str, Any], *, after: str | None = None, limit: int
) -> list[str]:
    """As `find`, but only the ids, and oldest first."""
    query = select(i.id).where(*_matching(equal))
    if after is not None:
        query = query.where(i.id > after)
    return list(tx.run(query.order_by(i.id).limit(limit)).scalars())


def count(tx: Transaction, equal: Mapping[str, Any]) -> int:
    query = select(func.count()).select_from(instances).where(*_matching(equal))
    return int(tx.run(query).scalar_one())


def runs_of(tx: Transaction, instance_id: str) -> list[StepRunRow]:
    runs = [StepRunRow(**row._asdict()) for row in tx.run(_RUNS, instance=instance_id)]
    return sorted(runs, key=lambda run: (run.number, run.attempt))


def escalations_of(tx: Transaction, instance_id: str) -> Sequence[Row[Any]]:
    return tx.run(_ESCALATIONS, instance=instance_id).all()


def log_escalation(tx: Transaction, **values: Any) -> None:
    tx.run(insert(escalations), **values)
