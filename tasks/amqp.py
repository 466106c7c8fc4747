"""`Celery(amqp="stepwell.tasks.amqp:AMQP")` gives an app stepwell's transports.

The setting `broker_transport` would not do. kombu forgets it on moving to a second address, and
with it takes `rediss://` to mean no encryption.
"""

from typing import Any

import kombu
from celery.app import amqp
from kombu.transport import get_transport_cls

NAME = f"{__name__}:AMQP"

_IN_PLACE_OF = {
    "kombu.transport.pyamqp:Transport": "stepwell.tasks.rabbitmq_transport:Transport",
    "kombu.transport.pyamqp:SSLTransport": "stepwell.tasks.rabbitmq_transport:SSLTransport",
    "kombu.transport.redis:Transport": "stepwell.tasks.redis_transport:Transport",
    "kombu.transport.redis:SentinelTransport": "stepwell.tasks.redis_transport:SentinelTransport",
}


class Connection(kombu.Connection):
    def get_transport_cls(self) -> Any:
        """By name, as the Redis client is slow to import."""
        usual: Any = super().get_transport_cls()
        name = _IN_PLACE_OF.get(f"{usual.__module__}:{usual.__name__}")
        return get_transport_cls(name) if name else usual


class AMQP(amqp.AMQP):
    Connection = Connection
