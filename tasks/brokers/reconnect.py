"""A worker outlives the loss of its broker, and finds it within two seconds of its return."""

from typing import Any

from celery import bootsteps

from .. import amqp

_PAUSE = 2
_LONGEST_PAUSE = 30


class Reconnect(bootsteps.Step):
    """Celery's own pauses grow by two seconds up to thirty, and no setting changes them."""

    label = "stepwell reconnect"

    def __init__(self, parent: Any, **options: Any) -> None:
        super().__init__(parent, **options)
        connect = parent.ensure_connected
        parent.ensure_connected = lambda connection: connect(_steadily(connection))


def fail_softly_once_lost(connection: Any) -> None:
    """kombu may still acknowledge or give back a message through a Redis channel that it has
    given up. That raises AttributeError, which ends the worker; a connection error does not."""
    if connection.transport.driver_type != "redis" or isinstance(connection, amqp.Connection):
        return  # stepwell's transport sees to it
    from redis.exceptions import ConnectionError as RedisError  # slow to import

    channel = connection.default_channel
    create = channel._create_client

    def create_client(*args: Any, **kwargs: Any) -> Any:
        if getattr(channel.connection, "client", None) is None:
            raise RedisError("the connection that the message came by is gone")
        return create(*args, **kwargs)

    channel._create_client = create_client


def _steadily(connection: Any) -> Any:
    """An app that limits its retries gives up after as long as it would have."""
    ensure = connection.ensure_connection

    def ensure_steadily(errback: Any = None, max_retries: int | None = None, **options: Any) -> Any:
        del connection.ensure_connection
        if max_retries:
            longest = _LONGEST_PAUSE // _PAUSE
            growing = min(max_retries, longest)  # the limit may be huge, or infinite
            max_retries = sum(range(growing + 1)) + longest * (max_retries - growing)
        return ensure(errback, max_retries, interval_start=_PAUSE, interval_step=0, **options)

    connection.ensure_connection = ensure_steadily
    return connection
