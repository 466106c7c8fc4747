"""Running a visit as a Celery task in this process, where signals and Flower can see it."""

import logging
import os
import socket
import threading
import time
import traceback
from collections.abc import Callable
from functools import cached_property
from typing import Any

from celery.app import trace

from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.engine.state import commands as c
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import printable
from stepwell.workflows.operations.observability.redacted_errors import without_secrets
from stepwell.workflows.operations.observability.visit_context import (
    VISIT_CONTEXT,
    known_secrets,
    scrubbed,
)
from stepwell.workflows.steps.results import End
from stepwell.workflows.store.rows import State

from . import names
from .flush_timer import FlushTimer
from .publisher import Publisher

log = logging.getLogger("stepwell")

BODY = "stepwell_run"  # in the request of a claimed visit: the function that its task calls

_LINGER = 0.1  # seconds for which events wait for others to share their message

Event = dict[str, Any]


class Tracer:
    """What `Task.apply` does, less building Celery's tracer again for every visit.

    That is a fifth of a worker's processor time for an empty step, which the benchmark's Flower row
    cannot spare. So this keeps what Celery's undocumented `build_tracer` gives.
    """

    def __init__(self, app: Any, runtime: Runtime) -> None:
        self._app, self._runtime = app, runtime
        self._hostname = socket.gethostname()

    def __call__(self, state: State, execute: Callable[[], c.Outcome]) -> c.Outcome:
        outcomes: list[c.Outcome] = []
        place = (state.id, state.node, state.visit)
        task_id = _task_id(state)

        def run() -> str | BaseException:
            outcome = execute()
            outcomes.append(outcome)
            if not isinstance(outcome, c.Failed):
                return _summary(outcome)
            error = _exception(outcome)
            if isinstance(error, StepwellError):  # Celery logs the others, with their traceback
                log.warning("%s failed: %s", task_id, printable(str(error)))
            return without_secrets(error, known_secrets())

        def body() -> str:
            """Error trackers read the locals of the frame that raises, so it holds no outcome."""
            if isinstance(result := run(), BaseException):
                raise result
            return result

        request = {
            "id": task_id,
            "task": names.VISIT,
            "retries": state.attempt - 1,
            "is_eager": True,
            "hostname": self._hostname,
            "headers": {},
            BODY: body,
        }
        give_back = self._runtime.database.lend()  # here, for the receivers of Celery's signals
        try:
            traced = self._trace(task_id, place, {}, request)
        finally:
            give_back()
        if not outcomes:
            raise RuntimeError(f"Celery did not run the visit: {traced.retval!r}")
        return outcomes[0]

    @cached_property
    def _trace(self) -> Any:
        task = self._app.tasks[names.VISIT]
        return trace.build_tracer(task.name, task, app=self._app, eager=True)


class EventSender:
    """Sends the task events that Celery leaves out for a task run in process.

    They leave in batches, as a worker's own do. A monitor pays for each event, so a visit that
    ends before its batch leaves has only the last, which then carries the fields of the others.
    """

    def __init__(self, app: Any, publisher: Publisher, tracer: Tracer, hostname: str) -> None:
        self._publisher, self._tracer = publisher, tracer
        self._dispatcher = app.events.Dispatcher(hostname=hostname, enabled=False)
        # With no `clock` and no `utcoffset`, a receiver keeps the order and the times as they are.
        self._sender = {"hostname": hostname, "pid": os.getpid()}
        self._events: list[Event] = []
        self._begun: dict[object, Event] = {}  # running visits that no batch has told of
        self._timer = FlushTimer(self.flush, daemon=True)
        self._lock, self._sending = threading.Lock(), threading.Lock()

    def __call__(self, state: State, execute: Callable[[], c.Outcome]) -> c.Outcome:
        task_id, call, now = _task_id(state), object(), time.time()
        described = {
            "uuid": task_id,
            "name": state.step_type,
            "args": repr((state.id, state.node, state.visit)),
            "kwargs": "{}",
            "retries": state.attempt - 1,
            "received": now,
            "started": now,
        }
        with self._lock:
            if state.attempt > 1:
                self._reopen(task_id)
            self._begun[call] = described
        self._timer.set(_LINGER)
        began = time.monotonic()
        outcome = self._tracer(state, execute)
        kind, fields = _ending(outcome, time.monotonic() - began)
        with self._lock:
            if isinstance(outcome, c.Failed) and state.signal:  # it succeeded as it began to wait
                self._reopen(task_id)
            self._add(kind, time.time(), self._begun.pop(call, {"uuid": task_id}) | fields)
        # A visit that is not over may go on in another process, whose events must come later.
        if not (isinstance(outcome, c.Completed) and self._timer.set(_LINGER)):
            self.flush()
        return outcome

    def flush(self) -> None:
        with self._sending:
            with self._lock:
                for described in self._begun.values():
                    at = described.pop("started")
                    self._add("task-received", at, described)
                    self._add("task-started", at, {"uuid": described["uuid"]})
                batch, self._events, self._begun = self._events, [], {}
            if batch:
                self._publisher.publish(lambda producer: self._publish(batch, producer))

    def _publish(self, batch: list[Event], producer: Any) -> None:
        like = self._dispatcher
        producer.publish(
            batch,
            routing_key="task.multi",
            exchange=like.exchange.name,
            declare=[like.exchange],
            serializer=like.serializer,
            headers=like.headers,
            delivery_mode=like.delivery_mode,
        )

    # All below is called with the lock held.

    def _reopen(self, task_id: str) -> None:
        """Only after this event does a monitor let a task go back to an earlier state."""
        self._add("task-retried", time.time(), {"uuid": task_id, "result": None})

    def _add(self, kind: str, at: float, fields: Event) -> None:
        self._events.append({"type": kind, "timestamp": at, **self._sender, **fields})


def _ending(outcome: c.Outcome, took: float) -> tuple[str, Event]:
    if isinstance(outcome, c.Failed):
        failure = f"{outcome.failure.code}: {scrubbed(outcome.failure.message)}"
        frames = traceback.format_tb(_exception(outcome).__traceback__)
        stack = scrubbed("".join(frames), is_code=True)
        return "task-failed", {"exception": failure, "traceback": stack}
    if isinstance(outcome, c.PutBack):
        return "task-retried", {"exception": scrubbed(outcome.reason)}
    return "task-succeeded", {"result": _summary(outcome), "runtime": took}


def _task_id(state: State) -> str:
    """A visit that was moved to a renamed node keeps its id."""
    context = VISIT_CONTEXT.get()
    node = context.attempt.key_node if context and context.attempt else state.node
    return names.visit_id(state.id, node, state.visit)


def _exception(failed: c.Failed) -> Exception:
    return failed.exception or StepwellError(failed.failure.code, failed.failure.message)


def _summary(outcome: c.Outcome) -> str:
    """The task's result. Outputs stay out of it, and so out of logs and Flower."""
    if isinstance(outcome, c.Completed):
        return "end" if isinstance(outcome.result, End) else outcome.result.outcome
    return "put back" if isinstance(outcome, c.PutBack) else "waiting"
