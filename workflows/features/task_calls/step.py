"""The `stepwell.task` node. Each attempt makes one call, and waits for its ending."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from sqlalchemy.orm import Session

from ...db.transaction import Transaction
from ...engine.execute.attempt import Attempt
from ...engine.runtime import Runtime
from ...engine.state import operations
from ...engine.state.apply import enqueue
from ...engine.state.program import Program
from ...language.schemas import any_object, closed, of_type, record, shared, text
from ...language.validation import NodeCheck
from ...language.values import is_reference
from ...steps.context import StepContext
from ...steps.contract import StepType
from ...steps.results import Complete, Described, Effect, Fail, Result, Signal, Wait
from . import endings, queries
from .allowed import MAX_NAME, AllowedTasks, not_allowed
from .arguments import read_arguments
from .queries import OPEN, Call

WATCH = "task"
DEFAULT_TIMEOUT = "PT1H"


@dataclass(slots=True)
class CallTask(Effect):
    """Only a dry run is given this: the engine would perform it once a visit, not an attempt."""

    task: str
    arguments: dict[str, Any]
    timeout_at: datetime

    def described(self) -> Described:
        details = {"task": self.task, **self.arguments}
        return Described(f"Calls the task {self.task}", details, self.timeout_at)


class RevokeCall(Effect):
    """End the visit's call, if it is open."""


class TaskStep(StepType):
    key = "stepwell.task"
    label = "Celery task"
    description = "Calls one of the application's Celery tasks, and waits for its result."
    group = "action"
    icon = "cog"
    takes_escalations = True
    has_cancel = True
    config_schema = closed(
        {
            "task": text(MAX_NAME),
            "args": {"type": ["array", "object"], "items": shared("value")},
            "kwargs": {**any_object(), "additionalProperties": shared("value")},
            "timeout": {**shared("duration"), "default": DEFAULT_TIMEOUT},
        },
        "task",
    )
    config_help: Mapping[str, str] = {
        "task": "The name of a task that the application allows.",
        "timeout": "How long one call may take.",
    }
    output_schema = record({"result": {}, "task_id": of_type("string")})

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._allowed = runtime.feature(AllowedTasks)

    def summary(self, config: Mapping[str, Any]) -> Iterator[str]:
        yield f"call {config['task']}"

    def payloads(self, config: Mapping[str, Any]) -> int:
        return 1

    def check(self, config: dict[str, Any], check: NodeCheck) -> None:
        task, args = config["task"], config.get("args", [])
        usable = check.graph.lookup.names("task") or ()
        if task not in usable:
            message = not_allowed(task) + check.report.near(task, usable)
            check.error("task_not_allowed", message, "task", task=task)
        if not (isinstance(args, list) or is_reference(args)):
            message = "must be a list, or a reference to one"
            check.invalid(message, "args", keyword="type", expected="array")
        check.value(args, "args")
        check.value(config.get("kwargs"), "kwargs")
        timeout = check.duration(config["timeout"], "timeout") if "timeout" in config else None
        if timeout and not timeout.nominal:
            check.invalid("must be above zero", "timeout", keyword="exclusiveMinimum", expected=0)

    def handle(self, ctx: StepContext) -> Result:
        if ctx.simulating:
            return self._wanted(ctx)
        with self._runtime.database.open() as tx:
            call = self._standing(tx, ctx)
            if call and call.status == OPEN:
                return _wait(call.id, call.timeout_at)
            if call and call.status == endings.SUCCEEDED:
                return Complete(output={"task_id": call.id, **call.ending})
            origin, state = operations.find(tx, ctx.instance_id, None)
            program = self._runtime.program(tx, origin.version_id)
        number = 1
        if call:
            failure, renewed = _failure(program, ctx, call), call.retries != state.retries
            # An attempt can be lost before it has reported a failure that must not be retried.
            if call.attempt == ctx.attempt or not (failure.retryable or renewed):
                return failure
            number = 1 if renewed else call.number + 1
        self._allowed.find(ctx.graph_node.config["task"], program.owner)
        wanted, call_id = self._wanted(ctx), f"{ctx.idempotency_key}:{ctx.attempt}"
        open_call = partial(self._open, ctx, call_id, wanted, state.retries, number)
        ctx.once(f"call:{ctx.attempt}", open_call)
        return _wait(call_id, wanted.timeout_at)

    def resume(self, ctx: StepContext) -> Result:
        return self.handle(ctx)

    def cancel(self, ctx: StepContext) -> RevokeCall:
        return RevokeCall()

    def _wanted(self, ctx: StepContext) -> CallTask:
        written = ctx.graph_node.config
        arguments = read_arguments(ctx.config, self._runtime.settings.max_payload_bytes)
        timeout_at = ctx.scope.after(ctx.now, written.get("timeout", DEFAULT_TIMEOUT))
        return CallTask(written["task"], arguments, timeout_at)

    def _standing(self, tx: Transaction, ctx: StepContext) -> Call | None:
        """The visit's latest call. One that a dead worker left open becomes this attempt's."""
        call = queries.latest(tx, ctx.instance_id, ctx.key_node, ctx.visit)
        if call is None or call.status != OPEN:
            return call
        if call.attempt < ctx.attempt:
            queries.hand_over(tx, call.id, ctx.attempt)
        if call.timeout_at <= ctx.now:
            why = f"did not answer by {call.timeout_at.isoformat(timespec='seconds')}"
            endings.give_up(self._runtime, tx, call, endings.TIMED_OUT, why)
        return queries.get(tx, call.id)

    def _open(
        self,
        ctx: StepContext,
        call_id: str,
        wanted: CallTask,
        retries: int,
        number: int,
        session: Session,
    ) -> None:
        tx = self._runtime.database.join(session)
        queries.add(
            tx,
            id=call_id,
            instance_id=ctx.instance_id,
            node=ctx.key_node,
            visit=ctx.visit,
            attempt=ctx.attempt,
            retries=retries,
            number=number,
            task=wanted.task,
            arguments=wanted.arguments,
            timeout_at=wanted.timeout_at,
        )
        payload = {"instance_id": ctx.instance_id, "call": call_id}
        enqueue(self._runtime, tx, [(endings.SEND, payload)], owner=ctx.owner or "")


def _failure(program: Program, ctx: StepContext, call: Call) -> Fail:
    """The engine counts attempts afresh after each wait, so the policy is applied to calls."""
    details = {"task": call.task, "task_id": call.id, **call.ending["details"]}
    failure = Fail(call.status, call.ending["message"], details=details)
    may_pass = call.status in (endings.FAILED, endings.TIMED_OUT)
    if may_pass and call.number < program.max_attempts(ctx.graph_node):
        pause = program.backoff(ctx.graph_node, call.number)
        failure.retryable, failure.not_before = True, ctx.now + timedelta(seconds=pause)
    return failure


def _wait(call_id: str, timeout_at: datetime) -> Wait:
    return Wait(watch=WATCH, timeout_at=timeout_at, output={"task_id": call_id})


def has_ended(attempt: Attempt) -> Signal | None:
    with attempt.runtime.database.open() as tx:
        return None if _open_call(attempt, tx) else Signal("event")


def revoke(attempt: Attempt, tx: Transaction, _: RevokeCall) -> Complete:
    if call := _open_call(attempt, tx):
        endings.give_up(attempt.runtime, tx, call, endings.REVOKED, "was revoked")
    return Complete()


def _open_call(attempt: Attempt, tx: Transaction) -> Call | None:
    call = queries.latest(tx, attempt.state.id, attempt.key_node, attempt.state.visit)
    return call if call and call.status == OPEN else None
