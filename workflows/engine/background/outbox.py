"""Handing an outbox entry to its kind's handler, and noting what came of it."""

import logging
from collections.abc import Iterator
from datetime import timedelta

from ...db.transaction import Transaction
from ...store import outbox
from ..execute.exits import contained
from ..execute.failures import describe
from ..outages import persist
from ..runtime import Runtime

log = logging.getLogger("stepwell")

_LONGEST_PAUSE = 3600


def deliver(runtime: Runtime, entry: outbox.Entry) -> Iterator[None]:
    """Yields once if the rest only waits, so that another thread may go on with it."""
    failure = None
    with runtime.observer.delivering(entry.kind, entry.payload):
        try:
            if entry.kind not in runtime.deliveries:
                raise LookupError(f'only a later release of stepwell can deliver a "{entry.kind}"')
            with contained():
                rest = runtime.deliveries[entry.kind](runtime, entry.payload)
            if rest:
                yield
                with contained():
                    rest()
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


def postpone(tx: Transaction, entry: outbox.Entry, error: str) -> None:
    """A failing entry is never dropped: its pauses double up to an hour."""
    pause = min(2 ** min(entry.attempts - 1, 20), _LONGEST_PAUSE)
    outbox.postpone(tx, entry, tx.now() + timedelta(seconds=pause), error)
