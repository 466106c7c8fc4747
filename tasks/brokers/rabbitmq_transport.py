"""kombu's transport for RabbitMQ, with the `socket_timeout` that its Redis transport has.

Celery's worker waits for the confirmation of each event that it sends. On a connection that has
gone silent, its main loop would stand still there, and so never miss a heartbeat.
"""

from typing import Any

from kombu.transport import pyamqp


class Transport(pyamqp.Transport):
    def establish_connection(self) -> Any:
        connection: Any = super().establish_connection()
        client: Any = self.client
        connection.sock.settimeout(client.transport_options.get("socket_timeout"))
        return connection


class SSLTransport(Transport, pyamqp.SSLTransport):
    pass
