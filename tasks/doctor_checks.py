"""The doctor's checks of the broker and the workers."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from stepwell.workflows.engine.execute.failures import describe
from stepwell.workflows.engine.runtime import Runtime
from stepwell.workflows.engine.settings import QUEUE
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.operations.upkeep.findings import Finding
from stepwell.workflows.store import identity

from . import amqp
from .brokers import announcements, connections
from .supervisor.broker_guard import SHARED

_TIMEOUT = 2.0
REPLY_TIME = 1.0  # seconds for which workers' answers are collected


def examine(runtime: Runtime, app: Any) -> Iterator[Finding]:
    try:
        with connections.connect(app, _TIMEOUT) as connection:
            if connection.transport.driver_type == "redis":
                yield from _redis(connection.default_channel.client.info())
                yield from _redis_transport(connection)
            yield from _sharing(runtime, connection)
            yield from _queues(runtime, app, connection)
    except Exception as error:  # each transport has its own
        reason = describe(error)
        if password := app.connection_for_write().password:
            reason = reason.replace(password, "***")
        yield Finding(
            "error",
            "broker_unavailable",
            f"the broker does not answer: {reason}",
            "Check the broker's URL and the server. Meanwhile work waits in the database.",
        )


def _redis(info: dict[str, Any]) -> Iterator[Finding]:
    at_risk = "start, emit and signal messages that no worker has taken yet"
    if info.get("aof_enabled") == 0:
        yield Finding(
            "warning",
            "redis_not_persistent",
            f"Redis has no append-only file, so a restart loses {at_risk}",
            "If producers send those, set appendonly yes.",
        )
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        yield Finding(
            "warning",
            "redis_evicts",
            f"Redis has the policy {policy}, so when full it may drop {at_risk}",
            "Set maxmemory-policy noeviction.",
        )


def _redis_transport(connection: Any) -> Iterator[Finding]:
    if not isinstance(connection, amqp.Connection):
        yield Finding(
            "warning",
            "redis_transport_loses",
            "this app has kombu's own Redis transport, so a worker that is killed as it takes a"
            " start, emit or signal message loses it",
            f'Make the app with Celery(..., amqp="{amqp.NAME}").',
        )


def _sharing(runtime: Runtime, connection: Any) -> Iterator[Finding]:
    try:
        with runtime.database.open() as tx:
            here = announcements.of(connection, identity.read(tx) or "none")
    except StepwellError:  # which is another finding
        return
    with suppress(*here.refusals):
        if here.has_rivals():
            yield Finding("error", "broker_shared", SHARED, announcements.advice(here))


def _queues(runtime: Runtime, app: Any, connection: Any) -> Iterator[Finding]:
    """No worker lists the sweep's queue, which its supervisor takes; sweeps show that instead."""
    if not connection.supports_exchange_type("fanout"):
        yield Finding(
            "note",
            "queues_unchecked",
            "this broker cannot ask workers which queues they consume",
            "Watch for instances_overdue instead.",
        )
        return
    replies = app.control.inspect(timeout=REPLY_TIME, connection=connection).active_queues() or {}
    consumed = {queue["name"] for queues in replies.values() for queue in queues}
    needed = set(runtime.queues())
    for queue in sorted(needed - consumed):
        steps = sorted(step.key for step in runtime.catalogue if step.queue == queue)
        yield Finding(
            "warning",
            "queue_not_consumed",
            f"no worker that answered consumes the queue {queue}"
            + (f", on which {', '.join(steps)} would run" if steps and queue != QUEUE else ""),
            f"Run `stepwell worker`, or add {queue} to a worker's -Q.",
        )
