"""Delivering the outbox: each entry at least once, after its commit, by its kind's handler."""

import logging
import time
from collections.abc import Callable
from typing import Any

from sqlalchemy import Row

from ..store import outbox
from .failures import describe
from .runtime import Runtime
from .worker import Worker

log = logging.getLogger("stepwell")

_TIME_SLICE = 0.5
_LONGEST_PAUSE = 3600


def deliver_due(runtime: Runtime, alarm: Callable[[float], object] | None = None) -> None:
    """Deliver for a short while, oldest first, and leave a message for whatever remains."""
    worker, timeout = runtime.local(Worker), runtime.settings.step_timeout
    stop = time.monotonic() + _TIME_SLICE
    with worker.working():
        while time.monotonic() < stop:
            worker.renew()
            with runtime.database.open() as tx:
                entry = outbox.claim(tx, worker.id, worker.deadline(timeout))
            if entry is None:
                return
            if alarm:
                alarm(timeout)
            _deliver(worker, entry)
    runtime.dispatcher.send_outbox()


def _deliver(worker: Worker, entry: Row[Any]) -> None:
    """A failing entry is never dropped: its pauses double up to an hour."""
    runtime = worker.runtime
    try:
        runtime.deliveries[entry.kind](runtime, entry.payload)
    except Exception as error:
        pause = min(2 ** min(entry.attempts - 1, 20), _LONGEST_PAUSE)
        log.exception("A %s delivery failed and is tried again in %d s", entry.kind, pause)
        with runtime.database.open() as tx:
            outbox.postpone(tx, entry, worker.deadline(pause), describe(error))
    else:
        with runtime.database.open() as tx:
            outbox.finish(tx, entry.id)
