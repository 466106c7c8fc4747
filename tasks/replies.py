"""What a called task's worker sends back, by Celery's `link` and `link_error`."""

import json
import logging
from collections.abc import Callable
from typing import Any

from stepwell.workflows.engine.execute.failures import describe
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.engine.settings import QUEUE
from stepwell.workflows.features.task_calls import endings
from stepwell.workflows.features.task_calls import queries as task_calls
from stepwell.workflows.language.jsondata import printable
from stepwell.workflows.language.redaction import scrub, secrets_in

from . import names, public_tasks, requeue

log = logging.getLogger("stepwell")

_OPTIONS = {"queue": QUEUE, "serializer": "json", "ignore_result": True}


def signature(task: str, call_id: str) -> dict[str, Any]:
    """It names the call, since a task that replaces itself may answer under another id."""
    return {"task": task, "args": [], "kwargs": {"call": call_id}, "options": dict(_OPTIONS)}


def errback(runtime: Runtime, app: Any) -> Callable[..., None]:
    """A worker that has this task calls it with the exception, if it is not bound.

    Any other sends it as a message, with nothing but the failed task's id.
    """

    def tell(request: Any, exc: Any = None, traceback: Any = None, call: str = "") -> None:
        if exc is None:
            receive(runtime, call, failure(call, None))
        else:  # by the broker: this may be a worker's main process, or have no database
            app.send_task(names.REPLY, kwargs=_told(call, exc), **_OPTIONS)

    return tell


def failure(call_id: str, error: BaseException | None) -> str:
    return json.dumps([[], _told(call_id, error)])


def _told(call_id: str, error: BaseException | None) -> dict[str, Any]:
    if error is None:
        return {"call": call_id, "error": None}
    kind, _, message = describe(error).partition(": ")
    return {"call": call_id, "error": kind, "message": message}


def receive(runtime: Runtime, task_id: str, body: str) -> None:
    """Read leniently, so that a result that cannot be stored fails its call and is not lost."""
    try:
        args, kwargs, *_ = json.loads(body)
        call_id = printable(kwargs["call"])
        result = public_tasks.untag(args[0]) if "error" not in kwargs else None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        log.warning("%s[%s] is no reply to a call, and is dropped", names.REPLY, task_id)
        return

    def store() -> None:
        with runtime.database.open() as tx:
            call = task_calls.get(tx, call_id)
            if call is None or call.status != task_calls.OPEN:
                return
            if "error" in kwargs:
                kind = None if kwargs["error"] is None else str(kwargs["error"])
                secrets = secrets_in(call.arguments, stored=True)
                text = scrub(str(kwargs.get("message", "")), secrets, stored=True)
                endings.fail(runtime, tx, call, kind, text)
            else:
                endings.succeed(runtime, tx, call, result)

    requeue.patiently(names.REPLY, task_id, store)
