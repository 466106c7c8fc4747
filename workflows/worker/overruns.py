"""Replacing a process in which a handler has overrun in a thread, which cannot be stopped."""

import math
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
        self.is_retiring = False
        self._ends: dict[Claim, float] = {}
        self._set_for, self._put_off_at = math.inf, 0.0

    def alarm(self, claim: Claim, seconds: float) -> None:
        if not seconds:
            self._ends.pop(claim, None)
        elif self.end_process:
            self._ends[claim] = end = time.monotonic() + seconds
            if end + GRACE < self._set_for:
                self._set(end + GRACE)

    def check(self, held: int) -> None:
        """`held` counts the process's claims. A retry must not begin before the process ends."""
        now, ends = time.monotonic(), self._ends.copy()
        overdue = sum(end < now for end in ends.values())
        self.is_retiring = overdue > 0
        wanted = now if overdue == held > 0 else min(ends.values(), default=math.inf) + GRACE
        if wanted < self._set_for or wanted - self._set_for > 1:
            self._set(wanted)
        if now - self._put_off_at > _NOTICE / 2:
            self._put_off_at = now
            for claim, end in ends.items():
                if end - now < _NOTICE:
                    put_off_timeout(self._runtime, claim)

    def _set(self, at: float) -> None:
        self._set_for = at
        if self.end_process:
            self.end_process(at - time.monotonic())
