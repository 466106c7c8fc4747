"""Failing the instances whose deadline has passed, and cancelling the children that they await."""

from collections import deque
from datetime import timedelta
from functools import partial
from typing import Any

from ...db.connect import DatabaseUnavailable
from ...db.transaction import Transaction
from ...engine.background.backlog import SweepFloors, work_through
from ...engine.runtime import Runtime
from ...engine.state import apply
from ...engine.state import commands as c
from ...store import due, instances
from ...store.children import still_awaited
from ...store.floors import Scan

CANCEL_CHILD = "cancel_child"

_BATCH = 100
_CHILDREN = 100  # that one transaction cancels; the outbox has the rest
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0  # seconds, for a child that is locked


def fail_expired(runtime: Runtime) -> bool:
    """For the sweep. Each has its own transaction."""
    what = "Failing %s at its deadline"
    find = partial(due.past_deadline, floor=runtime.local(SweepFloors)[Scan.DEADLINES])
    return work_through(runtime, what, find, partial(_fail, runtime), _BATCH)


def _fail(runtime: Runtime, instance_id: str, most_children: int = _CHILDREN) -> bool:
    try:
        with runtime.database.open() as tx:
            if instance := due.lock_past_deadline(tx, instance_id):
                apply.command(runtime, tx, instance, c.Expire())
                children = [(each, "parent_expired") for each in still_awaited(tx, instance_id)]
                _cancel(runtime, tx, children, most_children)
    except Exception as error:
        if not most_children or (isinstance(error, DatabaseUnavailable) and not error.conflict):
            raise
    else:
        return instance is not None
    return _fail(runtime, instance_id, 0)  # the fault may be a child's


def cancel_child(runtime: Runtime, payload: dict[str, Any]) -> None:
    """For the outbox: a child that could not be cancelled together with its parent."""
    child = (payload["instance_id"], payload["reason"])
    pause = min(max(2 * payload["pause"], _FIRST_PAUSE), _LONGEST_PAUSE)
    with runtime.database.open() as tx:
        _cancel(runtime, tx, [child], _CHILDREN, pause)


def _cancel(
    runtime: Runtime, tx: Transaction, children: list[tuple[str, str]], most: int, pause: float = 0
) -> None:
    """Each is an id with the reason. It waits for none: the outbox comes back after `pause`."""
    ahead, later = deque(children), []
    for _ in range(most):
        if not ahead:
            break
        child_id, reason = ahead.popleft()
        if child := instances.try_lock(tx, child_id):
            if not child.state.ended_at:
                apply.command(runtime, tx, child, c.Cancel(reason))
                ahead += [(each, "parent_cancelled") for each in still_awaited(tx, child_id)]
        elif any(not row.ended_at for row in instances.standing(tx, [child_id])):
            later.append((child_id, reason))
    entries = [
        (CANCEL_CHILD, {"instance_id": child_id, "reason": reason, "pause": pause})
        for child_id, reason in (*later, *ahead)
    ]
    at = tx.now() + timedelta(seconds=pause) if pause and later else None
    apply.enqueue(runtime, tx, entries, at)
