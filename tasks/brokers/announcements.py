"""How a worker shows, on each kind of broker, which database it works for.

An announcement lasts as long as its connection. So it needs no expiry, a killed worker leaves
nothing to clear away, and flushing Redis does not remove it.
"""

import time
from contextlib import suppress
from typing import Any

from amqp.exceptions import AccessRefused, PreconditionFailed
from kombu import Exchange, Queue
from kombu.utils.uuid import uuid

_NAME = "stepwell.database"
_TIMEOUT = 3.0


class Announcement:
    """On a broker of another kind, which shows nobody."""

    remedy = "a broker of its own"
    refusals: tuple[type[Exception], ...] = ()  # by which the broker forbids all this

    def __init__(self, connection: Any, database: str) -> None:
        self._connection, self._channel = connection, connection.default_channel
        self._database = database

    def has_rivals(self) -> bool:
        """Whether a worker of another database is present."""
        return False

    def announce(self) -> bool:
        """False if a rival was quicker."""
        return True

    def stay(self, seconds: float) -> None:
        """Raises if the announcement has been lost."""
        time.sleep(seconds)


class _OnRedis(Announcement):
    """A subscription to a channel, whose name must hold what keeps keys apart."""

    remedy = "a Redis database of its own, by the number at the end of the URL: redis://host:6379/1"

    def __init__(self, connection: Any, database: str) -> None:
        super().__init__(connection, database)
        self.refusals = (self._channel.ResponseError,)
        self._stem = f"{_NAME}.{self._channel.pool.connection_kwargs['db']}."

    def has_rivals(self) -> bool:
        stem = f"{self._channel.global_keyprefix}{self._stem}".encode()
        present = self._channel.client.pubsub_channels(f"*{self._stem}*")
        ids = {name.removeprefix(stem) for name in present if name.startswith(stem)}
        return bool(ids - {self._database.encode()})

    def announce(self) -> bool:
        self._channel.subclient.subscribe(self._stem + self._database)  # kombu adds the prefix
        if self._channel.subclient.parse_response(block=False, timeout=_TIMEOUT) is None:
            raise TimeoutError("Redis does not answer")
        return True

    def stay(self, seconds: float) -> None:
        time.sleep(seconds)
        self.announce()


class _OnRabbitMQ(Announcement):
    """A queue bound to an exchange that goes with its last binding.

    The id is an argument that RabbitMQ compares when the exchange is declared again.
    """

    remedy = "a virtual host of its own, by the name at the end of the URL: amqp://host/shop"
    refusals = (AccessRefused,)

    def _exchange(self) -> Any:
        arguments = {"alternate-exchange": f"{_NAME}.{self._database}"}
        return Exchange(_NAME, "fanout", self._channel, auto_delete=True, arguments=arguments)

    def has_rivals(self) -> bool:
        with suppress(PreconditionFailed):
            self._exchange().declare()
            return False
        with suppress(PreconditionFailed):
            self._exchange().delete(if_unused=True)  # it was never bound
            return False
        return True

    def announce(self) -> bool:
        with suppress(PreconditionFailed):
            queue = Queue(f"{_NAME}.{uuid()}", self._exchange(), durable=False, exclusive=True)
            queue.bind(self._channel).declare()
            return True
        return False

    def stay(self, seconds: float) -> None:
        with suppress(TimeoutError):
            self._connection.drain_events(timeout=seconds)
        self._connection.heartbeat_check()


class _InFolder(Announcement):
    """A binding that lasts as long as its process."""

    remedy = "a broker folder of its own, by STEPWELL_HOME or STEPWELL_BROKER_URL"

    def _present(self) -> set[str]:
        return {binding.routing_key for binding in self._channel.get_table(_NAME)}

    def has_rivals(self) -> bool:
        return bool(self._present() - {self._database})

    def announce(self) -> bool:
        queue = Queue(f"{_NAME}.{uuid()}", Exchange(_NAME), self._database, auto_delete=True)
        queue.bind(self._channel).declare()
        return True

    def stay(self, seconds: float) -> None:
        time.sleep(seconds)
        if self._database not in self._present():
            raise ConnectionError("the broker's folder has been emptied")


def of(connection: Any, database: str) -> Announcement:
    transport = connection.transport
    kinds = {"redis": _OnRedis, "amqp": _OnRabbitMQ}
    kind = _InFolder if transport.driver_name == "spool" else kinds.get(transport.driver_type)
    return (kind or Announcement)(connection, database)


def advice(announcement: Announcement) -> str:
    return (
        f"Give each database {announcement.remedy}. If this database has replaced the other,"
        " stop the other's workers and then restart this one's."
    )
