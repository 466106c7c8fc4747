"""The visits that fan out, and their items. Checking a fan-out reads rows by primary key only."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import (
    bindparam,
    insert,
    select,
    update,
)

from ...db.rows import columns, each, first
from ...db.sql import listed
from ...db.transaction import Transaction
from ...store.instances import Instance
from ...store.rows import Failure, State, names_of
from ...store.tables import instances, step_runs
from .tables import Plan, fan_outs, items

ItemStatus = Literal["not_started", "running", "completed", "failed", "cancelled"]
ERASED_ITEM = "[erased]"  # in place of the id of a subject that was erased before its turn


class FanOut(Struct):
    """One visit's progress. Items start in order, so `taken` is also the next one's position."""

    instance_id: str
    number: int  # the visit's place in the instance's path, which no move changes
    visit: int
    plan: Plan
    total: int
    running: dict[str, int] = {}  # each child's position
    taken: int = 0
    completed: int = 0
    failed: int = 0
    erased: int = 0  # of the failed
    result_bytes: int = 0
    winner: int | None = None  # with `first_wins`
    outcome: str | None = None

    @property
    def must_stop(self) -> bool:
        """Not for a child that was erased, whose siblings are about others."""
        return self.plan.stop_on_failure and self.failed > self.erased


class Change(Struct):
    """Where an item stands now."""

    position: int
    status: ItemStatus
    child_id: str | None
    output: dict[str, Any] | None = None
    failure: Failure | None = None


class UpcomingItem(NamedTuple):
    position: int
    item: Any  # JSON


class RevivedItem(NamedTuple):
    position: int
    child_id: str


class Item(NamedTuple):
    position: int
    item: Any  # JSON
    status: ItemStatus
    child_id: str | None
    output: dict[str, Any] | None
    failure: Failure | None


f, t = fan_outs.c, items.c

_FAN_OUT = (f.instance_id == bindparam("instance")) & (f.number == bindparam("fan_out"))
_ITEMS = (t.instance_id == bindparam("instance")) & (t.number == bindparam("fan_out"))
_GET = select(fan_outs).where(_FAN_OUT)
_SAVE = update(fan_outs).where(_FAN_OUT)
_CHANGE = update(items).where(_ITEMS, t.position == bindparam("at"))
_NEXT = (
    select(*columns(UpcomingItem, items))
    .where(_ITEMS, t.position >= bindparam("first"), t.position < bindparam("beyond"))
    .order_by(t.position)
)
_PROGRESS = (
    "running",
    "taken",
    "completed",
    "failed",
    "erased",
    "result_bytes",
    "winner",
    "outcome",
)


def _key(fan_out: FanOut) -> dict[str, Any]:
    return {"instance": fan_out.instance_id, "fan_out": fan_out.number}


def create(tx: Transaction, fan_out: FanOut, values: Sequence[Any]) -> None:
    tx.run(insert(fan_outs), **asdict(fan_out))
    row = {"instance_id": fan_out.instance_id, "number": fan_out.number, "status": "not_started"}
    tx.run_many(insert(items), [row | {"position": n, "item": x} for n, x in enumerate(values)])


def get(tx: Transaction, state: State) -> FanOut | None:
    """That of the live visit."""
    return first(FanOut, tx.run(_GET, instance=state.id, fan_out=state.steps))


def latest(
    tx: Transaction, instance: Instance, node: str | None, visit: int | None
) -> FanOut | None:
    origin, state = instance
    query = select(fan_outs).where(f.instance_id == state.id).order_by(f.number.desc()).limit(1)
    if node is not None:
        r = step_runs.c
        ran = select(r.number).where(
            r.instance_id == state.id, listed(r.node, names_of(origin, node))
        )
        live = [state.steps] if state.node == node else []
        query = query.where(f.number.in_(ran) | f.number.in_(live))
    return first(FanOut, tx.run(query if visit is None else query.where(f.visit == visit)))


def save(tx: Transaction, fan_out: FanOut, changes: Sequence[Change]) -> None:
    rows = [_key(fan_out) | asdict(change) for change in changes]
    for row in rows:
        row["at"] = row.pop("position")
    tx.run_many(_CHANGE, rows)
    tx.run(_SAVE, **_key(fan_out), **{name: getattr(fan_out, name) for name in _PROGRESS})


def upcoming(tx: Transaction, fan_out: FanOut, count: int) -> list[UpcomingItem]:
    """The items that are next to start."""
    found = tx.run(_NEXT, **_key(fan_out), first=fan_out.taken, beyond=fan_out.taken + count)
    return each(UpcomingItem, found)


def revived(tx: Transaction, fan_out: FanOut) -> list[RevivedItem]:
    """The failed items whose child has been repaired since."""
    status = select(instances.c.status).where(instances.c.id == t.child_id).scalar_subquery()
    query = select(*columns(RevivedItem, items)).where(
        _ITEMS, t.status == "failed", status.not_in(("failed", "cancelled"))
    )
    return each(RevivedItem, tx.run(query, **_key(fan_out)))


def outputs(tx: Transaction, fan_out: FanOut) -> list[dict[str, Any] | None]:
    return list(
        tx.run(select(t.output).where(_ITEMS).order_by(t.position), **_key(fan_out)).scalars()
    )


def page(
    tx: Transaction, fan_out: FanOut, status: str | None, after: int, limit: int
) -> list[Item]:
    query = select(*columns(Item, items)).where(_ITEMS, t.position > after)
    query = query.where(t.status == status) if status else query
    return each(Item, tx.run(query.order_by(t.position).limit(limit), **_key(fan_out)))
