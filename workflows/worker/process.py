"""What one process does with a message."""

import time
from collections.abc import Sequence

from ..engine.runtime import CAUSE, Cause, Runtime
from .claim import Source
from .claimer import Claimer
from .deliveries import Deliveries
from .lease import ProcessLease
from .running import Alarm
from .slots import Slots, no_alarm

_BACK_TO_BACK = 0.01  # seconds; handing a waiting message over takes two or three ms


class Worker:
    def __init__(self, runtime: Runtime) -> None:
        settings = runtime.settings
        self.lease = ProcessLease(runtime)
        self.slots = Slots(
            self.lease, threads=settings.threads, overlapping=settings.async_concurrency
        )
        self.deliveries = Deliveries(self.lease)
        self._claimer = Claimer(self.lease)
        self._answered_at = 0.0

    @property
    def is_in_demand(self) -> bool:
        """Whether more is likely to be ready than one message names."""
        return self.slots.is_busy or time.monotonic() - self._answered_at < _BACK_TO_BACK

    def finish(self) -> None:
        """Wait for the handlers and deliveries that are running, and hand all else back."""
        self.slots.finish()
        self.deliveries.finish()

    def answer(self, named: Sequence[str], source: Source, alarm: Alarm = no_alarm) -> None:
        """Run these instances' ready visits. Outside a pool, all of them run in this thread."""
        slots = self.slots if source.queue else Slots(self.lease, threads=1, overlapping=0)
        outer = CAUSE.set(Cause())  # inline, the caller may itself be a handler
        try:
            slots.wait_for_room()
            slots.run(self._claimer.claim(named, source, in_demand=self.is_in_demand), alarm)
        finally:
            CAUSE.reset(outer)
            self._answered_at = time.monotonic()


def deliver_due(runtime: Runtime) -> None:
    """Outside a pool, where a delivery has ended by the time that this returns."""
    runtime.local(Worker).deliveries.drain()
