"""`Celery(amqp="stepwell.tasks.amqp:AMQP")` gives an app stepwell's transports.

The setting `broker_transport` would not do. kombu forgets it on moving to a second address, and
with it takes `rediss://` to mean no encryption.
"""

from typing import Any

import kombu.connection
from celery.app import amqp
from kombu.transport import get_transport_cls

_kombu: Any = kombu.connection

NAME = f"{__name__}:AMQP"

_IN_PLACE_OF = {
    "kombu.transport.pyamqp": "stepwell.tasks.brokers.rabbitmq_transport",
    "kombu.transport.redis": "stepwell.tasks.brokers.redis_transport",
}


class AddressedHost(str):
    """A `server_hostname` for TLS that follows the connection from one address to the next."""


class Connection(kombu.Connection):
    def switch(self, conn_str: str) -> None:
        super().switch(conn_str)
        tls: Any = self.ssl
        if isinstance(tls, dict) and isinstance(tls.get("server_hostname"), AddressedHost):
            self.ssl = tls | {"server_hostname": AddressedHost(self.hostname)}

    def Pool(self, limit: int | None = None, **options: Any) -> Any:
        return _Pool(self, limit, **options)

    def get_transport_cls(self) -> Any:
        """By name, as the Redis client is slow to import."""
        usual: Any = super().get_transport_cls()
        module = _IN_PLACE_OF.get(usual.__module__)
        return get_transport_cls(f"{module}:{usual.__name__}") if module else usual


class _PooledConnection(_kombu.PooledConnection, Connection):  # type: ignore[misc]
    pass


class _Pool(_kombu.ConnectionPool):  # type: ignore[misc]
    def new(self) -> Connection:
        # `info` alone would turn `pyamqp` into `amqp`, which may be another library.
        settings = self.connection.info() | {"transport": self.connection.transport_cls}
        return _PooledConnection(self, **settings)


class AMQP(amqp.AMQP):
    Connection = Connection
