"""Noticing that a process's plain slots are all taken while its processor is mostly idle."""

import time
from contextlib import suppress
from datetime import timedelta

from ..db.connect import DatabaseUnavailable
from ..engine.runtime import Runtime
from ..store import last_runs

PERIOD = 10.0  # seconds
_FULL, _IDLE = 0.8, 0.3  # shares of the period


class Load:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._begin()

    def _begin(self) -> None:
        self._since = self._sampled_at = time.monotonic()
        self._cpu, self._full_for = time.process_time(), 0.0

    def sample(self, *, is_full: bool) -> None:
        """Samples stop while the process has no work, and such a gap counts for little."""
        now = time.monotonic()
        self._full_for += is_full * min(now - self._sampled_at, PERIOD / 10)
        self._sampled_at, period = now, now - self._since
        if period < PERIOD:
            return
        if self._full_for > _FULL * period and time.process_time() - self._cpu < _IDLE * period:
            with suppress(DatabaseUnavailable), self._runtime.database.open() as tx:
                last_runs.take(tx, last_runs.SLOTS_WAITED, timedelta(seconds=PERIOD))
        self._begin()
