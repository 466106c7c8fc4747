"""What a process has committed and not yet counted: a row for every commit would be dear."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from threading import Lock, Thread

from ...engine.runtime import Runtime
from ...engine.state import commands as c
from . import counting

log = logging.getLogger("stepwell")

_FLUSH_INTERVAL = 1.0


class PendingCounts:
    def __init__(self, runtime: Runtime) -> None:
        self._database = runtime.database
        self._pending: counting.Increments = defaultdict(int)
        self._lock, self._flushing = Lock(), Lock()
        self._flusher: Thread | None = None

    def add(self, transitions: Iterable[c.Transition], *, flush_soon: bool) -> None:
        with self._lock:
            counting.count(transitions, self._pending)
            if flush_soon and self._pending and self._flusher is None:
                flusher = Thread(target=self._keep_flushing, name="stepwell-metrics", daemon=True)
                with suppress(RuntimeError):  # out of threads: the next commit tries again
                    flusher.start()
                    self._flusher = flusher

    def flush(self) -> None:
        """Never raises. Counts are kept for another try, unless they may have committed."""
        with self._flushing:
            with self._lock:
                increments = self._pending.copy()
            if not increments:
                return
            try:
                with self._database.open() as tx:
                    counting.store(self._database, tx, increments)
                    self._subtract(increments)
            except Exception as error:
                log.debug("The metrics could not be stored yet: %s", error)

    def _subtract(self, increments: counting.Increments) -> None:
        with self._lock:
            for series, amount in increments.items():
                if rest := self._pending.pop(series) - amount:
                    self._pending[series] = rest

    def _keep_flushing(self) -> None:
        """The pause comes first, so that the write does not delay the visit that follows."""
        while True:
            time.sleep(_FLUSH_INTERVAL)
            self.flush()
            with self._lock:
                if not self._pending:
                    self._flusher = None
                    return
