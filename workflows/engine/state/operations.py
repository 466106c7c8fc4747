"""Finding, locking and cancelling instances."""

from typing import Literal

from ...db.transaction import Transaction
from ...language.errors import StepwellError
from ...store import instances
from ...store.children import children_of, still_awaited
from ...store.instances import Instance, Line
from ...store.rows import Origin
from ..runtime import Runtime
from . import apply, pauses
from . import commands as c

Children = Literal["awaited", "all"]
ERASED = "erased"  # the reason with which an erasure cancels


def not_found(instance_id: str) -> StepwellError:
    return StepwellError("unknown_instance", f'there is no instance "{instance_id}"')


def find(tx: Transaction, instance_id: str, owner: str | None) -> Instance:
    """With `owner`, another's instance is not found."""
    instance = instances.get(tx, instance_id)
    if instance is None or owner not in (None, instance.origin.owner):
        raise not_found(instance_id)
    return instance


def cancel_if_active(
    runtime: Runtime,
    tx: Transaction,
    instance_id: str,
    reason: str | None,
    children: Children = "awaited",
) -> bool:
    """Locks a parent before its children. A child's start needs its parent's lock to commit."""
    if cancelled := _cancel(runtime, tx, instance_id, reason):
        _cancel_children(runtime, tx, instance_id, children)
    return cancelled


def _cancel(runtime: Runtime, tx: Transaction, instance_id: str, reason: str | None) -> bool:
    instance = instances.lock(tx, instance_id)
    if instance is None or instance.state.ended_at:
        return False
    apply.command(runtime, tx, instance, c.Cancel(reason))
    return True


def _cancel_children(runtime: Runtime, tx: Transaction, parent_id: str, which: Children) -> None:
    if which == "awaited":
        for child_id in still_awaited(tx, parent_id):
            cancel_if_active(runtime, tx, child_id, "parent_cancelled")
        return
    parents = [parent_id]
    while generation := children_of(tx, parents):  # one that has ended may have left some running
        for child in generation:
            if not child.ended_at:
                _cancel(runtime, tx, child.id, "parent_cancelled")
        parents = [child.id for child in generation]


def lock(runtime: Runtime, tx: Transaction, instance_id: str, owner: str | None = None) -> Instance:
    """The lock of a failed instance's line comes first, as reviving it needs both."""
    origin, state = find(tx, instance_id, owner)
    if state.failure:
        _active_in_line(runtime, tx, origin)
    instance = instances.lock(tx, instance_id)
    if instance is None:
        raise not_found(instance_id)
    return instance


def why_not_revivable(runtime: Runtime, tx: Transaction, locked: Instance) -> str | None:
    origin, state = locked
    pauses.refuse_if_paused(tx, origin.owner)
    if state.failure is None:
        return f"it is {state.status}, not failed"
    if not instances.has_failed_attempt(tx, state):
        return f"no step failed; it ended with {state.failure.code}"
    if others := _active_in_line(runtime, tx, origin):
        return f"{others[0]} is active for the same subject, and one_per_subject allows one"
    return None


def _active_in_line(runtime: Runtime, tx: Transaction, origin: Origin) -> list[str]:
    limited = runtime.program(tx, origin.version_id).graph.one_per_subject
    return instances.lock_line(tx, Line.of(origin)) if limited else []


def close_cancelled(runtime: Runtime, tx: Transaction, instance_id: str, worker_id: str) -> None:
    """Note that the attempt which a cancel overtook has stopped."""
    instance = instances.get(tx, instance_id)  # no lock: the write is fenced by its revision
    if instance and instance.state.ended_at and instance.state.worker_id == worker_id:
        apply.command(runtime, tx, instance, c.Lost())
