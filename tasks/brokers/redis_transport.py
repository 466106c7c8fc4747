"""kombu's Redis transport, changed so that a killed worker loses no message.

kombu pops a message with BRPOP, and notes it as unacknowledged in a second call. Here one script
does both. A script cannot block, so for each queue a `Waiter` blocks on a BLMOVE from the list's
end to the same end. That changes nothing, and wakes every idle worker; one of them gets the
message. So the lists, and the notes that kombu restores, are just as plain kombu has them.
"""

import json
import logging
import time
from contextlib import suppress
from queue import Empty
from typing import Any

from kombu.transport import redis, virtual
from kombu.utils.encoding import bytes_to_str
from kombu.utils.json import loads
from kombu.utils.uuid import uuid
from redis.exceptions import ConnectionError as RedisError
from redis.exceptions import OutOfMemoryError

log = logging.getLogger("stepwell")

_kombu: Any = redis
_virtual: Any = virtual

# KEYS: the notes, their index, and for each priority each queue's list. ARGV: a delivery tag,
# the time, and each queue's name in JSON, or "" if it is consumed without acknowledgements.
_TAKE = """
for i = 3, #KEYS do
    local message = redis.call('RPOP', KEYS[i])
    if message then
        local list = i - 3
        local queue = ARGV[3 + list % (#ARGV - 2)]
        if queue ~= '' then
            redis.call('HSET', KEYS[1], ARGV[1], '[' .. message .. ',"",' .. queue .. ']')
            redis.call('ZADD', KEYS[2], ARGV[2], ARGV[1])
        end
        return {list, message, redis.call('EXISTS', unpack(KEYS, 3))}
    end
end
"""
_FORGET = "redis.call('HDEL', KEYS[1], ARGV[1]) redis.call('ZREM', KEYS[2], ARGV[1])"


class QoS(_kombu.QoS):  # type: ignore[misc]
    noted: str | None = None  # the delivery tag that the script has just noted

    def append(self, message: Any, delivery_tag: str) -> None:
        if delivery_tag == self.noted:
            _virtual.QoS.append(self, message, delivery_tag)
        else:
            super().append(message, delivery_tag)

    def ack(self, delivery_tag: str) -> None:
        self._forget(delivery_tag)
        _virtual.QoS.ack(self, delivery_tag)

    def restore_visible(self, *args: Any, **kwargs: Any) -> None:
        with suppress(OutOfMemoryError):  # a worker that stays connected makes room
            super().restore_visible(*args, **kwargs)

    def restore_by_tag(self, tag: str, client: Any = None, leftmost: bool = False) -> None:
        try:
            super().restore_by_tag(tag, client, leftmost)
        except (ValueError, RecursionError) as error:  # its worker died before it found that out
            self.drop_unreadable(tag, error)

    def drop_unreadable(self, tag: str, error: Exception) -> None:
        log.warning("Dropped what is no Celery message from Redis (%s)", type(error).__name__)
        self._forget(tag)

    def note_keys(self) -> list[str]:
        return [
            self.channel.global_keyprefix + k for k in (self.unacked_key, self.unacked_index_key)
        ]

    def _forget(self, tag: str) -> None:
        """kombu uses MULTI, which a full Redis refuses."""
        with self.channel.conn_or_acquire() as client:
            client.eval(_FORGET, 2, *self.note_keys(), tag)


class _Polling(_kombu.Channel):  # type: ignore[misc]
    """kombu's poller calls `_brpop_start` when a channel may ask, and `_brpop_read` for a reply."""

    QoS = QoS

    def _ask(self, *command: Any) -> None:
        self._in_poll, self._brpop_sent_at = self.client.connection, time.monotonic()
        self.client.connection.send_command(*command)

    def _reply(self) -> Any:
        try:
            return self.client.connection.read_response()
        except self.connection_errors:
            self.client.connection.disconnect()
            raise
        finally:
            self._in_poll = None
            self._flush_brpop_reauth()


class Waiter(_Polling):
    """Waits, on a connection of its own, for one list to have a message for the `taker`."""

    def __init__(self, taker: "Channel", queue: str, key: str) -> None:
        super().__init__(taker.connection)
        self.queue = queue
        self._taker, self._key = taker, key
        self._redis_is_full = False

    @property
    def active_queues(self) -> list[str]:
        return [self.queue]

    def _brpop_start(self, timeout: float | None = None) -> None:
        if not self._taker.is_idle():
            return
        if self._redis_is_full:  # it refuses BLMOVE, so only let the time pass
            self._ask("BRPOP", f"{self._key}.never", self.brpop_timeout)
        else:
            self._ask("BLMOVE", self._key, self._key, "RIGHT", "RIGHT", self.brpop_timeout)

    def _brpop_read(self, **options: Any) -> None:
        # After a timeout too, for the priorities that have no waiter.
        self._taker.should_look = True
        self._redis_is_full = False
        try:
            self._reply()
        except OutOfMemoryError:
            self._redis_is_full = True
        raise Empty

    def close(self) -> None:
        if self._in_poll:
            self._in_poll.disconnect()  # rather than wait for the reply
        super().close()


class Channel(_Polling):
    Waiter = Waiter

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.should_look = True
        self._acknowledged: set[str] = set()
        self._waiters: dict[str, Any] = {}
        self._asked: tuple[str, list[tuple[str, str]]] | None = None
        super().__init__(*args, **kwargs)

    def is_idle(self) -> bool:
        return not (self.should_look or self._in_poll) and bool(self.qos.can_consume())

    def _get_pool(self, asynchronous: bool = False) -> Any:
        """kombu would raise AttributeError, which ends the worker."""
        if getattr(self.connection, "client", None) is None:
            raise RedisError("the connection that the message came by is gone")
        return super()._get_pool(asynchronous)

    def basic_consume(self, queue: str, no_ack: bool, *args: Any, **kwargs: Any) -> Any:
        result = super().basic_consume(queue, no_ack, *args, **kwargs)
        if not no_ack and self.ack_emulation and queue in self.active_queues:
            self._acknowledged.add(queue)
        if self._acknowledged:
            self.should_look = True
            for each in self.active_queues:
                self._wait_for(each, self._key(each, self.priority_steps[0]))
        return result

    def _basic_cancel(self, consumer_tag: str) -> None:
        super()._basic_cancel(consumer_tag)
        self._acknowledged &= set(self.active_queues)
        for key, waiter in list(self._waiters.items()):
            if not self._acknowledged or waiter.queue not in self.active_queues:
                self._waiters.pop(key).close()

    def close(self) -> None:
        while self._waiters:
            self._waiters.popitem()[1].close()
        super().close()

    def _key(self, queue: str, priority: int) -> str:
        return f"{self.global_keyprefix}{self._q_for_pri(queue, priority)}"

    def _wait_for(self, queue: str, key: str) -> None:
        if key not in self._waiters and queue in self.active_queues and not self._closing:
            self._waiters[key] = self.Waiter(self, queue, key)

    def _brpop_start(self, timeout: float | None = None) -> None:
        if not self._acknowledged:
            self._asked = None
            super()._brpop_start(timeout)
        elif self.should_look:
            self.should_look = False
            queues = self._queue_cycle.consume(len(self.active_queues))
            lists = [(q, self._key(q, step)) for step in self.priority_steps for q in queues]
            keys = self.qos.note_keys()
            keys += [key for _, key in lists]
            quoted = [json.dumps(q) if q in self._acknowledged else "" for q in queues]
            tag = uuid()  # a producer's own may be missing, or the same as another's
            self._asked = tag, lists
            self._ask("EVAL", _TAKE, len(keys), *keys, tag, time.time(), *quoted)

    def _brpop_read(self, **options: Any) -> Any:
        if self._asked is None:
            return super()._brpop_read(**options)
        tag, lists = self._asked
        if not (reply := self._reply()):
            raise Empty
        index, text, has_more = reply
        queue, key = lists[index]
        self.should_look |= bool(has_more)
        self._queue_cycle.rotate(queue)
        try:
            payload = loads(bytes_to_str(text))
            payload["properties"]["delivery_tag"] = tag
            self.Message(payload, channel=self).headers.get("task")
        except Exception as error:  # or its note would bring it back to stop worker after worker
            self.qos.drop_unreadable(tag, error)
            raise Empty from None
        self.qos.noted = tag
        self.connection._deliver(payload, queue)
        self._wait_for(queue, key)  # a priority's list costs a connection only once it is used
        return True


class Transport(_kombu.Transport):  # type: ignore[misc]
    Channel = Channel
    _restore_at = 0.0

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:
        """With no event loop, as under gevent, kombu seldom looks for a dead worker's messages."""
        if time.monotonic() >= self._restore_at:
            options = self.client.transport_options
            interval = options.get("unacked_restore_interval", Channel.unacked_restore_interval)
            self._restore_at = time.monotonic() + interval
            self.cycle.maybe_restore_messages()
        if timeout and not all(channel.qos.can_consume() for channel in self.channels):
            timeout = min(timeout, 0.02)  # Celery acknowledges only between two calls
        super().drain_events(connection, timeout)


class SentinelWaiter(Waiter, _kombu.SentinelChannel):  # type: ignore[misc]
    pass


class SentinelChannel(Channel, _kombu.SentinelChannel):  # type: ignore[misc]
    Waiter = SentinelWaiter


class SentinelTransport(Transport, _kombu.SentinelTransport):  # type: ignore[misc]
    Channel = SentinelChannel
