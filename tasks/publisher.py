"""Sending messages without ever keeping the sender waiting for long, or failing it."""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from amqp.exceptions import AccessRefused, PreconditionFailed
from celery import Celery
from kombu import Producer, Queue
from kombu.utils.uuid import uuid

from stepwell.workflows.engine.settings import QUEUE
from stepwell.workflows.store.rows import Hint

from . import names
from .batching import Batcher
from .brokers import connections

log = logging.getLogger("stepwell")

_TIMEOUT = 0.8
_PAUSE = 1.0  # seconds after a failure in which nothing is tried
_TRANSIENT = 1
_TRUSTED_FOR = 3.0  # seconds, after which RabbitMQ must show that it still hears the connection


class Publisher:
    """Has a connection of its own, so the app's retry and timeout settings stay as they are."""

    def __init__(self, app: Celery, *, shares_messages: bool = True) -> None:
        self._app: Any = app
        self._shares_messages = shares_messages
        self._reset()

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._producer: Any = None
        self._answered_at = 0.0
        self._failed_at: float | None = None
        self._refusals: set[str] = set()
        self._batcher = Batcher(self._send_visits)

    def _reset_if_forked(self) -> None:
        if self._pid != os.getpid():
            self._reset()

    def send(self, hints: Sequence[Hint]) -> None:
        self._reset_if_forked()
        light = []
        for hint in hints:
            if hint.light and self._shares_messages:
                light.append(hint)
            else:
                self._send_visits([hint])
        if light:
            self._batcher.add(light)

    def _send_visits(self, hints: Sequence[Hint]) -> None:
        """The message is the first one's, and its last arguments are the other instances."""
        first, *others = hints
        place = (first.instance_id, first.node, first.visit)
        args = (*place, *(each.instance_id for each in others))
        self._send(names.VISIT, names.visit_id(*place), args, first.queue, first.step_type)

    def send_outbox(self) -> None:
        self._send(names.DELIVER, uuid(), (), QUEUE, headers={names.SENT_AT: time.time()})

    def send_sweep(self) -> None:
        """One sweep does the work of all that wait, so none pile up while no worker runs."""
        queue = declared_queue(self._app, names.SWEEP_QUEUE)

        def purge(producer: Any) -> None:
            producer.maybe_declare(queue)
            producer.channel.queue_purge(queue.name)

        self.publish(purge)
        self._send(names.SWEEP, uuid(), (), queue.name)

    def _send(
        self,
        task: str,
        task_id: str,
        args: tuple[Any, ...],
        queue: str,
        shadow: str | None = None,
        headers: dict[str, Any] | None = None,
    ) -> None:
        amqp = self._app.amqp
        message = amqp.as_task_v2(task_id, task, args, shadow=shadow, ignore_result=True)
        self.publish(
            lambda producer: amqp.send_task_message(
                producer,
                task,
                message,
                queue=declared_queue(self._app, queue),
                headers=headers,
                exchange_type="direct",
                delivery_mode=_TRANSIENT,
                retry=False,
                timeout=_TIMEOUT,
            )
        )

    def publish(self, action: Callable[[Any], object]) -> None:
        """Call `action` with a producer, unless the broker is down. The sweep makes up for that."""
        self._reset_if_forked()
        with self._lock:
            began = time.monotonic()
            if self._failed_at and began - self._failed_at < _PAUSE:
                return
            was_connected = self._producer is not None
            try:
                if was_connected and began - self._answered_at > _TRUSTED_FOR:
                    self._check_connection()
                action(self._producer or self._connect())
            except Exception as error:
                if self._producer and isinstance(error, AccessRefused | PreconditionFailed):
                    self._note_refusal(str(error))
                    return
                self._disconnect()
                if was_connected and time.monotonic() - began < _TIMEOUT / 2:
                    self.publish(action)  # the connection may only have gone stale
                    return
                if self._failed_at is None:
                    log.warning("The broker is unreachable; work stays in the database: %s", error)
                self._failed_at = time.monotonic()
            else:
                self._failed_at = None

    def _check_connection(self) -> None:
        """RabbitMQ does not answer a publish, so a silent connection would swallow them all."""
        self._answered_at = time.monotonic()
        if self._producer.connection.transport.driver_type == "amqp":
            try:
                self._producer.channel.basic_qos(0, 0, False)
            except TimeoutError:
                self._disconnect()

    def _note_refusal(self, refusal: str) -> None:
        """RabbitMQ has refused one queue. The connection still serves the others."""
        if refusal not in self._refusals:
            self._refusals.add(refusal)
            log.warning("The broker refuses a queue, whose work waits: %s", refusal)

    def close(self) -> None:
        self._reset_if_forked()
        self._batcher.flush()
        with self._lock:
            self._disconnect()

    def _disconnect(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            with suppress(Exception):
                producer.connection.collect()

    def _connect(self) -> Producer:
        connection = connections.connect(self._app, _TIMEOUT)
        self._producer = producer = Producer(connection, auto_declare=False)
        self._answered_at = time.monotonic()
        return producer


def declared_queue(app: Any, name: str) -> Queue:
    """The app's own declaration of the queue, made now if it has none.

    In stepwell's own app all are of one type, so that none is lost with a node of RabbitMQ.
    """
    queues = app.amqp.queues
    if name not in queues:
        missing = queues.new_missing(name)
        if app.main == names.APP and QUEUE in queues:
            missing.queue_arguments = queues[QUEUE].queue_arguments
        queues.add(missing)
    queue: Queue = queues[name]
    return queue
