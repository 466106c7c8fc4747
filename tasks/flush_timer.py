"""Sending what has been held back, if nothing else sends it first."""

import threading
from collections.abc import Callable
from contextlib import suppress


class FlushTimer:
    def __init__(self, flush: Callable[[], None], *, daemon: bool) -> None:
        self._flush, self._daemon = flush, daemon
        self._lock = threading.Lock()
        self.is_set = False

    def set(self, seconds: float) -> bool:
        """Unless it is set already. Gives whether a flush will come."""
        with self._lock, suppress(RuntimeError):  # out of threads, or the interpreter is exiting
            if not self.is_set:
                timer = threading.Timer(seconds, self._ring)
                timer.name, timer.daemon = "stepwell-flush", self._daemon
                timer.start()
                self.is_set = True
            return True
        return False

    def _ring(self) -> None:
        with self._lock:
            self.is_set = False
        self._flush()
