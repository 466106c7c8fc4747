"""Reading instances, their step log and their escalations, for people.

Each filter's index goes on with the phase and the start time. A page merges one short range of it
for each phase, so one index serves the filter alone, with a status and with times.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime
from operator import gt, lt
from typing import Any, NamedTuple, cast

import msgspec
from sqlalchemy import (
    ColumnElement,
    Select,
    and_,
    asc,
    bindparam,
    case,
    desc,
    exists,
    false,
    func,
    insert,
    literal_column,
    or_,
    select,
    true,
    union_all,
)
from ulid import ULID

from ..db.rows import columns, each
from ..db.sql import among
from ..db.transaction import Transaction
from ..language.errors import StepwellError
from .instances import ACTIVE, COLUMNS, PAUSED, from_row
from .rows import Failure, Origin, State, StepRunRow
from .tables import (
    DEFINITION_PAUSED,
    HAS_OWNER,
    HAS_SUBJECT,
    PAUSED_ITSELF,
    RESTING,
    SENT,
    UNSENT,
    escalations,
    instances,
    step_runs,
    versions,
)

i, r = instances.c, step_runs.c


class ListedInstance(NamedTuple):
    origin: Origin
    state: State
    key: str | None
    version: int | None  # its number; None once the version has been erased

    @property
    def id(self) -> str:
        return self.state.id


class EscalationRow(NamedTuple):
    node: str
    visit: int
    level: int
    at: datetime
    error: Failure | None


_number = select(versions.c.number).where(versions.c.id == i.version_id).scalar_subquery()
_INSTANCES = select(*COLUMNS, i.key, _number.label("version"))
_ONE = _INSTANCES.where(i.id == bindparam("instance"))
_RUNS = select(step_runs).where(r.instance_id == bindparam("instance"))
_ESCALATIONS = (
    select(*columns(EscalationRow, escalations))
    .where(escalations.c.instance_id == bindparam("instance"))
    .order_by(escalations.c.at, escalations.c.level)
)


_LIVE, ENDINGS = ("running", "waiting", "claimed"), ("completed", "failed", "cancelled")
_MOVING = ("running", "claimed")
_INDEXED = ("definition", "owner", "subject_id", "key", "failure_code")
_INDEXED_AT_REST = ("node", "version_id")
_NARROW = {"id", "ids", "search", "parent_id", "ended_since"}
_FLAGS = {"active", "paused"}


def _unindexed(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """Opaque to the planner, which would sort all matches where it expected few."""
    return case((condition, true()), else_=false())


# The second costs nothing while no definition is paused.
_PAUSES: list[ColumnElement[bool]] = [
    PAUSED_ITSELF,
    ~PAUSED_ITSELF & exists().where(DEFINITION_PAUSED) & _unindexed(PAUSED.element),
]


def _clause(name: str, value: object, *, resting: bool) -> ColumnElement[bool]:
    match name:
        case "ids":
            return i.id.in_(cast(list[str], value))
        case "search":
            about = HAS_SUBJECT & (i.subject_id == value)
            return (i.id == str(value).lower()) | (i.key == value) | about
        case "since":
            return i.created_at >= value
        case "until":
            return i.created_at < value
        case "ended_since":
            return i.ended_at >= value
        case "ended_until":
            return i.ended_at < value
        case "due_by":
            return (i.due_at <= value) & _unindexed(~PAUSED.element)
        case "failure_code":
            return i.failure_head == msgspec.json.encode({"code": value}).decode().removesuffix("}")
        case "node" if resting:
            return i.resting_node == value
        case "version_id" if resting:
            return RESTING & (i.version_id == value)
        case "node" | "version_id":
            return _unindexed(i[name] == value)
        case "owner" if value:
            return HAS_OWNER & (i.owner == value)
        case "subject_id" if value:
            return HAS_SUBJECT & (i.subject_id == value)
    return i[name] == value


def _phases(equal: Mapping[str, Any]) -> list[str]:
    phases = list(_LIVE if equal.keys() & _FLAGS else _LIVE + ENDINGS)
    for status in filter(None, (equal.get("status"), "failure_code" in equal and "failed")):
        phases = [
            phase for phase in phases if phase == status or (phase == "claimed" and status in _LIVE)
        ]
    return phases


def _filter(equal: Mapping[str, Any]) -> ColumnElement[bool]:
    """For instances that are found by another index, so that the phase is only a filter."""
    clauses = [_clause(name, equal[name], resting=False) for name in equal if name not in _FLAGS]
    ways = _PAUSES if "paused" in equal else [true()]
    return and_((i.phase + "").in_(_phases(equal)), or_(*ways), *clauses)


def matching(equal: Mapping[str, Any]) -> list[ColumnElement[bool]]:
    """Conditions that share the matching instances among them, each one range of an index.

    Keys are columns, or `since`, `until` (excluded), `ended_since`, `ended_until`, `due_by`,
    `active`, `paused`, `failure_code`, `ids` or `search`.
    """
    given = {name: value for name, value in equal.items() if name not in _FLAGS}
    phases = _phases(equal)
    if "due_by" in equal:
        return [part & _filter(equal) for part in (SENT, UNSENT)]
    if equal.keys() & _NARROW or not phases:
        return [_filter(equal)]
    ways = _PAUSES if "paused" in equal else [true()]
    ranges: list[ColumnElement[bool]] = []
    for phase in phases:
        resting = phase not in _MOVING
        clauses = [
            _clause(name, value, resting=resting)
            for name, value in given.items()
            if name != "status" or phase == "claimed"  # or a planner would count it twice
        ]
        if not any(map(equal.get, _INDEXED + _INDEXED_AT_REST if resting else _INDEXED)):
            clauses.append(ACTIVE if phase in _LIVE else ~ACTIVE)
        ranges += (and_(i.phase == literal_column(f"'{phase}'"), way, *clauses) for way in ways)
    return ranges


def _readings(tx: Transaction, text: str) -> Iterator[dict[str, str]]:
    """The filters that a searched text could stand for, and that some instance fits."""
    for name, value in (("id", text.lower()), ("key", text)):
        if tx.search(select(func.min(i.phase)).where(i[name] == value)).scalar():
            yield {name: value}
    next_type = select(func.min(i.subject_type)).where(HAS_SUBJECT, i.subject_id == text)
    kind = ""
    while kind := tx.search(next_type.where(i.subject_type > kind)).scalar() or "":
        yield {"subject_type": kind, "subject_id": text}


def _ranges(tx: Transaction, equal: Mapping[str, Any]) -> list[ColumnElement[bool]]:
    """As `matching`, with a search split among the indexes, since thousands may share a key."""
    rest = {name: value for name, value in equal.items() if name != "search"}
    if "search" not in equal or rest.keys() & {*_NARROW, "key", "subject_id"}:
        return matching(equal)
    ranges: list[ColumnElement[bool]] = []
    not_yet_found: list[ColumnElement[bool]] = []
    for reading in _readings(tx, equal["search"]):
        ranges += (and_(part, *not_yet_found) for part in matching(rest | reading))
        not_yet_found.append(~_unindexed(and_(*(i[k] == v for k, v in reading.items()))))
    return ranges or [false()]


def _start_of(tx: Transaction, instance_id: str) -> datetime:
    """One that has been deleted meanwhile is placed by the time in its id."""
    started: datetime | None = tx.run(select(i.created_at).where(i.id == instance_id)).scalar()
    if started:
        return started
    try:
        return ULID.from_str(instance_id.upper()).datetime
    except (ValueError, OverflowError):
        raise StepwellError("unknown_instance", f'there is no instance "{instance_id}"') from None


def _page(
    tx: Transaction, equal: Mapping[str, Any], last: str | None, limit: int, *, newest_first: bool
) -> Select[Any]:
    """The ids that follow `last`."""
    way, onward = (desc, lt) if newest_first else (asc, gt)
    query = select(i.id, i.created_at).order_by(way(i.created_at), way(i.id)).limit(limit)
    if last is not None:
        start = _start_of(tx, last)
        query = query.where(
            ~onward(start, i.created_at), onward(i.created_at, start) | onward(i.id, last)
        )
    heads = (select(query.where(part).correlate(None).subquery()) for part in _ranges(tx, equal))
    merged = union_all(*heads).subquery()
    return select(merged.c.id).order_by(way(merged.c.created_at), way(merged.c.id)).limit(limit)


def find(
    tx: Transaction, equal: Mapping[str, Any], *, before: str | None = None, limit: int = 1
) -> list[ListedInstance]:
    """Instances whose columns have these values, newest first."""
    if equal.keys() == {"id"}:
        rows = tx.run(_ONE, instance=equal["id"])
    elif "id" in equal:
        rows = tx.run(_INSTANCES.where(*matching(equal)))
    else:
        page = _page(tx, equal, before, limit, newest_first=True).scalar_subquery()
        query = _INSTANCES.where(among(i.id, page)).order_by(i.created_at.desc(), i.id.desc())
        rows = tx.search(query)
    return [ListedInstance(*from_row(row), row.key, row.version) for row in rows]


def ids(
    tx: Transaction, equal: Mapping[str, Any], *, after: str | None = None, limit: int
) -> list[str]:
    """As `find`, but only the ids, and oldest first."""
    return list(tx.search(_page(tx, equal, after, limit, newest_first=False)).scalars())


class Fit:
    """Holds one instance after another against the same filters. Building that costs the most."""

    def __init__(self, equal: Mapping[str, Any]) -> None:
        # As one opaque value, so that no plan reaches the row but by its id.
        self._query = select(_unindexed(_filter(equal))).where(i.id == bindparam("instance"))
        self.can_have_failed = "failed" in _phases(equal)

    def __call__(self, tx: Transaction, instance_id: str) -> bool:
        return bool(tx.run(self._query, instance=instance_id).scalar())


def count(tx: Transaction, equal: Mapping[str, Any], up_to: int | None = None) -> int:
    ranges = _ranges(tx, equal)
    if up_to is not None:
        rows = union_all(*(select(i.phase).where(part) for part in ranges)).limit(up_to)
        return int(tx.search(select(func.count()).select_from(rows.subquery())).scalar_one())
    counts = (select(func.count()).select_from(instances).where(part) for part in ranges)
    return sum(tx.search(union_all(*counts)).scalars())


def runs_of(tx: Transaction, instance_id: str) -> list[StepRunRow]:
    runs = each(StepRunRow, tx.run(_RUNS, instance=instance_id))
    return sorted(runs, key=lambda run: (run.number, run.attempt))


def escalations_of(tx: Transaction, instance_id: str) -> list[EscalationRow]:
    return each(EscalationRow, tx.run(_ESCALATIONS, instance=instance_id))


def log_escalation(tx: Transaction, **values: Any) -> None:
    tx.run(insert(escalations), **values)
