"""What one process needs to hold claims: its lease, a watchdog and room for async steps."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta

from ..store import claims, leases, outbox
from ..store.claims import Lease
from ..store.keys import new_id
from .runtime import Runtime

log = logging.getLogger("stepwell")

_TICK = 0.025
_LINGER = 1.0  # seconds that the watchdog stays awake after the last work
_BACK_TO_BACK = 0.01  # seconds; handing a waiting message over takes two or three ms
_QUICK = 0.005  # seconds; a step type that averages less may share a batch
_PROOFS = 3
_FIRST_DOUBT = 0.25  # seconds


class Pace:
    """Which step types have proved quick in this process."""

    def __init__(self) -> None:
        self.quick: frozenset[str] = frozenset()
        self._seen: dict[str, tuple[int, float]] = {}

    def note(self, step_type: str, seconds: float) -> None:
        runs, mean = self._seen.get(step_type, (0, 0.0))
        runs += 1
        mean += (seconds - mean) / min(runs, 16)
        self._seen[step_type] = (runs, mean)
        if (runs >= _PROOFS and mean < _QUICK) != (step_type in self.quick):
            self.quick ^= {step_type}

    def doubt(self, step_type: str) -> None:
        self._seen.pop(step_type, None)
        self.quick -= {step_type}


class Worker:
    """Renews the lease only while there is work, so an idle process writes nothing."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.id = new_id()
        self.keeper: str | None = None
        self.pace = Pace()
        self.overtaken = 0  # messages in a row in whose place it ran other work
        self.turn = self.served = ""  # the owner whose turn came last, and the one it last ran for
        self._interval = runtime.settings.lease / 3
        self._renewed_at: datetime | None = None
        self._watched: dict[object, Callable[[], None] | None] = {}
        self._abandoned: set[Lease] = set()
        self._last_busy = 0.0
        self._complaint: str | None = None
        self._watchdog: threading.Thread | None = None
        self._room = threading.Semaphore(runtime.settings.async_concurrency)
        self._lanes = ThreadPoolExecutor(runtime.settings.async_concurrency, "stepwell-async")
        self._lock = threading.Lock()

    @property
    def is_in_demand(self) -> bool:
        """Whether this message came straight after the last, so that more is likely to be ready."""
        return time.monotonic() - self._last_busy < _BACK_TO_BACK

    def new_lease(self) -> Lease:
        return Lease(
            os.urandom(12).hex(), self.id, self.deadline(self.runtime.settings.step_timeout)
        )

    def deadline(self, seconds: float) -> datetime:
        return self.runtime.clock.now() + timedelta(seconds=seconds)

    @contextmanager
    def working(self, check: Callable[[], None] | None = None) -> Iterator[None]:
        """Keep the lease alive, and have the watchdog call `check` many times a second."""
        key = object()
        with self._lock:
            self._watched[key] = check
            if self._watchdog is None:
                self._watchdog = threading.Thread(
                    target=self._watch, name="stepwell-watchdog", daemon=True
                )
                self._watchdog.start()
        try:
            yield
        finally:
            self._last_busy = time.monotonic()
            del self._watched[key]

    def renew(self) -> None:
        """Renew if it is time. This also sets the process's clock by the database's."""
        last, now = self._renewed_at, self.runtime.clock.now()
        if last is None or abs((now - last).total_seconds()) >= self._interval:
            with self.runtime.database.open() as tx:
                leases.renew(
                    tx, self.id, keeper=self.keeper, pid=os.getpid(), interval=self._interval
                )
            self._renewed_at = self.runtime.clock.now()

    def abandon(self, lease: Lease) -> None:
        """Give claims up to the sweep, as soon as the database can be told."""
        self._abandoned.add(lease)
        self._attend()

    def distrust(self, lease: Lease, pause: float = _FIRST_DOUBT) -> None:
        """Abandon a finished shift's claims again and again, for about as long as a lease.

        The server goes on with a statement whose connection broke, and may commit it much later,
        as when it waits for a standby.
        """
        if pause < self.runtime.settings.lease and self.runtime.clock.virtual is None:

            def look() -> None:
                self.abandon(lease)
                self.distrust(lease, 2 * pause)

            timer = threading.Timer(pause, look)
            timer.name, timer.daemon = "stepwell-doubt", True
            timer.start()

    def reserve_lane(self) -> bool:
        return self._room.acquire(blocking=False)

    @property
    def has_spare_lane(self) -> bool:
        """False from when it begins to finish."""
        if spare := self.reserve_lane():
            self.free_lane()
        return spare

    def free_lane(self) -> None:
        self._room.release()

    def run_in_lane(self, work: Callable[[], None]) -> None:
        """Run beside the pool's own slot, in a lane reserved before."""

        def run() -> None:
            try:
                work()
            except BaseException:
                log.exception("An async visit was given up; the sweep will see to it")
            finally:
                self.free_lane()

        self._lanes.submit(run)

    def finish(self) -> None:
        """Wait for the async visits in flight."""
        for _ in range(lanes := self.runtime.settings.async_concurrency):
            self._room.acquire()
        self._room.release(lanes)

    def _watch(self) -> None:
        while True:
            time.sleep(_TICK)
            with self._lock:
                checks = list(self._watched.values())
                if not (checks or self._abandoned) and time.monotonic() - self._last_busy > _LINGER:
                    self._watchdog = None
                    return
            if checks or self._abandoned:
                self._attend(*filter(None, checks))

    def _attend(self, *checks: Callable[[], None]) -> None:
        try:
            self.renew()
            for lease in sorted(self._abandoned):
                with self.runtime.database.open() as tx:
                    claims.disown(tx, lease)
                    outbox.disown(tx, lease.worker_id, lease.deadline)
                self._abandoned.discard(lease)
            for check in checks:
                check()
            self._complaint = None
        except Exception as error:
            if str(error) != self._complaint:
                log.warning("The worker cannot reach its claims: %s", error)
            self._complaint = str(error)
            time.sleep(min(self._interval / 4, 1))
