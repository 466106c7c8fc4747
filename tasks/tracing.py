"""Running a visit as a Celery task in this process, where signals and Flower can see it."""

import logging
import socket
import time
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from celery.app import trace

from stepwell.workflows.engine.state import commands as c
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import printable
from stepwell.workflows.operations.observability.scene import SCENE, known_secrets, scrubbed
from stepwell.workflows.operations.observability.stand_ins import without_secrets
from stepwell.workflows.steps.results import End
from stepwell.workflows.store.rows import State

from . import names
from .publisher import Publisher

log = logging.getLogger("stepwell")

# The claimed visit that the next `stepwell.visit` task in this context is to run.
CLAIMED: ContextVar[Callable[[], str] | None] = ContextVar("stepwell_claimed", default=None)


class Tracer:
    """What `Task.apply` does, less building Celery's tracer again for every visit."""

    def __init__(self, app: Any) -> None:
        self._app = app
        self._hostname = socket.gethostname()

    def __call__(self, state: State, execute: Callable[[], c.Outcome]) -> c.Outcome:
        outcomes: list[c.Outcome] = []
        place = (state.id, state.node, state.visit)
        task_id = _task_id(state)

        def run() -> str | BaseException:
            CLAIMED.set(None)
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
        }
        CLAIMED.set(body)
        traced = self._trace(task_id, place, {}, request)
        if not outcomes:
            raise RuntimeError(f"Celery did not run the visit: {traced.retval!r}")
        return outcomes[0]

    @cached_property
    def _trace(self) -> Any:
        task = self._app.tasks[names.VISIT]
        return trace.build_tracer(task.name, task, app=self._app, eager=True)


class Announcer:
    """Sends the task events that Celery leaves out for a task run in process."""

    def __init__(self, app: Any, publisher: Publisher, tracer: Tracer, hostname: str) -> None:
        self._publisher, self._tracer = publisher, tracer
        self._events = app.events.Dispatcher(
            hostname=hostname, enabled=False, buffer_while_offline=False
        )

    def __call__(self, state: State, execute: Callable[[], c.Outcome]) -> c.Outcome:
        place = (state.id, state.node, state.visit)
        task_id = _task_id(state)
        described = {"name": state.step_type, "args": repr(place), "kwargs": "{}"}
        if state.attempt > 1:
            self._reopen(task_id)
        self._send("task-received", task_id, retries=state.attempt - 1, **described)
        self._send("task-started", task_id)
        began = time.monotonic()
        outcome = self._tracer(state, execute)
        if isinstance(outcome, c.Failed):
            failure = f"{outcome.failure.code}: {scrubbed(outcome.failure.message)}"
            frames = traceback.format_tb(_exception(outcome).__traceback__)
            stack = scrubbed("".join(frames), is_code=True)
            if state.signal:  # it succeeded as it began to wait
                self._reopen(task_id)
            self._send("task-failed", task_id, exception=failure, traceback=stack)
        elif isinstance(outcome, c.PutBack):
            self._send("task-retried", task_id, exception=scrubbed(outcome.reason))
        else:
            took = time.monotonic() - began
            self._send("task-succeeded", task_id, result=_summary(outcome), runtime=took)
        return outcome

    def _reopen(self, task_id: str) -> None:
        """Only after this event does a monitor let a task go back to an earlier state."""
        self._send("task-retried", task_id, result=None)

    def _send(self, kind: str, task_id: str, **fields: Any) -> None:
        fields["uuid"] = task_id
        self._publisher.publish(lambda producer: self._events.publish(kind, fields, producer))


def _task_id(state: State) -> str:
    """A visit that was moved to a renamed node keeps its id."""
    scene = SCENE.get()
    node = scene.attempt.key_node if scene and scene.attempt else state.node
    return names.visit_id(state.id, node, state.visit)


def _exception(failed: c.Failed) -> Exception:
    return failed.exception or StepwellError(failed.failure.code, failed.failure.message)


def _summary(outcome: c.Outcome) -> str:
    """The task's result. Outputs stay out of it, and so out of logs and Flower."""
    if isinstance(outcome, c.Completed):
        return "end" if isinstance(outcome.result, End) else outcome.result.outcome
    return "put back" if isinstance(outcome, c.PutBack) else "waiting"
