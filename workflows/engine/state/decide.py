"""The transition function: no I/O, no clock, no randomness."""

import zlib
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from ...language.errors import StepwellError
from ...language.names import ERROR
from ...language.scope import Scope
from ...steps.results import End
from ...store.rows import (
    Ancestor,
    Escalation,
    Failure,
    Origin,
    RunStatus,
    State,
    Status,
    StepRunRow,
    Waiting,
    subject_key,
)
from ..read.summary import moment
from . import commands as c
from . import limits
from .program import Program

# These are rare, and may be decided by a process that has none of the application's listeners.
_ALWAYS_ANNOUNCED = ("instance.failed", "instance.cancelled", "instance.retried")
_RECENT_VISITS = 32


def decide(
    program: Program, origin: Origin, state: State, command: c.Command, now: datetime
) -> c.Transition:
    """A state whose `token` is still set goes on in the same worker; any other is let go."""
    if isinstance(command, c.PutBack):
        return put_back(origin, state, command.reason, now)
    if state.stalled_since and not isinstance(command, c.Begin | c.Hold | c.Release | c.Move):
        state = replace(state, stalled_since=None, stall_reason=None)
    decision = _Decision(program, origin, state, now)
    try:
        _RULES[type(command)](decision, command)
    except StepwellError as error:  # a due time that the calendar cannot give
        decision = _Decision(program, origin, state, now)
        decision.failed(c.Failed(Failure(error.code, error.message)))
    if state.permits:
        limits.account(program, state, command, decision.transition)
    if not (decision.state.token or decision.state.ended_at):
        decision.state.priority = program.priority(program.graph.nodes[decision.state.node])
    return decision.transition


def put_back(origin: Origin, state: State, reason: str, now: datetime) -> c.Transition:
    """Needs no program, since what this process lacks may be the means to compile it."""
    since = state.stalled_since or now
    pause = min(max((now - since) / 4, timedelta(seconds=0.5)), timedelta(minutes=1))
    state = replace(state, stalled_since=since, stall_reason=reason)
    _let_go(state, None if state.ended_at else now + pause)
    transition = c.Transition(origin, state)
    limits.free(transition, "attempt", *(("instance",) if state.ended_at else ()))
    return transition


def _let_go(state: State, due_at: datetime | None) -> None:
    state.token = state.worker_id = state.deadline = state.sent_at = None
    state.due_at, state.running = due_at, False


class _Decision:
    __slots__ = ("node", "now", "origin", "program", "state", "transition")

    def __init__(self, program: Program, origin: Origin, state: State, now: datetime) -> None:
        self.program, self.origin, self.now = program, origin, now
        self.state = replace(state)
        self.node = program.graph.nodes[state.node]
        self.transition = c.Transition(origin, self.state)

    # Attempts

    def begin(self, _: c.Begin | c.Hold) -> None:
        state = self.state
        if state.started_at is None:
            state.started_at = self.now
            if self.node.type == "trigger":
                if state.attempt == 1:
                    self._announce("instance.started")
            elif self.node.type != "end":
                self._announce("step.started", visit=state.visit, attempt=state.attempt)

    def completed(self, command: c.Completed) -> None:
        result = command.result
        if isinstance(result, End):
            self._log("completed", outcome="end", input=command.input, output=result.output or None)
            if result.failed:
                self._fail(Failure("ended_by_graph", result.reason or "the graph ended as failed"))
            else:
                self._end("completed")
                self._announce("instance.completed")
            return
        self._log("completed", outcome=result.outcome, input=command.input, output=result.output)
        self._leave(result.outcome)

    def _leave(self, outcome: str, *, failed: bool = False) -> None:
        target = self.node.edges[outcome]
        if self.node.type != "trigger" and not failed:
            self._announce("step.completed", visit=self.state.visit, outcome=outcome)
        if self.state.steps >= self.program.max_steps:
            message = f"visiting {target} would exceed the limit of {self.program.max_steps} steps"
            self._fail(Failure("step_limit_exceeded", message))
        else:
            self._enter(target)

    def failed(self, command: c.Failed) -> None:
        state, failure = self.state, command.failure
        made = state.attempt - state.first_attempt + 1
        retry_at = self._retry_at(command, made)
        step = self.program.catalogue.get(self.node.type)
        caught = retry_at is None and self.program.catches(self.node)
        outcome, output = None, state.live_output
        if caught:
            outcome = ERROR
            output = (output or {}) | {"code": failure.code, "message": failure.message}
        self._log("failed", input=command.input, outcome=outcome, output=output, error=failure)
        self._announce(
            "step.failed",
            visit=state.visit,
            attempt=state.attempt,
            code=failure.code,
            message=failure.message,
            will_retry=retry_at is not None,
        )
        if retry_at is not None:
            self._next_attempt()
            _let_go(state, retry_at)
            return
        if (step and step.cancel_on_failure) or (caught and self._has_something_open()):
            self._call_cancel_hook()
        if caught:
            self._stop_waiting()
            self._leave(ERROR, failed=True)
        else:
            self._fail(failure)

    def _retry_at(self, command: c.Failed, attempts_made: int) -> datetime | None:
        if not command.retryable or attempts_made >= self.program.max_attempts(self.node):
            return None
        state = self.state
        spread = zlib.crc32(f"{state.id}{state.steps}:{attempts_made}".encode()) / 2**32
        pause = self.program.backoff(self.node, attempts_made)
        due = self.now + timedelta(seconds=pause * (1 + self.program.settings.jitter * spread))
        return max(due, command.not_before or due)

    def _next_attempt(self) -> None:
        """The wait, its signal and the output so far stay: a failed resume is retried as one."""
        state = self.state
        state.status = "running"
        state.attempt += 1
        state.first_started_at = state.first_started_at or state.started_at
        state.started_at = None

    def _enter(self, node_id: str) -> None:
        state, node = self.state, self.program.graph.nodes[node_id]
        state.node, state.step_type, state.queue = node.id, node.type, self.program.queue(node)
        state.steps += 1
        state.visit = state.attempt = state.first_attempt = 1
        recent = state.recent_visits or {}
        before = recent.get(node.id) or (state.visits or {}).get(node.id, 0)
        if node.on_cycle or before:
            state.visit = before + 1
            state.recent_visits = recent | {node.id: state.visit}
            if len(recent) >= _RECENT_VISITS:
                state.visits, state.recent_visits = state.all_visits, None
        state.started_at = state.first_started_at = None
        state.live_input = state.live_output = state.signal = state.escalation = None
        state.running = state.alone = False

    def _log(self, status: RunStatus, **values: Any) -> None:
        state = self.state
        values["input"] = state.live_input or values.get("input")
        self.transition.runs.append(
            StepRunRow(
                instance_id=state.id,
                node=state.node,
                visit=state.visit,
                attempt=state.attempt,
                number=state.steps,
                step_type=state.step_type,
                status=status,
                started_at=state.started_at,
                finished_at=self.now,
                **values,
            )
        )

    # Waits

    def waits(self, command: c.Waits) -> None:
        state, wait = self.state, command.wait
        state.status, state.wait, state.signal = "waiting", wait, None
        state.live_input, state.live_output = state.live_input or command.input, command.output
        state.running = False
        state.escalation = command.escalation or state.escalation
        self._announce("instance.waiting", event=wait.event)
        if wait.subscription:
            # The worker goes on: what it looks for after this commit, nothing can slip past.
            self._subscribe(wait)
        else:
            self.still_waiting(c.StillWaiting([], None))

    def still_waiting(self, command: c.StillWaiting) -> None:
        state, wait = self.state, self.state.wait
        assert wait is not None
        state.status, state.wait, state.alone = "waiting", replace(wait, probed=True), False
        state.first_attempt = state.attempt  # errors days apart do not add up
        state.escalation = command.escalation or state.escalation
        if command.declined:
            self._write(c.DeclineEvents(command.declined))
        poll_at = wait.poll and self._after(self.now, wait.poll)
        escalate_at = state.escalation.due_at if state.escalation else None
        times = (wait.until, wait.timeout_at, poll_at, escalate_at)
        _let_go(self.state, min(filter(None, times), default=None))

    def held(self, _: c.Held) -> None:
        if self.state.wait:
            self.state.status = "waiting"
        self.state.stalled_since = self.now  # by which a resume finds it
        _let_go(self.state, None)

    def deferred(self, _: c.Deferred) -> None:
        _let_go(self.state, None)

    def fired(self, command: c.Fired) -> None:
        state = self.state
        self._stop_waiting()
        state.signal, state.running = command.signal, False
        state.mark = max(state.mark, command.at or state.mark)
        state.chain = state.chain if command.chain is None else command.chain
        if command.event_id:
            self._write(c.TakeEvent(command.event_id))
        self._announce("instance.resumed", signal=command.signal.kind)

    def escalated(self, command: c.Escalated) -> None:
        """A level that fails for good is recorded, and the chain goes on to the next."""
        state, current, failed = self.state, self.state.escalation, command.failed
        assert current is not None
        if failed and (retry_at := self._retry_at(failed, current.attempt)):
            state.escalation = Escalation(current.level, retry_at, current.attempt + 1)
            return
        place = {"node": state.node, "visit": state.visit, "attempt": state.attempt}
        error = failed and failed.failure
        self._write(
            c.LogEscalation(place | {"level": current.level, "at": self.now, "error": error})
        )
        if error:
            self._announce("escalation.failed", level=current.level, code=error.code)
        else:
            actions = self.node.escalations[current.level - 1]["actions"]
            kinds = [action["type"] for action in actions]
            self._announce("escalation.triggered", level=current.level, actions=kinds)
        state.escalation = command.following
        state.live_output = (state.live_output or {}) | command.output

    def _after(self, start: datetime, duration: Any) -> datetime:
        return Scope(self.program.graph, self.now, input={}, trigger={}).after(start, duration)

    def _subscribe(self, wait: Waiting) -> None:
        for each in wait.alternatives:
            self._write(c.Subscribe(each.subscription))

    def _stop_waiting(self) -> None:
        self._unsubscribe()
        self.state.status, self.state.wait = "running", None

    def _unsubscribe(self) -> None:
        if self.state.wait and self.state.wait.subscription:
            self._write(c.Subscribe(None))

    # Claims

    def hold(self, command: c.Hold) -> None:
        state = self.state
        state.token, state.worker_id, state.deadline = command.lease
        state.running = command.running
        if command.running:
            self.begin(command)

    def release(self, _: c.Release) -> None:
        self.state.queue = self.program.queue(self.node)
        _let_go(self.state, self.now)

    def lost(self, _: c.Lost) -> None:
        state = self.state
        if state.ended_at:  # cancelled under a running attempt, which may have done more since
            _let_go(self.state, None)
            self._call_cancel_hook()
            return
        state.alone = True
        if not state.running:
            _let_go(self.state, self.now)
        elif state.deadline and state.deadline < self.now:
            self.failed(timed_out(self.program.timeout(self.node)))
        else:
            failure = Failure("lease_expired", "the worker died or lost touch during the attempt")
            self.failed(c.Failed(failure, retryable=True))
        if state.token:  # it has gone on by an error edge
            _let_go(state, self.now)

    # Endings

    def cancel(self, command: c.Cancel) -> None:
        self._break_off("cancelled")
        self.state.cancel_reason = command.reason
        self._announce("instance.cancelled", reason=command.reason)

    def expire(self, _: c.Expire) -> None:
        assert self.origin.expires_at is not None
        self._break_off("failed")
        message = f"it had not ended by its deadline, {moment(self.origin.expires_at)}"
        self._blame(Failure("deadline_exceeded", message))

    def _break_off(self, status: Status) -> None:
        state = self.state
        worker_id, deadline = state.worker_id, state.deadline
        self._log("cancelled", output=state.live_output)
        self._call_cancel_hook()
        self._end(status)
        state.worker_id, state.deadline = worker_id, deadline  # until `lost` closes the attempt

    def _revive(self) -> None:
        """A deadline that passed while it lay failed would only undo the repair."""
        self._next_attempt()
        self.state.failure = self.state.ended_at = None
        if self.origin.expires_at and self.origin.expires_at <= self.now:
            self._write(c.LiftDeadline())

    def retry(self, _: c.Retry) -> None:
        state = self.state
        self._revive()
        state.first_attempt, state.retries = state.attempt, state.retries + 1
        state.first_started_at = None
        if state.wait and state.wait.subscription:
            state.wait = replace(state.wait, probed=False)
            self._subscribe(state.wait)
        _let_go(self.state, self.now)
        self._announce("instance.retried")

    def skip(self, command: c.Skip) -> None:
        state, result = self.state, command.result
        if self._has_something_open() and not command.tidied:
            self._call_cancel_hook()
        if state.failure:
            self._revive()
            self._announce("instance.retried")
        self._stop_waiting()
        output = (state.live_output or {}) | result.output
        self._log("skipped", outcome=result.outcome, output=output)
        _let_go(state, self.now)
        self._leave(result.outcome)

    def move(self, command: c.Move) -> None:
        state = self.state
        # A wait that has not changed is left asleep.
        timed = command.escalation and command.escalation.due_at
        rescheduled = bool(self.node.escalations) and not timed
        look_again = state.token or rescheduled or state.escalation != command.escalation
        queues = state.permits and state.permits.held_by  # it asks again, under the new limits
        if command.waits_anew:
            self._unsubscribe()
            state.wait = state.live_input = None
            if self.node.type != state.step_type:  # or else it may build on what it has received
                state.live_output = None
            state.status = state.status if state.ended_at else "running"
        state.step_type, state.queue = self.node.type, self.program.queue(self.node)
        state.visits, state.recent_visits = command.visits or None, None
        state.escalation = command.escalation
        if state.failure:
            state.failure = replace(state.failure, node=state.node)
        elif command.waits_anew or queues or (look_again and state.status == "waiting"):
            _let_go(state, self.now)
        self._write(c.ChangeVersion(command.version_id, command.renames))

    def _fail(self, failure: Failure) -> None:
        self._end("failed")
        self._blame(failure)

    def _blame(self, failure: Failure) -> None:
        self.state.failure = replace(failure, node=self.node.id)
        self._announce("instance.failed", code=failure.code, message=failure.message)

    def _end(self, status: Status) -> None:
        state, origin = self.state, self.origin
        self._unsubscribe()
        _let_go(self.state, None)
        state.status, state.ended_at = status, self.now
        state.escalation = None
        if origin.awaited and origin.parent_id:
            self._write(c.WakeWaiters(c.CHILD_ENDED, origin.parent_id))
        if self.program.graph.one_per_subject == "queue":
            self._write(
                c.WakeWaiters(c.TURN_ENDED, subject_key(origin.subject_type, origin.subject_id))
            )

    def _has_something_open(self) -> bool:
        step = self.program.catalogue.get(self.node.type)
        return bool(self.state.wait or self.state.signal or (step and step.cancel_only_tidies))

    def _call_cancel_hook(self) -> None:
        state, step = self.state, self.program.catalogue.get(self.node.type)
        if step is None or step.has_cancel:  # the worker will know what this process may not
            place = {"node": state.node, "visit": state.visit, "attempt": state.attempt}
            origin = self.origin
            payload = place | {"instance_id": state.id, "output": state.live_output}
            payload |= {
                "number": state.steps,
                "version": origin.version_id,
                "renames": origin.renames,
            }
            self._write(c.Deliver("cancel_hook", payload))

    def _announce(self, name: str, **data: Any) -> None:
        wanted = name in self.program.listened_to
        if wanted or name in _ALWAYS_ANNOUNCED:
            origin = self.origin
            event = {
                "name": name,
                "at": self.now,
                "definition": origin.definition,
                "owner": origin.owner or None,
                "instance_id": self.state.id,
                "subject": (origin.subject_type, origin.subject_id)
                if origin.subject_type
                else None,
                "node": self.node.id,
                "data": data,
            }
            payload = {"event": event, "chain": self.state.chain, "wanted": wanted}
            payload["cause"] = Ancestor.of(self.state.id, origin)
            self._write(c.Deliver("lifecycle", payload))

    def _write(self, write: c.Write) -> None:
        self.transition.writes.append(write)


def timed_out(seconds: float) -> c.Failed:
    failure = Failure("worker_timeout", f"the attempt did not finish within {seconds:g} s")
    return c.Failed(failure, retryable=True)


_RULES: dict[type, Any] = {
    c.Begin: _Decision.begin,
    c.Completed: _Decision.completed,
    c.Failed: _Decision.failed,
    c.Waits: _Decision.waits,
    c.StillWaiting: _Decision.still_waiting,
    c.Held: _Decision.held,
    c.Deferred: _Decision.deferred,
    c.Expire: _Decision.expire,
    c.Fired: _Decision.fired,
    c.Escalated: _Decision.escalated,
    c.Hold: _Decision.hold,
    c.Release: _Decision.release,
    c.Lost: _Decision.lost,
    c.Cancel: _Decision.cancel,
    c.Retry: _Decision.retry,
    c.Skip: _Decision.skip,
    c.Move: _Decision.move,
}
