"""Stepwell's tasks on a Celery app, with no change to how the app's other tasks behave."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from celery import Celery
from celery.worker import strategy
from kombu.utils.uuid import uuid

from stepwell.workflows.engine.background.sweep import sweep
from stepwell.workflows.engine.observer import Trace
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.engine.settings import QUEUE
from stepwell.workflows.features.task_calls import endings
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.operations.observability import spans
from stepwell.workflows.worker.claim import Source
from stepwell.workflows.worker.inline import InlineDispatcher
from stepwell.workflows.worker.process import Worker

from . import hiding_secrets, names, public_tasks, replies, time_limits, tracing
from .boot import Boot
from .brokers.reconnect import Reconnect, fail_softly_once_lost
from .calling import Caller
from .publisher import Publisher
from .requeue import body_of

_OPTIONS = {
    "shared": False,
    "bind": True,
    "acks_late": True,
    "reject_on_worker_lost": True,
    "retry_on_worker_lost": False,  # or a start would wait for minutes, and be dropped at the third
    "ignore_result": True,
    "store_errors_even_if_ignored": False,
    "rate_limit": 0,  # None would take the app's default
    "track_started": False,
    "typing": False,
}


class Fleet:
    def __init__(self, runtime: Runtime, app: Celery) -> None:
        self.runtime = runtime
        self.app: Any = app
        self.publisher = Publisher(app, shares_messages=runtime.settings.dispatch != "broker")
        self.boot = Boot(runtime, app, self.publisher, self._flush_events)
        self.app.steps["consumer"].add(Reconnect)
        self.trace = tracing.Tracer(app, runtime)
        self._announcers: dict[int, tracing.Announcer] = {}  # by process

        self._task(names.WAKE, self._run_wake, send_events=False)
        self._task(names.VISIT, self._run_visit, self._wake_for_visit, throws=(StepwellError,))
        self._task(names.DELIVER, self._run_deliver, send_events=False)
        self._task(names.SWEEP, self._run_sweep, send_events=False, apply_async=self._send_sweep)
        for name in names.PUBLIC:  # the app's own setting says whether their results are kept
            run = partial(self._run_public, name)
            self._task(
                name,
                run,
                public_tasks.keep_raw_body,
                ignore_result=None,
                Request=hiding_secrets.Request,
            )
        self._add_task_calls()

        inline = runtime.settings.dispatch == "inline"
        runtime.dispatcher = InlineDispatcher(runtime, self.trace) if inline else self.publisher

    def _add_task_calls(self) -> None:
        self._task(
            names.REPLY, self._run_reply, public_tasks.keep_raw_body, Request=hiding_secrets.Request
        )
        unbound = _OPTIONS | {"bind": False, "Strategy": self._strategy_with(None)}
        self.app.task(replies.errback(self.runtime, self.app), name=names.ERRBACK, **unbound)
        caller = Caller(self.runtime, self.app)
        self.runtime.deliveries |= {endings.SEND: caller.deliver, endings.REVOKE: caller.revoke}

    def _task(
        self,
        name: str,
        run: Callable[..., Any],
        prepare: Callable[[Any], None] | None = None,
        **options: Any,
    ) -> None:
        def body(task: Any, /, *args: Any, **kwargs: Any) -> Any:
            return run(task.request, *args, **kwargs)

        options["Strategy"] = self._strategy_with(prepare)
        self.app.task(body, name=name, **_OPTIONS | options)

    def _strategy_with(self, prepare: Callable[[Any], None] | None) -> object:
        """It becomes a class attribute, and from Python 3.14 a bare `partial` would be bound."""
        return staticmethod(partial(self._strategy, prepare))

    def _strategy(
        self, prepare: Callable[[Any], None] | None, task: Any, app: Any, consumer: Any
    ) -> Callable[..., Any]:
        """What the worker's main process does with a message before the pool gets it."""
        if task.name == names.VISIT:
            fail_softly_once_lost(consumer.connection)
        carrier = app.tasks[names.WAKE] if task.name == names.VISIT else task
        handle = strategy.default(carrier, app, consumer)
        limited = consumer.controller.time_limit or consumer.controller.soft_time_limit

        def on_message(message: Any, body: Any, *callbacks: Any) -> Any:
            if body is None:
                # Without an id Celery drops its connection, and meets the same message again.
                message.headers["id"] = str(message.headers.get("id") or uuid())
                events = consumer.event_dispatcher
                watched = (
                    events and events.enabled and (not events.groups or "task" in events.groups)
                )
                message.headers[names.WATCHED] = bool(watched)
                if limited:  # the app's limit is meant for one handler, not for a run of visits
                    message.headers["timelimit"] = (self._longest_run(),) * 2
                if prepare:
                    prepare(message)
            return handle(message, body, *callbacks)

        return on_message

    def _longest_run(self) -> float:
        return 2 * self.runtime.longest_timeout() + 60

    @staticmethod
    def _wake_for_visit(message: Any) -> None:
        """A visit's message only wakes a process, which runs the task once it has the claim.

        So a stale or repeated message fires no signal and no event under the visit's id.
        """
        headers = message.headers
        headers.update(task=names.WAKE, id=f"wake:{headers['id']}", shadow=None)

    # The messages of a later release may have more in them, which is passed over.

    def _run_wake(self, request: Any, instance_id: str, /, *rest: Any, **_: Any) -> None:
        others = rest[2:]  # after the node and the visit
        worker = self.runtime.local(Worker)
        worker.lease.supervisor = self.boot.supervisor_id
        trace: Trace = self.trace
        if request.get(names.WATCHED):
            trace = self._announcer(request.hostname)
        queue = None if request.is_eager else (request.delivery_info or {}).get("routing_key")
        if self.boot.is_pool_child:
            worker.slots.overruns.end_process = time_limits.end_process
            worker.slots.overruns.is_shared = self.app.main != names.APP
        with time_limits.armed(replaceable=self.boot.is_pool_child) as set_alarm:
            named, source = [instance_id, *others], Source(trace, queue)
            worker.answer(named, source, lambda _, seconds: set_alarm(seconds))
            if queue == QUEUE:
                worker.deliveries.between_visits(set_alarm)
        if request.is_eager:
            self.runtime.observer.drained()

    def _announcer(self, hostname: str) -> tracing.Announcer:
        return self._announcers.get(os.getpid()) or self._announcers.setdefault(
            os.getpid(), tracing.Announcer(self.app, self.publisher, self.trace, hostname)
        )

    def _flush_events(self) -> None:
        if announcer := self._announcers.get(os.getpid()):
            announcer.flush()

    def _run_visit(self, request: Any, instance_id: str, /, *rest: Any, **_: Any) -> str | None:
        if claimed := tracing.CLAIMED.get():
            return claimed()
        self._run_wake(request, instance_id, *rest)
        return None

    def _run_deliver(self, request: Any, /, *_: Any, **__: Any) -> None:
        worker = self.runtime.local(Worker)
        worker.lease.supervisor = self.boot.supervisor_id
        with time_limits.armed(replaceable=self.boot.is_pool_child) as set_alarm:
            if request.is_eager:
                worker.deliveries.drain()
            else:
                worker.deliveries.answer(request.get(names.SENT_AT), set_alarm)

    def _run_sweep(self, /, *_: Any, **__: Any) -> None:
        sweep(self.runtime)

    def _send_sweep(self, *_: object, **__: object) -> None:
        self.publisher.send_sweep()

    def _run_public(self, task: str, request: Any, /, *_: Any, **__: Any) -> dict[str, Any]:
        with spans.within(spans.of_message(request.headers or {})):
            return public_tasks.receive(self.runtime, task, request.id or uuid(), body_of(request))

    def _run_reply(self, request: Any, /, *_: Any, **__: Any) -> None:
        replies.receive(self.runtime, request.id or uuid(), body_of(request))
