"""What the deep check reads: a page of instances and all that hangs on them, at one moment."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Executable, Select, bindparam, or_, select, true

from ....db.sql import among, fixed, texts
from ....db.transaction import Transaction
from ....features.fanout.tables import fans
from ....store import derived
from ....store.instances import PAUSED
from ....store.permits import permits
from ....store.rows import ANY_SUBJECT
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


_MISFILED = or_(*(i[name].is_distinct_from(value) for name, value in derived.of(i).items()))
_PAGE = (
    select(
        *i["id", "version_id", "owner", "status", "ended_at", "failure", "cancel_reason"],
        *i["steps", "node", "step_type", "visit", "attempt", "retries", "wait", "permits"],
        *i["due_at", "sent_at", "stalled_since", "expires_at", "token", "worker_id", "deadline"],
        PAUSED,
        _MISFILED.label("misfiled"),
    )
    .where(i.id > bindparam("after"))
    .order_by(i.id)
    .limit(bindparam("limit"))
)


def page(tx: Transaction, after: str, limit: int) -> list[Any]:
    return tx.rows(_PAGE, after=after, limit=limit)


def by_instance(tx: Transaction, query: Executable, ids: Sequence[str]) -> dict[str, list[Any]]:
    """The rows of one of the queries below. An instance that has none gets an empty list."""
    found: dict[str, list[Any]] = defaultdict(list)
    for row in tx.rows(query, instances=ids) if ids else ():
        found[row[0]].append(row)
    return found


RUNS = select(
    *r["instance_id", "number", "attempt", "node", "visit", "step_type", "status", "outcome"]
).where(_listed(r.instance_id))
MOVES = (
    select(audit.c.instance_id, audit.c.details)
    .where(_listed(audit.c.instance_id), audit.c.action == "instance.moved")
    .order_by(audit.c.at, audit.c.id)
)
ESCALATIONS = select(*escalations.c["instance_id", "node", "visit", "level"]).where(
    _listed(escalations.c.instance_id)
)
SUBSCRIPTIONS = select(w.instance_id, w.name).where(_listed(w.instance_id))
# The name is None once the event has been pruned.
TAKEN = select(
    n.instance_id, select(e.name).where(e.id == n.event_id).scalar_subquery().label("name")
).where(_listed(n.instance_id), n.taken)
ACTIVE = select(i.id).where(_listed(i.id), i.ended_at.is_(None))
FANS = select(*fans.c["instance_id", "number", "running"]).where(_listed(fans.c.instance_id))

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
QUEUED = select(p.instance_id).where(_listed(p.instance_id), ~p.granted, _any(_will_free))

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
OVERLOOKED = select(w.instance_id, w.name).where(
    _listed(w.instance_id), _any(select(i.id).where(i.id == w.instance_id, _has_come))
)


def about_to_be_woken(tx: Transaction, instance_id: str) -> bool:
    """Whether a nudge or a child's end that is meant for it has yet to be matched."""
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
