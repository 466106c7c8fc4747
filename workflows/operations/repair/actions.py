"""The repairs of one instance. Each takes it locked, refuses before it writes, and is audited."""

from typing import Any

from ...db.transaction import Transaction
from ...engine.audit import By
from ...engine.execute.attempt import Attempt
from ...engine.runtime import Runtime
from ...engine.state import apply, matching, operations
from ...engine.state import commands as c
from ...engine.state.pauses import refuse_if_paused
from ...language.arguments import identifier
from ...language.errors import StepwellError, did_you_mean
from ...language.jsondata import shown
from ...steps.results import Complete, Effect
from ...store import pauses
from ...store.instances import Instance
from ...store.rows import State


def record(tx: Transaction, instance: Instance, by: By, action: str, **details: Any) -> None:
    origin, state = instance
    by.record(tx, action, origin.owner, origin.definition, state.id, node=state.node, **details)


def cancel(
    runtime: Runtime, tx: Transaction, instance: Instance, by: By, children: operations.Children
) -> None:
    state = instance.state
    if not operations.cancel_if_active(runtime, tx, state.id, by.reason, children):
        raise StepwellError(
            "instance_not_cancellable", f"instance {state.id} has already ended as {state.status}"
        )
    record(tx, instance, by, "instance.cancelled")


def retry(runtime: Runtime, tx: Transaction, instance: Instance, by: By) -> None:
    if why := operations.why_not_revivable(runtime, tx, instance):
        raise StepwellError(
            "instance_not_retryable", f"instance {instance.state.id} cannot be retried: {why}"
        )
    pauses.set_paused(tx, instance.state.id, False)  # its pause ended with it
    apply.command(runtime, tx, instance, c.Retry())
    record(tx, instance, by, "instance.retried")


def pause(runtime: Runtime, tx: Transaction, instance: Instance, by: By) -> bool:
    if (state := instance.state).ended_at:
        raise _ended(state)
    if changed := pauses.set_paused(tx, instance.state.id, True):
        if state.permits:  # one that sleeps would keep its slot until its wait ended
            matching.wake(runtime, tx, [state.id])
        record(tx, instance, by, "instance.paused")
    return changed


def resume(runtime: Runtime, tx: Transaction, instance: Instance, by: By) -> bool:
    origin, state = instance
    if changed := pauses.set_paused(tx, state.id, False):
        matching.wake(runtime, tx, [state.id])
        record(tx, instance, by, "instance.resumed")
    elif state.paused and not state.ended_at:
        raise StepwellError(
            "definition_paused",
            f"instance {state.id} is paused with its definition; resume {origin.definition}",
        )
    return changed


def skip(
    runtime: Runtime,
    tx: Transaction,
    instance: Instance,
    by: By,
    outcome: str | None,
    output: dict[str, Any],
    node_id: str | None,
) -> None:
    origin, state = instance
    refuse_if_over(state)
    attempt = Attempt(runtime, runtime.program(tx, origin.version_id), origin, state, {})
    node = attempt.node
    why: str | None
    if node_id not in (None, node.id):
        why = f"it is at {node.id}, not at {identifier(node_id, 'node')}"
    elif node.type in ("trigger", "end"):
        why = f"{node.id} is its {node.type}"
    else:
        why = operations.why_not_revivable(runtime, tx, instance) if state.failure else None
    if why:
        raise StepwellError("step_not_skippable", f"instance {state.id} cannot skip: {why}")
    refuse_if_paused(tx, origin.owner)
    refuse_if_busy(state)
    if outcome is None and len(node.edges) == 1:
        (outcome,) = node.edges
    if not isinstance(outcome, str) or outcome not in node.edges:
        wrong = "needs an outcome" if outcome is None else f"has no edge for {shown(outcome)}"
        hint = did_you_mean(outcome, node.edges) if outcome else ""
        raise StepwellError(
            "unknown_outcome", f"{node.id} {wrong}; it has {', '.join(node.edges)}{hint}"
        )
    if state.failure:
        pauses.set_paused(tx, state.id, False)
    closing = _closing(attempt)
    apply.command(runtime, tx, instance, c.Skip(Complete(outcome, output), closing is not None))
    if closing:
        runtime.performers[type(closing)](attempt, tx, closing)
    if state.wait and state.wait.child:
        operations.cancel_if_active(runtime, tx, state.wait.child, "parent_skipped")
    record(tx, instance, by, "step.skipped", outcome=outcome)


def _closing(attempt: Attempt) -> Effect | None:
    """What a built-in step's cancel hook asks for. A skip does that in its own transaction."""
    step = attempt.runtime.catalogue.get(attempt.node.type)
    asked = step.cancel(attempt.context()) if step and step.cancel_only_tidies else None
    return asked if isinstance(asked, Effect) else None


def refuse_if_over(state: State) -> None:
    if state.ended_at and not state.failure:
        raise _ended(state)


def _ended(state: State) -> StepwellError:
    return StepwellError("instance_ended", f"instance {state.id} is {state.status}")


def refuse_if_busy(state: State) -> None:
    """A claim on a waiting instance is no bar: its worker runs no handler before it commits."""
    if state.token and state.status != "waiting":
        raise StepwellError(
            "instance_busy",
            f"a worker is running {state.node} of instance {state.id};"
            " pause the instance, and try again once that step is over",
        )
