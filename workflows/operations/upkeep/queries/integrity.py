"""What the deep check reads: a page of instances and all that hangs on them, at one moment."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Executable, Select, Table, bindparam, or_, select, true

from ....db.rows import columns
from ....db.sql import among, fixed, texts
from ....db.transaction import Transaction
from ....features.fanout.tables import fan_outs
from ....store import derived
from ....store.instances import PAUSED
from ....store.permits import permits
from ....store.rows import ANY_SUBJECT, Failure, Permits, RunStatus, Status, Waiting
from ....store.tables import (
    UNMATCHED,
    audit,
    escalations,
    events,
    inbox,
    instances,
    paused_owners,
    step_runs,
    versions,
    waits,
)

i, r, e, w, n, p = instances.c, step_runs.c, events.c, waits.c, inbox.c, permits.c

R = TypeVar("R")

_SNAPSHOT = {"postgresql": "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "sqlite": "BEGIN"}


def freeze(tx: Transaction) -> None:
    """Have all further statements see the same moment. That takes no lock."""
    tx.connection.exec_driver_sql(_SNAPSHOT[tx.dialect])


def _any(query: Select[Any]) -> ColumnElement[bool]:
    """As EXISTS, which a planner might turn into a join over the whole table."""
    return (
        query.limit(fixed(1))
        .correlate_except(*query.columns_clause_froms)
        .scalar_subquery()
        .is_not(None)
    )


def _listed(column: ColumnElement[str]) -> ColumnElement[bool]:
    return among(column, texts("instances"))


class CheckedInstance(NamedTuple):
    id: str
    version_id: str
    owner: str
    status: Status
    ended_at: datetime | None
    failure: Failure | None
    cancel_reason: str | None
    steps: int
    node: str
    step_type: str
    attempt: int
    retries: int
    wait: Waiting | None
    permits: Permits | None
    due_at: datetime | None
    stalled_since: datetime | None
    expires_at: datetime | None
    token: str | None
    worker_id: str | None
    deadline: datetime | None
    paused: bool
    misfiled: bool  # its derived columns differ from what they are derived from


class Run(NamedTuple):
    number: int
    attempt: int
    node: str
    visit: int
    step_type: str
    status: RunStatus
    outcome: str | None


class Move(NamedTuple):
    details: dict[str, Any]  # of its audit entry


class FiredEscalation(NamedTuple):
    node: str
    visit: int
    level: int


class EventName(NamedTuple):
    name: str | None  # None for a taken event that has been pruned since


class FanProgress(NamedTuple):
    number: int
    running: dict[str, int]  # by the child's id


_MISFILED = or_(*(i[name].is_distinct_from(value) for name, value in derived.of(i).items()))
_PAGE = (
    select(*columns(CheckedInstance, instances, paused=PAUSED, misfiled=_MISFILED))
    .where(i.id > bindparam("after"))
    .order_by(i.id)
    .limit(bindparam("limit"))
)


def page(tx: Transaction, after: str, limit: int) -> list[CheckedInstance]:
    return list(map(CheckedInstance._make, tx.rows(_PAGE, after=after, limit=limit)))


class ByInstance(Generic[R]):
    """A query for some instances' rows. It selects the instance's id, and then `kind`'s fields."""

    def __init__(self, kind: type[R], query: Executable) -> None:
        self._kind, self._query = kind, query

    def read(self, tx: Transaction, ids: Sequence[str]) -> dict[str, list[R]]:
        """An instance that has none gets an empty list."""
        found: dict[str, list[R]] = defaultdict(list)
        for row in tx.rows(self._query, instances=ids) if ids else ():
            found[row[0]].append(self._kind(*row[1:]))
        return found


def _rows_of(kind: type, table: Table, **others: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    instance_id = table.c.instance_id
    return select(instance_id, *columns(kind, table, **others)).where(_listed(instance_id))


RUNS = ByInstance(Run, _rows_of(Run, step_runs))
_moves = _rows_of(Move, audit).where(audit.c.action == "instance.moved")
MOVES = ByInstance(Move, _moves.order_by(audit.c.at, audit.c.id))
ESCALATIONS = ByInstance(FiredEscalation, _rows_of(FiredEscalation, escalations))
SUBSCRIPTIONS = ByInstance(EventName, _rows_of(EventName, waits))
_taken_name = select(e.name).where(e.id == n.event_id).scalar_subquery()
TAKEN = ByInstance(EventName, _rows_of(EventName, inbox, name=_taken_name).where(n.taken))
FANS = ByInstance(FanProgress, _rows_of(FanProgress, fan_outs))
_ACTIVE = select(i.id).where(_listed(i.id), i.ended_at.is_(None))

_holder, _holders = permits.alias("holder").c, instances.alias("holders").c
_lives = select(_holders.id).where(
    _holders.id == _holder.instance_id,
    _holders.ended_at.is_(None) | _holders.worker_id.is_not(None),
)
_will_free = select(_holder.id).where(
    _holder.gate == p.gate,
    _holder.granted == true(),
    _holder.expires_at.is_not(None) | _any(_lives),
)
_QUEUED = select(p.instance_id).where(_listed(p.instance_id), ~p.granted, _any(_will_free))

_was_taken = select(n.event_id).where(n.instance_id == i.id, n.event_id == e.id, n.taken)
_fitting = select(e.id).where(
    (e.name == w.name) & (e.owner == w.owner) & e.matched & e.target_id.is_(None),
    (e.committed_by > i.mark) & (e.created_at > i.created_at),
    ~_any(_was_taken),
)
_is_signal = select(e.id).where(
    e.id == n.event_id, e.name == w.name, e.matched, e.target_id == i.id
)
_signals = select(n.event_id).where(n.instance_id == i.id, ~n.taken, _any(_is_signal))
_has_come = (
    ((w.subject == ANY_SUBJECT) & _any(_fitting))
    | _any(_fitting.where(e.subject == w.subject))
    | _any(_signals)
)
# The waits for which a matched event or signal lies untaken. It does not heed a wait's `where`.
_has_overlooked = _any(select(i.id).where(i.id == w.instance_id, _has_come))
OVERLOOKED = ByInstance(EventName, _rows_of(EventName, waits).where(_has_overlooked))


def active(tx: Transaction, ids: Sequence[str]) -> set[str]:
    return {row.id for row in tx.rows(_ACTIVE, instances=ids)} if ids else set()


def queued(tx: Transaction, ids: Sequence[str]) -> set[str]:
    """Those that queue at a limit whose room will be freed."""
    return {row.instance_id for row in tx.rows(_QUEUED, instances=ids)} if ids else set()


def about_to_be_woken(tx: Transaction, instance_id: str) -> bool:
    """Whether a wake-up or a child's end that is meant for it has yet to be matched."""
    meant = (e.target_id == instance_id) | (e.subject == instance_id)
    return tx.run(select(e.id).where(UNMATCHED, meant).limit(1)).first() is not None


def owners_paused(tx: Transaction, owners: Sequence[str]) -> set[str]:
    owner = paused_owners.c.owner
    return set(tx.run(select(owner).where(among(owner, texts("owners"))), owners=owners).scalars())


def versions_beside(tx: Transaction, version_id: str) -> dict[int, str]:
    """The ids of all versions of the same definition, by number."""
    v = versions.c
    whose = select(v.definition_id).where(v.id == version_id).correlate(None).scalar_subquery()
    return {
        row.number: row.id for row in tx.run(select(v.number, v.id).where(v.definition_id == whose))
    }
