"""The embedded broker: a kombu transport over one local folder, at `spool:///absolute/folder`."""

import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from queue import Empty
from typing import Any
from urllib.parse import quote

from kombu import Connection
from kombu.transport import TRANSPORT_ALIASES, filesystem, virtual
from kombu.transport.filesystem import exchange_queue_t as Binding
from kombu.utils.json import dumps, loads

from .spool_folder import REDELIVERED, Spool

logger = logging.getLogger(__name__)
TRANSIENT = 1  # AMQP's delivery mode for a message that need not survive a restart
RECOVERY_SECONDS = 0.5


def register() -> None:
    """Teach kombu the `spool://` scheme. Call it before the first connection is made."""
    TRANSPORT_ALIASES["spool"] = f"{__name__}:Transport"


def spool_url(folder: Path) -> str:
    """The broker URL of a folder, which is created on first use."""
    return "spool:///" + quote(folder.absolute().as_posix().lstrip("/"))


class Channel(filesystem.Channel):
    """Keeps a delivered message on disk, under its delivery tag, until it is acknowledged."""

    def __init__(self, connection: "Transport", **kwargs: Any) -> None:
        super().__init__(connection, **kwargs)
        self._spool = connection.spool
        self._pid = os.getpid()
        self._temporary_queues: set[str] = set()

    def basic_consume(
        self,
        queue: str,
        no_ack: bool,
        callback: Callable[..., Any] | None,
        consumer_tag: str | None,
        **kwargs: Any,
    ) -> str:
        def deliver(message: Any) -> Any:
            if no_ack:
                self._spool.finish(message.delivery_tag)
            return callback(message) if callback else None

        return super().basic_consume(queue, no_ack, deliver, consumer_tag, **kwargs)

    def basic_get(self, queue: str, no_ack: bool = False, **kwargs: Any) -> Any:
        self._spool.recover()
        message: Any = super().basic_get(queue, no_ack, **kwargs)
        if no_ack and message is not None:
            self._spool.finish(message.delivery_tag)
        return message

    def basic_ack(self, delivery_tag: str, multiple: bool = False) -> None:
        self._spool.finish(delivery_tag)
        super().basic_ack(delivery_tag, multiple)

    def basic_reject(self, delivery_tag: str, requeue: bool = False) -> None:
        if not requeue:
            self._spool.finish(delivery_tag)
        super().basic_reject(delivery_tag, requeue)

    def queue_unbind(
        self,
        queue: str,
        exchange: str | None = None,
        routing_key: str = "",
        arguments: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        exchange = exchange or "amq.direct"
        super().queue_unbind(queue, exchange, routing_key, arguments, **kwargs)
        key, pattern, *_ = self.typeof(exchange).prepare_bind(
            queue, exchange, routing_key, arguments
        )
        self._spool.unbind(exchange, Binding(key or "", pattern or "", queue))

    def queue_delete(
        self, queue: str, if_unused: bool = False, if_empty: bool = False, **kwargs: Any
    ) -> None:
        if if_empty and self._size(queue):
            return
        for exchange, routing_key, arguments in list(self.state.queue_bindings(queue)):
            self.queue_unbind(queue, exchange, routing_key, arguments)
        self.state.queue_bindings_delete(queue)
        self._temporary_queues.discard(queue)
        self._spool.delete(queue)

    def get_table(self, exchange: str) -> list[Binding]:  # type: ignore[override]
        return self._spool.bindings(exchange)

    def close(self) -> None:
        if not self.closed and self._pid == os.getpid():
            for queue in list(self._temporary_queues):
                self.queue_delete(queue)
        super().close()

    def _new_queue(self, queue: str, **kwargs: Any) -> None:
        if kwargs.get("auto_delete") or kwargs.get("exclusive"):
            self._temporary_queues.add(queue)

    def _queue_bind(self, exchange: str, routing_key: str, pattern: str | None, queue: str) -> None:
        binding = Binding(routing_key or "", pattern or "", queue)
        self._spool.bind(exchange, binding, temporary=queue in self._temporary_queues)

    def _put(self, queue: str, payload: dict[str, Any], **kwargs: Any) -> None:  # type: ignore[override]
        durable = payload["properties"].get("delivery_mode") != TRANSIENT
        self._spool.put(queue, dumps(payload).encode(), durable=durable)

    def _get(self, queue: str) -> dict[str, Any]:  # type: ignore[override]
        while taken := self._spool.take(queue):
            claim, body = taken
            try:
                payload: dict[str, Any] = loads(body)
                payload["properties"]["delivery_tag"] = claim
                payload["properties"]["delivery_info"]["redelivered"] = claim.endswith(REDELIVERED)
            except (ValueError, LookupError, TypeError):
                logger.warning("Moved an unreadable message to %s", self._spool.set_aside(claim))
            else:
                return payload
        raise Empty

    def _restore(self, message: Any) -> None:
        if self._pid == os.getpid():  # a forked child must not hand back its parent's messages
            self._spool.release(message.delivery_tag)

    def _size(self, queue: str) -> int:
        return self._spool.size(queue)

    def _purge(self, queue: str) -> int:
        return self._spool.purge(queue)


class Transport(filesystem.Transport):
    """Needs no transport options: the folder is the URL's path."""

    Channel = Channel
    driver_name = "spool"
    connection_errors = (*filesystem.Transport.connection_errors, OSError)
    # Without Celery's event loop a pool's processes share one lock, and the pool stops for good
    # when the idle one that holds it is killed.
    implements = filesystem.Transport.implements.extend(asynchronous=True)
    polling_interval: float = 0.025
    cycle: Any

    def __init__(self, client: Connection, **kwargs: Any) -> None:
        super().__init__(client, **kwargs)
        if client.hostname not in (None, "localhost") or client.virtual_host in (None, "/"):
            raise ValueError("a spool URL names an absolute folder, as in spool:///var/spool/app")
        self.spool = Spool(Path("/", client.virtual_host))
        # The inherited state is shared by the whole process, whichever folder it describes.
        self.state = virtual.BrokerState()
        self._next_recovery = 0.0
        self._is_polled = False

    @property
    def default_connection_params(self) -> dict[str, Any]:
        return {}  # with a default host, kombu warns on every connection that none was given

    def drain_events(self, connection: Connection, timeout: float | None = None) -> None:  # type: ignore[override]
        began = time.monotonic()
        if timeout and any(channel.qos.prefetch_count for channel in self.channels or ()):
            timeout = min(timeout, 0.25)  # a worker sees that it must stop only between two calls
        while not self._deliver_one():
            waited = time.monotonic() - began
            if timeout is not None and waited >= timeout:
                raise TimeoutError
            time.sleep(self._pause(waited))

    def register_with_event_loop(self, connection: Any, loop: Any) -> None:
        def poll(last_message: float) -> None:
            try:
                while self._deliver_one():
                    last_message = time.monotonic()
            finally:
                if self.channels:
                    pause = self._pause(time.monotonic() - last_message)
                    loop.call_later(pause, poll, last_message)

        if not self._is_polled:
            self._is_polled = True
            loop.call_later(0, poll, time.monotonic())

    def _deliver_one(self) -> bool:
        if time.monotonic() >= self._next_recovery:
            self._next_recovery = time.monotonic() + RECOVERY_SECONDS
            self.spool.recover()
        try:
            self.cycle.get(self._deliver)
        except Empty:
            return False
        return True

    def _pause(self, waited: float) -> float:
        """A worker at its prefetch limit waits too, so a fixed one would slow every short task."""
        return min(0.001 + waited / 4, self.polling_interval)
