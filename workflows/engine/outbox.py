"""Delivering the outbox: each entry at least once, after its commit, by its kind's handler."""

import logging
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from sqlalchemy import Row

from ..store import outbox
from ..store.transaction import Transaction
from .exits import contained
from .failures import describe
from .outages import persist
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
            lease = worker.new_lease()
            try:
                with runtime.database.open() as tx:
                    entry = outbox.claim(tx, worker.id, lease.deadline)
                if entry is None:
                    return
                if alarm:
                    alarm(timeout)
                _deliver(runtime, entry)
            except Exception:  # the claim may have committed without a reply, or may yet
                worker.abandon(lease)
                worker.distrust(lease)
                raise
    runtime.dispatcher.send_outbox()


def _deliver(runtime: Runtime, entry: Row[Any]) -> None:
    failure = None
    with runtime.observer.delivering(entry.kind, entry.payload):
        try:
            if entry.kind not in runtime.deliveries:
                raise LookupError(f'only a later release of stepwell can deliver a "{entry.kind}"')
            with contained():
                runtime.deliveries[entry.kind](runtime, entry.payload)
        except Exception as error:
            failure = runtime.observer.undelivered(error, describe(error))
            log.exception("A %s delivery failed and will be tried again", entry.kind)

    def note(_repeated: bool) -> None:
        with runtime.database.open() as tx:
            if failure is None:
                outbox.finish(tx, entry.id)
            else:
                postpone(tx, entry, failure)

    persist(note, runtime.settings.lease)


def postpone(tx: Transaction, entry: Row[Any], error: str) -> None:
    """A failing entry is never dropped: its pauses double up to an hour."""
    pause = min(2 ** min(entry.attempts - 1, 20), _LONGEST_PAUSE)
    outbox.postpone(tx, entry, tx.now() + timedelta(seconds=pause), error)
