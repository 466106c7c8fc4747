"""Failing the instances whose deadline has passed."""

from ..engine import apply, operations
from ..engine import commands as c
from ..engine.failures import isolated
from ..engine.runtime import Runtime
from ..store import due
from ..store.children import still_awaited

_BATCH = 100


def fail_expired(runtime: Runtime) -> bool:
    """For the sweep. Each has its own transaction, as it may have many children to cancel."""
    with runtime.database.open() as tx:
        expired = due.past_deadline(tx, _BATCH)
    failed = 0
    for instance_id in expired:
        with isolated(f"Failing {instance_id} at its deadline"), runtime.database.open() as tx:
            if instance := due.lock_past_deadline(tx, instance_id):
                apply.command(runtime, tx, instance, c.Expire())
                for child_id in still_awaited(tx, instance_id):
                    operations.cancel_if_active(runtime, tx, child_id, "parent_expired")
                failed += 1
    return len(expired) == _BATCH and failed > 0
