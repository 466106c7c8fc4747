"""Reading instances, their step log and their escalations, for people."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Row, bindparam, func, insert, select

from .instances import ACTIVE, COLUMNS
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


def _matching(equal: Mapping[str, str]) -> list[ColumnElement[bool]]:
    implied = {
        "owner": HAS_OWNER,
        "subject_id": HAS_SUBJECT,
        "status": {"running": ACTIVE, "waiting": ACTIVE, "failed": FAILED}.get(
            equal.get("status", "")
        ),
    }
    indexed = [clause for name in equal if (clause := implied.get(name)) is not None]
    return [*indexed, *(i[name] == value for name, value in equal.items())]


def find(
    tx: Transaction, equal: Mapping[str, str], *, before: str | None = None, limit: int = 1
) -> Sequence[Row[Any]]:
    """Instances whose columns have these values, newest first."""
    query = _INSTANCES.where(*_matching(equal))
    if before is not None:
        query = query.where(i.id < before)
    return tx.run(query.order_by(i.id.desc()).limit(limit)).all()


def count(tx: Transaction, equal: Mapping[str, str]) -> int:
    query = select(func.count()).select_from(instances).where(*_matching(equal))
    return int(tx.run(query).scalar_one())


def runs_of(tx: Transaction, instance_id: str) -> list[StepRunRow]:
    runs = [StepRunRow(**row._asdict()) for row in tx.run(_RUNS, instance=instance_id)]
    return sorted(runs, key=lambda run: (run.number, run.attempt))


def escalations_of(tx: Transaction, instance_id: str) -> Sequence[Row[Any]]:
    return tx.run(_ESCALATIONS, instance=instance_id).all()


def log_escalation(tx: Transaction, **values: Any) -> None:
    tx.run(insert(escalations), **values)
