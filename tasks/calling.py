"""Sending and revoking the calls that `stepwell.task` has committed."""

from typing import Any

from celery import Celery, states
from celery.app.defaults import DEFAULTS
from kombu.exceptions import EncodeError
from kombu.utils import json as kombu_json

from stepwell.workflows.engine.execute.failures import describe, isolated
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.engine.settings import QUEUE
from stepwell.workflows.engine.state import operations
from stepwell.workflows.features.task_calls import endings
from stepwell.workflows.features.task_calls import queries as task_calls
from stepwell.workflows.features.task_calls.allowed import AllowedTasks
from stepwell.workflows.language.redaction import scrub, secrets_in
from stepwell.workflows.worker.inline import LocalQueue

from . import hiding_secrets, names, replies


class Caller:
    def __init__(self, runtime: Runtime, app: Celery) -> None:
        self._runtime = runtime
        self._app: Any = app
        self._allowed = runtime.feature(AllowedTasks)

    def deliver(self, runtime: Runtime, payload: dict[str, Any]) -> None:
        with runtime.database.open() as tx:
            call = task_calls.get(tx, payload["call"])
            if call is None or call.status != task_calls.OPEN:
                return
            origin, state = operations.find(tx, call.instance_id, None)
        seconds_left = (call.timeout_at - runtime.clock.now()).total_seconds()
        if state.status == "cancelled" or seconds_left <= 0:
            return
        queue = self._allowed.find(call.task).queue
        task, app = self._task(call.task)
        headers = {
            "stepwell_instance": state.id,
            "stepwell_owner": origin.owner or None,
            "stepwell_key": names.visit_id(state.id, call.node, call.visit),
        }
        if self._in_process(app):
            self._run(call, task, headers)
            return
        try:
            self._send(call, queue, seconds_left, headers)
        except (TypeError, ValueError, LookupError, EncodeError) as error:  # not an outage
            secrets = secrets_in(call.arguments, stored=True)
            self._refuse(call, scrub(describe(error), secrets, stored=True))

    def _task(self, name: str) -> tuple[Any, Any]:
        """The task, if this process has it, and the app that routes it."""
        target = self._allowed.targets.get(name)
        task = target.task if target and target.task is not None else self._app.tasks.get(name)
        return task, self._app if task is None else task.app

    def _in_process(self, app: Any) -> bool:
        return isinstance(self._runtime.dispatcher, LocalQueue) or bool(app.conf.task_always_eager)

    def _send(
        self, call: task_calls.Call, queue: str | None, seconds_left: float, headers: dict[str, Any]
    ) -> None:
        task, app = self._task(call.task)
        args, kwargs = call.arguments["args"], call.arguments["kwargs"]
        secrets = secrets_in(call.arguments)
        own_expiry = getattr(task, "expires", None)
        if isinstance(own_expiry, int | float):
            seconds_left = min(seconds_left, own_expiry)
        options = {
            "task_id": call.id,
            "headers": headers,
            "expires": seconds_left,
            "link": replies.signature(names.REPLY, call.id),
            "link_error": replies.signature(names.ERRBACK, call.id),
            "argsrepr": hiding_secrets.shown(tuple(args), secrets),
            "kwargsrepr": hiding_secrets.shown(kwargs, secrets),
            "add_to_parent": False,
        }
        if queue:
            options["queue"] = queue
        if task is not None:
            task.apply_async(args, kwargs, **options)
            return
        if not queue and app.amqp.router.route({}, call.task, args, kwargs)["queue"].name == QUEUE:
            # The default of stepwell's own app, whose workers do not have this task.
            options["queue"] = DEFAULTS["task_default_queue"]
        app.send_task(call.task, args, kwargs, **options)

    def _run(self, call: task_calls.Call, task: Any, headers: dict[str, Any]) -> None:
        """Here and now, with the reply that a worker would send."""
        if task is None:
            stand_in = f'@wf.celery.task(name="{call.task}")'
            self._refuse(call, f"this process must run it and does not have it; add {stand_in}")
            return
        try:
            ran = task.apply(**call.arguments, task_id=call.id, headers=headers, throw=False)
        except Exception as error:  # the app's `task_eager_propagates`, after a retry
            body = replies.failure(call.id, error)
        else:
            if ran.state == states.IGNORED:
                return
            told = _success if ran.successful() else replies.failure
            body = told(call.id, ran.result)
        replies.receive(self._runtime, call.id, body)

    def _refuse(self, call: task_calls.Call, why: str) -> None:
        with self._runtime.database.open() as tx:
            endings.refuse(self._runtime, tx, call, endings.NOT_SENT, f"was not sent: {why}")

    def revoke(self, runtime: Runtime, payload: dict[str, Any]) -> None:
        """Tried once: some brokers cannot broadcast, and the message expires in any case."""
        _, app = self._task(payload["task"])
        if not self._in_process(app):
            with isolated(f"Revoking {payload['call']}"):
                app.control.revoke(payload["call"])


def _success(call_id: str, result: object) -> str:
    try:
        return str(kombu_json.dumps([[result], {"call": call_id}]))
    except Exception as error:
        return replies.failure(call_id, EncodeError(error))
