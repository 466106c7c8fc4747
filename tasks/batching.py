"""Letting starts and woken waits that come in quick succession share messages.

A message costs its sender, the broker and the worker more than a quick step does. Every visit is
still named by one, and if this process dies with some held back, the sweep sends them.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from stepwell.workflows.store.rows import Hint

BATCH = 32  # visits that one message names
_GAP = 0.005  # seconds between two calls of one streak
_STREAK = 8  # calls that are sent at once, so that a short exchange is never held back
_LINGER = 0.02


class Batcher:
    """`send` is given the hints of one message, all for one queue."""

    def __init__(self, send: Callable[[Sequence[Hint]], None]) -> None:
        self._send = send
        self._lock = threading.Lock()
        self._held: list[Hint] = []
        self._last_call, self._streak = 0.0, 0
        self._timer: threading.Timer | None = None

    def add(self, hints: Sequence[Hint]) -> None:
        with self._lock:
            now = time.monotonic()
            goes_on = self._timer or now - self._last_call < _GAP
            self._last_call, self._streak = now, self._streak + 1 if goes_on else 0
            self._held += hints
            if self._streak >= _STREAK and len(self._held) < BATCH and self._set_timer():
                return
        self.flush()

    def flush(self) -> None:
        with self._lock:
            held, self._held = self._held, []
        by_queue = defaultdict(list)
        for hint in held:
            by_queue[hint.queue].append(hint)
        for hints in by_queue.values():
            for start in range(0, len(hints), BATCH):
                self._send(hints[start : start + BATCH])

    def _set_timer(self) -> bool:
        """It is no daemon, so a script that exits straight after its last start waits for it."""
        if self._timer is None:
            timer = threading.Timer(_LINGER, self._ring)
            timer.name, timer.daemon = "stepwell-batch", False
            with suppress(RuntimeError):  # out of threads, or the interpreter is exiting
                timer.start()
                self._timer = timer
        return self._timer is not None

    def _ring(self) -> None:
        with self._lock:
            self._timer = None
        self.flush()
