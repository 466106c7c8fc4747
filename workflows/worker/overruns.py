"""Replacing a process in which a handler has overrun in a thread, which cannot be stopped."""

import math
import threading
import time
from collections.abc import Callable

from ..engine.runtime import Runtime
from .claim import Claim
from .committer import put_off_timeout

GRACE = 30.0  # seconds for the other slots to finish
_NOTICE = 0.5  # seconds before an attempt's end from which the sweep is kept from it


class Overruns:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        # Ends the process in that time, even if a handler holds the GIL; infinity calls it off.
        # None where nothing would replace the process, so that an attempt is only fenced.
        self.end_process: Callable[[float], object] | None = None
        self.is_shared = False  # with the application's own tasks, of which one may be running
        self.is_retiring = False
        self._ends: dict[Claim, float] = {}
        self._set_for, self._put_off_at = math.inf, 0.0
        self._lock = threading.Lock()

    def alarm(self, claim: Claim, seconds: float) -> None:
        if not seconds:
            self._ends.pop(claim, None)
        elif self.end_process:
            self._ends[claim] = time.monotonic() + seconds
            self._set_timer()  # now, as this handler may keep the watchdog from running

    def check(self, held: int) -> None:
        """`held` counts the process's work in hand. A retry must not begin before it ends."""
        now, ends = time.monotonic(), self._ends.copy()
        overdue = sum(end < now for end in ends.values())
        self.is_retiring = overdue > 0
        self._set_timer(at_once=overdue == held > 0 and not self.is_shared)
        if now - self._put_off_at > _NOTICE / 2:
            self._put_off_at = now
            for claim, end in ends.items():
                if end - now < _NOTICE:
                    put_off_timeout(self._runtime, claim)

    def _set_timer(self, *, at_once: bool = False) -> None:
        with self._lock:
            now, first_end = time.monotonic(), min(self._ends.copy().values(), default=math.inf)
            wanted = now if at_once else first_end + GRACE
            if self.end_process and (wanted < self._set_for or wanted - self._set_for > 1):
                self._set_for = wanted
                self.end_process(wanted - now)
