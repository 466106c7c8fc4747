"""What stepwell does as a worker or beat starts and stops."""

import logging
import os
from collections.abc import Callable
from typing import Any, cast

import billiard
from celery import Celery, bootsteps, signals
from celery.concurrency import prefork, solo

from stepwell.workflows.db.connect import DatabaseUnavailable, SchemaMismatch
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.operations.observability import spans
from stepwell.workflows.operations.observability.watcher import Watcher
from stepwell.workflows.worker.process import Worker

from . import hiding_secrets, names
from .publisher import Publisher, declared_queue
from .supervisor import probes
from .supervisor.process import Supervisor

log = logging.getLogger("stepwell")


class Boot:
    """Celery's signals are process-wide, so each receiver checks that the app is its own."""

    def __init__(
        self, runtime: Runtime, app: Celery, publisher: Publisher, flush_events: Callable[[], None]
    ) -> None:
        self._runtime, self._publisher, self._flush_events = runtime, publisher, flush_events
        self._app = cast(Any, app)
        self._worker_pid: int | None = None
        self.supervisor_id: str | None = None
        boot = self

        class SupervisorStep(bootsteps.StartStopStep):
            """Celery starts and terminates its `obj`, if it has one."""

            label = "stepwell"

            def __init__(self, parent: Any, **options: Any) -> None:
                super().__init__(parent, **options)
                self.obj = parent.stepwell_supervisor = boot._prepare_worker(parent)

            def include(self, parent: Any) -> bool:
                """First, so that it stops after the pool. Celery would leave that to chance."""
                parent.steps.insert(0, self)
                return True

            def close(self, parent: Any) -> None:
                if self.obj:
                    self.obj.probes.pulse.is_stopping = True

            def stop(self, parent: Any) -> None:
                boot._finish_work()
                super().stop(parent)

        self._app.steps["worker"].add(SupervisorStep)
        self._app.on_after_configure.connect(self._schedule_sweep)
        if self._app.configured:
            self._schedule_sweep()
        signals.celeryd_init.connect(self._init_worker)
        signals.worker_process_shutdown.connect(self._finish_work)
        signals.beat_init.connect(self._start_beat)

    @property
    def is_pool_child(self) -> bool:
        return self._worker_pid not in (None, os.getpid())

    def _init_worker(self, instance: Any, **_: object) -> None:
        """Before `-Q` and `-X` are applied: a worker given neither consumes all of stepwell's."""
        if instance.app is self._app:
            hiding_secrets.prepare_logs()
            declared_queue(self._app, names.SWEEP_QUEUE)
            for name in self._runtime.queues():
                self._app.amqp.queues.select_add(declared_queue(self._app, name))

    def _check_tables(self) -> None:
        """A host's own app starts all the same, for the sake of its other tasks."""
        try:
            self._runtime.database.check()
        except Exception as error:
            if isinstance(error, DatabaseUnavailable) and not isinstance(error, SchemaMismatch):
                return  # it is waited for, and the tables are checked then
            if self._app.main == names.APP:
                raise SystemExit(f"error: {error}") from None
            log.error("No workflow will run: %s", error)
        finally:
            self._runtime.database.close()

    def _prepare_worker(self, worker: Any) -> Supervisor | None:
        """Before the pool forks, so that its children inherit all this."""
        self._worker_pid = os.getpid()
        self._runtime.dispatcher = self._publisher  # `inline` is for callers, not for sweeps
        self._runtime.feature(Watcher).in_worker = True
        queues = self._app.amqp.queues
        if not {names.SWEEP_QUEUE, *self._runtime.queues()} & set(queues.consume_from):
            return None
        self._check_tables()
        if len(queues.consume_from) > 1:
            queues.deselect(names.SWEEP_QUEUE)  # the supervisor takes these
        _require_fork(worker)
        is_solo = issubclass(worker.pool_cls, solo.TaskPool)  # whose main loop runs the handlers
        supervisor = Supervisor(
            self._app,
            self._runtime,
            is_green=worker.pool_cls.is_green,
            longest_turn=self._runtime.longest_timeout() if is_solo else 0,
        )
        self.supervisor_id = supervisor.id
        self._app.steps["consumer"].add(SupervisedStep)
        return supervisor

    def _finish_work(self, **_: object) -> None:
        if self._worker_pid is not None:
            self._runtime.local(Worker).finish()
            self._flush_events()
            self._runtime.observer.drained()
            spans.flush()

    def _sweep_entry(self) -> dict[str, Any]:
        entry = {
            "task": names.SWEEP,
            "schedule": self._runtime.settings.sweep_interval,
            "options": {"queue": names.SWEEP_QUEUE},
        }
        return {names.SWEEP: entry}

    def _schedule_sweep(self, **_: object) -> None:
        conf = self._app.conf
        conf.beat_schedule = {**conf.beat_schedule, **self._sweep_entry()}

    def _start_beat(self, sender: Any, **_: object) -> None:
        if sender.app is not self._app:
            return
        self._check_tables()
        logging.getLogger("celery.beat").addFilter(_is_not_about_the_sweep)
        if names.SWEEP not in sender.scheduler.schedule:  # the app has replaced its schedule since
            sender.scheduler.update_from_dict(self._sweep_entry())
        if self._worker_pid is None:  # a beat inside a worker leaves the port to that
            probes.serve_for_beat(self._runtime, sender)


class SupervisedStep(bootsteps.StartStopStep):
    """Tells the supervisor that the main loop turns, and consumes only what it allows.

    It is a step of the consumer, which Celery stops whenever it loses the broker.
    """

    label = "stepwell-supervised"
    requires = ("celery.worker.consumer.tasks:Tasks",)
    _entry: Any = None

    def include_if(self, parent: Any) -> bool:
        return parent.controller.stepwell_supervisor is not None

    def start(self, parent: Any) -> None:
        supervisor: Supervisor = parent.controller.stepwell_supervisor

        def tick() -> None:
            supervisor.probes.pulse.turn()
            supervisor.guard.tick(parent)

        supervisor.guard.connected(parent)
        supervisor.probes.pulse.turn()
        self._entry = parent.timer.call_repeatedly(supervisor.pause / 2, tick)

    def stop(self, parent: Any) -> None:
        if self._entry is not None:
            self._entry.cancel()
        parent.controller.stepwell_supervisor.probes.pulse.is_taking_work = False


def _require_fork(worker: Any) -> None:
    """A pool process that is spawned gets a copy of the app without its tasks."""
    if not issubclass(worker.pool_cls, prefork.TaskPool):
        return
    if worker.pool_start_method != "fork" or not hasattr(os, "fork"):
        raise SystemExit(
            "error: stepwell's prefork pool needs worker_pool_start_method = 'fork', on Linux or"
            " macOS; otherwise start the worker with --pool=threads"
        )
    billiard.set_start_method("fork", force=True)  # on macOS it would spawn despite that setting


def _is_not_about_the_sweep(record: logging.LogRecord) -> bool:
    """Beat would log five lines a second."""
    return record.levelno > logging.INFO or names.SWEEP not in (record.args or ())
