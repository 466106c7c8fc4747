"""Instances as callers read them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property
from typing import Any

from ...store import history
from ...store.rows import Failure, Origin, State, StepRunRow
from ..execute.attempt import trigger_output
from ..runtime import Runtime
from .summary import moment, summary

OVERDUE_AFTER = timedelta(seconds=2)


class InstanceStatus(StrEnum):
    RUNNING = "running"
    WAITING = "waiting"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


class StepStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class StepRun:
    """One attempt of one visit. `input` is the node's config with its references resolved."""

    node: str
    type: str
    visit: int
    attempt: int
    status: StepStatus
    outcome: str | None
    input: dict[str, Any]
    output: dict[str, Any]
    error: Failure | None
    started_at: datetime | None
    finished_at: datetime | None


@dataclass(frozen=True)
class WaitingFor:
    event: str | None
    events: tuple[str, ...]  # with `event`, all that it still listens for
    condition: dict[str, Any] | None
    child: str | None
    turn: bool
    until: datetime | None
    timeout_at: datetime | None
    escalates_at: datetime | None


@dataclass(frozen=True)
class EscalationRun:
    node: str
    visit: int
    level: int
    at: datetime
    error: Failure | None


@dataclass(frozen=True)
class InstanceView:
    """An instance at one moment. `steps` and `escalations` are fetched when first read."""

    id: str
    definition: str
    version: int
    status: InstanceStatus
    node: str
    owner: str | None
    subject: tuple[str, str] | None
    user: str | None
    key: str | None
    input: dict[str, Any]
    trigger: dict[str, Any]
    parent_id: str | None
    failure: Failure | None
    cancel_reason: str | None
    waiting_for: WaitingFor | None
    due_at: datetime | None  # when a worker is next to look at it
    paused: bool  # by itself or with its definition
    summary: str  # where it stands and what it waits for, as a sentence
    held_by: str | None  # the limit or the debounce that keeps it from going on
    deadline: datetime | None
    stalled: str | None  # why workers keep putting it back
    overdue: str | None  # what has not happened, if that look is well past its time
    created_at: datetime
    ended_at: datetime | None
    _version_id: str = field(repr=False, compare=False)
    _steps: Callable[[], list[StepRun]] = field(repr=False, compare=False)
    _escalations: Callable[[], list[EscalationRun]] = field(repr=False, compare=False)

    @cached_property
    def steps(self) -> list[StepRun]:
        """Every attempt in order, the live one last."""
        return self._steps()

    @cached_property
    def escalations(self) -> list[EscalationRun]:
        return self._escalations()

    @property
    def output(self) -> dict[str, Any]:
        """What its `end` gave; empty until it has reached one."""
        last = self.steps[-1] if self.ended_at and self.steps else None
        return last.output if last and last.type == "end" else {}

    @property
    def path(self) -> list[str]:
        """Node ids, one for each visit."""
        path: list[str] = []
        for step in self.steps:  # a move may have renamed the node between two attempts
            path[len(path) - (step.attempt > 1) :] = [step.node]
        return path


def view(runtime: Runtime, row: history.ListedInstance) -> InstanceView:
    origin, state = row.origin, row.state

    def steps() -> list[StepRun]:
        with runtime.transaction() as tx:
            return _steps(origin, state, history.runs_of(tx, state.id))

    def escalations() -> list[EscalationRun]:
        with runtime.transaction() as tx:
            rows = history.escalations_of(tx, state.id)
        return [EscalationRun(r.node, r.visit, r.level, r.at, r.error) for r in rows]

    held_by = _held_by(state, runtime.clock.now())
    return InstanceView(
        id=state.id,
        definition=origin.definition,
        version=row.version or 0,  # gone, if it started while its owner was being erased
        status=InstanceStatus(state.status),
        node=state.node,
        owner=origin.owner or None,
        subject=(origin.subject_type, origin.subject_id) if origin.subject_type else None,
        user=origin.starter,
        key=row.key,
        input=origin.input,
        trigger=origin.trigger,
        parent_id=origin.parent_id,
        failure=state.failure,
        cancel_reason=state.cancel_reason,
        waiting_for=_waiting_for(state),
        due_at=state.due_at,
        paused=state.paused and not state.ended_at,
        summary=_summary(origin, state, held_by),
        held_by=held_by,
        deadline=origin.expires_at,
        stalled=state.stall_reason,
        overdue=_overdue(state, runtime.clock.now()),
        created_at=origin.created_at,
        ended_at=state.ended_at,
        _version_id=origin.version_id,
        _steps=steps,
        _escalations=escalations,
    )


def _held_by(state: State, now: datetime) -> str | None:
    if state.due_at is None:
        return state.permits.held_by if state.permits and not state.token else None
    is_new = state.step_type == "trigger" and state.attempt == 1 and not state.started_at
    if is_new and not (state.sent_at or state.stalled_since) and state.due_at > now:
        return f"its debounce, until {moment(state.due_at)} unless another event comes"
    return None


def _summary(origin: Origin, state: State, held_by: str | None) -> str:
    text = summary(state)
    if held_by and not state.ended_at:
        paused = " It is paused too." if state.paused else ""
        text = f"Is held at {state.node} by {held_by}.{paused}"
    if origin.expires_at and not state.ended_at:
        text += f" Its deadline is {moment(origin.expires_at)}."
    return text


def _overdue(state: State, now: datetime) -> str | None:
    if state.due_at is None or now - state.due_at < OVERDUE_AFTER:
        return None
    if state.sent_at is None:
        return "no sweep has come; beat and a worker must both run, on the same broker"
    return f"no worker has taken it from the queue {state.queue}; they are busy, or none runs"


def _waiting_for(state: State) -> WaitingFor | None:
    wait = state.wait
    if wait is None or state.status != "waiting":
        return None
    escalates_at = state.escalation.due_at if state.escalation else None
    return WaitingFor(
        wait.event,
        tuple(each.event for each in wait.alternatives if each.event),
        wait.condition,
        wait.child,
        wait.turn,
        wait.until,
        wait.timeout_at,
        escalates_at,
    )


def _steps(origin: Origin, state: State, runs: list[StepRunRow]) -> list[StepRun]:
    """As of `state`: attempts that have ended since it was read are left out."""
    live = (state.steps, state.attempt + 1 if state.ended_at else state.attempt)
    steps = [_ended(origin, run) for run in runs if (run.number, run.attempt) < live]
    if not state.ended_at:
        status = "waiting" if state.status == "waiting" else "running" if state.token else "queued"
        steps.append(
            StepRun(
                node=state.node,
                type=state.step_type,
                visit=state.visit,
                attempt=state.attempt,
                status=StepStatus(status),
                outcome=None,
                input=state.live_input or {},
                output=state.live_output or {},
                error=None,
                started_at=state.started_at,
                finished_at=None,
            )
        )
    return steps


def _ended(origin: Origin, run: StepRunRow) -> StepRun:
    triggered = run.step_type == "trigger" and run.status == "completed"
    return StepRun(
        node=run.node,
        type=run.step_type,
        visit=run.visit,
        attempt=run.attempt,
        status=StepStatus(run.status),
        outcome=run.outcome,
        input=run.input or {},
        output=trigger_output(origin) if triggered else run.output or {},
        error=run.error,
        started_at=run.started_at,
        finished_at=run.finished_at,
    )
