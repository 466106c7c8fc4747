"""Delivering the outbox: each entry at least once, after its commit, by its kind's handler."""

import time
from collections.abc import Callable

from ..engine.background.outbox import deliver
from ..engine.runtime import Runtime
from ..store import outbox
from .process import Worker
from .slots import TIME_SLICE


def deliver_due(runtime: Runtime, alarm: Callable[[float], object] = lambda _: None) -> None:
    """Deliver for a short while, oldest first, and leave a message for whatever remains."""
    own, stop = runtime.local(Worker).lease, time.monotonic() + TIME_SLICE
    with own.working():
        while time.monotonic() < stop:
            own.renew()
            with own.claiming() as lease:
                with runtime.database.open() as tx:
                    entry = outbox.claim(tx, own.id, lease.deadline)
                if entry is None:
                    return
                alarm(runtime.settings.step_timeout)
                deliver(runtime, entry)
    runtime.dispatcher.send_outbox()
