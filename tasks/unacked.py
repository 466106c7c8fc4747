"""Sparing a visit's message the two round trips by which kombu keeps a copy of it in Redis.

The copy lets another worker have the message if this one dies. For a visit the sweep sees to that,
so its copy is made only if it is given back, or still held at kombu's next look for lost messages.
"""

from functools import cached_property
from typing import Any

from kombu.transport import redis, virtual

from . import names

_Kept: Any = redis.QoS
_Local: Any = virtual.QoS


class _LateCopies(_Kept):  # type: ignore[misc]
    @cached_property
    def _uncopied(self) -> dict[str, Any]:
        return {}

    def append(self, message: Any, delivery_tag: str) -> None:
        if message.headers.get("task") != names.VISIT:
            super().append(message, delivery_tag)
            return
        message.headers = dict(message.headers)  # the worker changes them, and not the copy's
        self._uncopied[delivery_tag] = message
        _Local.append(self, message, delivery_tag)

    def ack(self, delivery_tag: str) -> None:
        (_Local if self._uncopied.pop(delivery_tag, None) else _Kept).ack(self, delivery_tag)

    def reject(self, *args: Any, **kwargs: Any) -> None:
        self._copy()
        super().reject(*args, **kwargs)

    def restore_unacked(self, *args: Any, **kwargs: Any) -> None:
        self._copy()
        super().restore_unacked(*args, **kwargs)

    def restore_visible(self, *args: Any, **kwargs: Any) -> None:
        self._copy()
        super().restore_visible(*args, **kwargs)

    def _copy(self) -> None:
        for delivery_tag in list(self._uncopied):
            super().append(self._uncopied.pop(delivery_tag), delivery_tag)


def copy_visits_late(consumer: Any) -> None:
    """Only an event loop makes all these calls in turn. Connecting has made the object already."""
    qos = getattr(consumer.connection.default_channel, "qos", None)
    if consumer.hub and type(qos) is _Kept:
        qos.__class__ = _LateCopies
