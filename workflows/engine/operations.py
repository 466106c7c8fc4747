"""Cancelling and retrying instances."""

from typing import Literal

from ..language.errors import StepwellError
from ..store import instances
from ..store.instances import Instance, Line
from ..store.transaction import Transaction
from . import apply, pauses
from . import commands as c
from .runtime import Runtime

Children = Literal["awaited", "all"]


def not_found(instance_id: str) -> StepwellError:
    return StepwellError("unknown_instance", f'there is no instance "{instance_id}"')


def find(tx: Transaction, instance_id: str, owner: str | None) -> Instance:
    """With `owner`, another's instance is not found."""
    instance = instances.get(tx, instance_id)
    if instance is None or owner not in (None, instance.origin.owner):
        raise not_found(instance_id)
    return instance


def cancel(
    runtime: Runtime, tx: Transaction, instance_id: str, reason: str | None, children: Children
) -> None:
    if not cancel_if_active(runtime, tx, instance_id, reason, children):
        status = find(tx, instance_id, None).state.status
        raise StepwellError(
            "instance_not_cancellable", f"instance {instance_id} has already ended as {status}"
        )


def cancel_if_active(
    runtime: Runtime,
    tx: Transaction,
    instance_id: str,
    reason: str | None,
    children: Children = "awaited",
) -> bool:
    """Locks a parent before its children. A child's start needs its parent's lock to commit."""
    instance = instances.lock(tx, instance_id)
    if instance is None or instance.state.ended_at:
        return False
    apply.command(runtime, tx, instance, c.Cancel(reason))
    _cancel_children(runtime, tx, instance_id, children)
    return True


def _cancel_children(runtime: Runtime, tx: Transaction, parent_id: str, which: Children) -> None:
    for child in instances.children(tx, parent_id):
        if which == "all":  # a child that has ended may have left children running
            if not cancel_if_active(runtime, tx, child.id, "parent_cancelled", which):
                _cancel_children(runtime, tx, child.id, which)
        elif child.awaited and not child.ended_at:
            cancel_if_active(runtime, tx, child.id, "parent_cancelled")


def retry(runtime: Runtime, tx: Transaction, instance_id: str) -> None:
    origin = find(tx, instance_id, None).origin
    pauses.refuse_if_paused(tx, origin.owner)
    others = []
    if runtime.program(tx, origin.version_id).graph.one_per_subject:
        others = instances.lock_line(tx, Line.of(origin))
    instance = instances.lock(tx, instance_id)
    if instance is None:
        raise not_found(instance_id)
    state = instance.state
    if state.failure is None:
        why = f"it is {state.status}, not failed"
    elif not instances.has_failed_attempt(tx, state):
        why = f"no step failed; it ended with {state.failure.code}"
    elif others:
        why = f"{others[0]} is active for the same subject, and one_per_subject allows one"
    else:
        apply.command(runtime, tx, instance, c.Retry())
        return
    raise StepwellError(
        "instance_not_retryable", f"instance {instance_id} cannot be retried: {why}"
    )


def close_cancelled(runtime: Runtime, tx: Transaction, instance_id: str, worker_id: str) -> None:
    """Note that the attempt which a cancel overtook has stopped."""
    instance = instances.get(tx, instance_id)  # no lock: the write is fenced by its revision
    if instance and instance.state.ended_at and instance.state.worker_id == worker_id:
        apply.command(runtime, tx, instance, c.Lost())
