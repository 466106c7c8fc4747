"""Stepwell's tasks on a Celery app, with no change to how the app's other tasks behave."""

import os
from collections.abc import Callable
from typing import Any, cast

from celery import Celery
from celery.worker import strategy
from kombu.utils.uuid import uuid

from stepwell.workflows.engine.background.sweep import sweep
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

_OPTIONS: dict[str, Any] = {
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
        self.app = cast(Any, app)
        self.publisher = Publisher(app, shares_messages=runtime.settings.dispatch != "broker")
        self.boot = Boot(runtime, app, self.publisher, self._flush_events)
        self.app.steps["consumer"].add(Reconnect)
        self.trace = tracing.Tracer(app, runtime)
        self._event_senders: dict[int, tracing.EventSender] = {}  # by process

        self._task(names.WAKE, self._run_wake, send_events=False)
        self._task(names.VISIT, self._run_visit, throws=(StepwellError,))
        self._task(names.DELIVER, self._run_deliver, send_events=False)
        self._task(names.SWEEP, self._run_sweep, send_events=False, apply_async=self._send_sweep)
        for name in names.PUBLIC:  # the app's own setting says whether their results are kept
            self._task(name, self._run_public, ignore_result=None, Request=hiding_secrets.Request)
        self._task(names.REPLY, self._run_reply, Request=hiding_secrets.Request)
        unbound = _OPTIONS | {"bind": False, "Strategy": staticmethod(self._strategy)}
        self.app.task(replies.errback(runtime, app), name=names.ERRBACK, **unbound)

        caller = Caller(runtime, app)
        runtime.deliveries |= {endings.SEND: caller.deliver, endings.REVOKE: caller.revoke}
        inline = runtime.settings.dispatch == "inline"
        runtime.dispatcher = InlineDispatcher(runtime, self.trace) if inline else self.publisher

    def _task(self, name: str, run: Callable[..., Any], **options: Any) -> None:
        def body(task: Any, /, *args: Any, **kwargs: Any) -> Any:
            return run(task, *args, **kwargs)

        self.app.task(body, name=name, Strategy=staticmethod(self._strategy), **_OPTIONS | options)

    def _strategy(self, task: Any, app: Any, consumer: Any) -> Callable[..., Any]:
        """What the worker's main process does with a message before the pool gets it."""
        is_visit = task.name == names.VISIT
        if is_visit:
            fail_softly_once_lost(consumer.connection)
        handle = strategy.default(app.tasks[names.WAKE] if is_visit else task, app, consumer)
        limited = consumer.controller.time_limit or consumer.controller.soft_time_limit

        def on_message(message: Any, body: Any, *callbacks: Any) -> Any:
            if body is None:
                headers, events = message.headers, consumer.event_dispatcher
                # Without an id Celery drops its connection, and meets the same message again.
                headers["id"] = str(headers.get("id") or uuid())
                headers[names.WATCHED] = bool(
                    events and events.enabled and (not events.groups or "task" in events.groups)
                )
                if limited:  # the app's limit is meant for one handler, not for a run of visits
                    headers["timelimit"] = (2 * self.runtime.longest_timeout() + 60,) * 2
                if is_visit:
                    # The message only wakes a process, which runs the task once it has the claim.
                    # So a stale or repeated one fires no signal and no event under the visit's id.
                    headers.update(task=names.WAKE, id=f"wake:{headers['id']}", shadow=None)
                elif task.name in names.WITH_DATA:
                    public_tasks.keep_raw_body(message)
            return handle(message, body, *callbacks)

        return on_message

    # The messages of a later release may have more in them, which is passed over.

    def _run_wake(self, task: Any, instance_id: str, /, *rest: Any, **_: Any) -> None:
        request, others = task.request, rest[2:]  # after the node and the visit
        worker = self.runtime.local(Worker)
        worker.lease.supervisor = self.boot.supervisor_id
        trace = self._event_sender(request.hostname) if request.get(names.WATCHED) else self.trace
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

    def _event_sender(self, hostname: str) -> tracing.EventSender:
        return self._event_senders.get(os.getpid()) or self._event_senders.setdefault(
            os.getpid(), tracing.EventSender(self.app, self.publisher, self.trace, hostname)
        )

    def _flush_events(self) -> None:
        if sender := self._event_senders.get(os.getpid()):
            sender.flush()

    def _run_visit(self, task: Any, instance_id: str, /, *rest: Any, **_: Any) -> object:
        """One that was not claimed first, as with `apply`, is a message like any other."""
        if callable(claimed := task.request.get(tracing.BODY)):
            return claimed()
        self._run_wake(task, instance_id, *rest)
        return None

    def _run_deliver(self, task: Any, /, *_: Any, **__: Any) -> None:
        worker = self.runtime.local(Worker)
        worker.lease.supervisor = self.boot.supervisor_id
        with time_limits.armed(replaceable=self.boot.is_pool_child) as set_alarm:
            if task.request.is_eager:
                worker.deliveries.drain()
            else:
                worker.deliveries.answer(task.request.get(names.SENT_AT), set_alarm)

    def _run_sweep(self, /, *_: Any, **__: Any) -> None:
        sweep(self.runtime)

    def _send_sweep(self, *_: object, **__: object) -> None:
        self.publisher.send_sweep()

    def _run_public(self, task: Any, /, *_: Any, **__: Any) -> dict[str, Any]:
        request, task_id = task.request, task.request.id or uuid()
        with spans.within(spans.of_message(request.headers or {})):
            return public_tasks.receive(self.runtime, task.name, task_id, body_of(request))

    def _run_reply(self, task: Any, /, *_: Any, **__: Any) -> None:
        replies.receive(self.runtime, task.request.id or uuid(), body_of(task.request))
