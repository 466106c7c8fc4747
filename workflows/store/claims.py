"""Claiming ready visits: those that a message names, the most urgent, and each owner's in turn."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    Executable,
    Select,
    bindparam,
    func,
    null,
    select,
    update,
)

from ..db.sql import NOW, among, fixed, from_floor, texts
from ..db.transaction import Transaction
from . import derived
from .instances import COLUMNS, UNLOCKED, Instance, from_row, still_paused
from .tables import SENT, URGENT, instances

i = instances.c

_DUE = i.due_at <= NOW
_BY_ID = i.id == bindparam("instance")
_ON_QUEUE = i.queue == bindparam("on_queue")
_BY_PRIORITY = (i.priority.desc(), i.due_at)
_BY_OWNER = (i.owner, i.due_at)


class Lease(NamedTuple):
    """What a claim writes on an instance."""

    token: str
    worker_id: str
    deadline: datetime


def _claim(chosen: Select[Any]) -> Executable:
    return (
        update(instances)
        .where(among(i.id, chosen.scalar_subquery()))
        .values(due_at=null(), sent_at=null(), claimed_at=NOW, revision=i.revision + fixed(1))
        .values(derived.ON_CLAIM)
        .returning(*COLUMNS, NOW.label("now"))
    )


_CLAIM_NAMED = _claim(UNLOCKED.where(among(i.id, texts("instances")), _DUE))

_its_priority = select(i.priority).where(_BY_ID, _DUE).correlate(None).scalar_subquery()
_overtaker = (
    UNLOCKED.where(URGENT, _ON_QUEUE, _DUE, from_floor(i.due_at))
    .where(i.priority > func.coalesce(_its_priority, fixed(0)))
    .order_by(*_BY_PRIORITY)
    .limit(fixed(1))
)
_CLAIM_FIRST = _claim(
    select(
        func.coalesce(_overtaker.scalar_subquery(), UNLOCKED.where(_BY_ID, _DUE).scalar_subquery())
    )
)


def named(tx: Transaction, lease: Lease, instance_ids: Sequence[str]) -> list[Instance]:
    """Claim those that are due."""
    return _claimed(tx, _CLAIM_NAMED, **lease._asdict(), instances=instance_ids)


def first(
    tx: Transaction, lease: Lease, instance_id: str, queue: str | None, floor: datetime
) -> list[Instance]:
    """Claim the queue's first ready visit of higher priority than this one, or else this one."""
    if queue is None:
        return named(tx, lease, [instance_id])
    return _claimed(
        tx, _CLAIM_FIRST, **lease._asdict(), instance=instance_id, on_queue=queue, floor=floor
    )


def _claimed(tx: Transaction, statement: Executable, **values: object) -> list[Instance]:
    if rows := tx.rows(statement, **values):
        tx.observe(rows[0].now)
    claimed = [from_row(row) for row in sorted(rows, key=lambda row: row.id)]
    paused = still_paused(tx, [each.state.id for each in claimed if each.state.paused])
    for each in claimed:
        each.state.paused = each.state.id in paused
    return claimed


class Turn(NamedTuple):
    owner: str
    instance_id: str  # its oldest ready visit


_HEAD = (
    select(i.owner, i.id)
    .where(SENT, _ON_QUEUE, from_floor(i.due_at))
    .order_by(*_BY_OWNER)
    .limit(fixed(1))
)
_NEXT_HEAD = _HEAD.where(i.owner > bindparam("after"))


def next_turn(tx: Transaction, queue: str, after: str, floor: datetime) -> Turn | None:
    """The next owner with a ready visit, going round from the last to the first."""
    rows = tx.rows(_NEXT_HEAD, on_queue=queue, after=after, floor=floor)
    rows = rows or tx.rows(_HEAD, on_queue=queue, floor=floor)
    return Turn(*rows[0]) if rows else None


def disown(tx: Transaction, lease: Lease, instance_id: str | None) -> None:
    """Leave claims to the sweep as though their worker had died."""
    mine = (i.worker_id == lease.worker_id) & (i.token == lease.token)
    if instance_id:
        mine &= i.id == instance_id
    tx.run(update(instances).where(mine).values(worker_id=""))


_HOLD = select(i.id).where(_BY_ID, i.token == bindparam("token")).with_for_update(key_share=True)


def is_held(tx: Transaction, instance_id: str, token: str) -> bool:
    """Check a claim and lock the instance, so that the claim lasts until the commit."""
    return bool(tx.rows(_HOLD, instance=instance_id, token=token))
