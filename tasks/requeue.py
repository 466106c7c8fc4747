"""Giving a message that is the only copy back to the broker, however often."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from celery import current_task
from celery.exceptions import Ignore, Reject
from kombu import Producer
from kombu.utils import json as kombu_json

from stepwell.workflows.engine.settings import QUEUE
from stepwell.workflows.language.redaction import scrub

from . import names
from .brokers import connections
from .publisher import declared_queue

log = logging.getLogger("stepwell")

T = TypeVar("T")

_PATIENCE = 5.0  # seconds of an outage to sit out before the message goes back to the broker
_TIMEOUT = 5.0
_PERSISTENT = 2
_ONLY_COPIES = (*names.WITH_DATA, names.ERRBACK)
# Celery's own headers, by which a message may be part of a group or a chord.
_PLACE = ("id", "expires", "group", "group_index", "root_id", "parent_id", "ignore_result")


def patiently(task: str, task_id: str, store: Callable[[], T]) -> T:
    """Sit out a short outage, and then give the message back to the broker."""
    give_up = time.monotonic() + _PATIENCE
    while True:
        try:
            return store()
        except Exception as error:  # not even the refusal could be stored
            if time.monotonic() > give_up:
                log.warning("%s[%s] goes back to the broker: %s", task, task_id, error)
                raise _requeue(scrub(str(error))) from error
        time.sleep(0.25)


def _requeue(reason: str) -> Exception:
    """What the running task must raise.

    A quorum queue counts rejections, and by default drops a message after the twentieth. So
    RabbitMQ gets a new message, and once it has confirmed that, the old one is acknowledged.
    """
    task: Any = current_task
    if task and task.name in _ONLY_COPIES and not task.request.is_eager:
        with suppress(Exception):  # a rejection is the next best thing
            if task.app.connection_for_write().transport.driver_type == "amqp":
                _send_copy(task.app, task.name, task.request)
                return Ignore()
    return Reject(reason, requeue=True)


def body_of(request: Any) -> str:
    """The running task's message as its producer wrote it, if that was in JSON."""
    body: str | None = request.get(names.RAW_BODY)
    return kombu_json.dumps([request.args, request.kwargs, None]) if body is None else body


def _send_copy(app: Any, task: str, request: Any) -> None:
    added = (names.RAW_BODY, names.WATCHED, "x-")
    headers = {k: v for k, v in (request.headers or {}).items() if not k.startswith(added)}
    queue = declared_queue(app, QUEUE)
    with connections.connect(app, _TIMEOUT, confirmed=True) as connection:
        Producer(connection, auto_declare=False).publish(
            body_of(request).encode(errors="surrogateescape"),
            routing_key=queue.name,
            declare=[queue],
            headers=headers | {name: getattr(request, name) for name in _PLACE} | {"task": task},
            content_type="application/json",
            content_encoding="utf-8",
            correlation_id=request.correlation_id,
            reply_to=request.reply_to,
            delivery_mode=_PERSISTENT,
        )
