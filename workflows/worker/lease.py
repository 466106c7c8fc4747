"""A process's lease, which keeps its claims from the sweep, and the thread that renews it."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from ..engine.runtime import Runtime
from ..store import claims, leases, outbox
from ..store.claims import Lease
from ..store.keys import new_id

log = logging.getLogger("stepwell")

_TICK = 0.025
_LINGER = 1.0  # seconds that the watchdog stays awake after the last work


class ProcessLease:
    """Is renewed only while there is work, so an idle process writes nothing."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.id = new_id()
        self.supervisor: str | None = None
        self._interval = runtime.settings.lease / 3
        self._renewed_at: datetime | None = None
        self._watched: dict[object, Callable[[], object]] = {}
        # When each is next to be given up, and the pause after that.
        self._abandoned: dict[tuple[Lease, str | None], tuple[float, float]] = {}
        self._complaint: str | None = None
        self._has_watchdog = False
        self._lock = threading.Lock()

    @property
    def tasks(self) -> int:
        """How many are `working`: the slots as one, and each delivery."""
        return len(self._watched)

    def deadline(self, seconds: float) -> datetime:
        return self.runtime.clock.now() + timedelta(seconds=seconds)

    @contextmanager
    def claiming(self) -> Iterator[Lease]:
        """Whatever a statement that fails may have claimed is left to the sweep."""
        deadline = self.deadline(self.runtime.settings.step_timeout)
        lease = Lease(os.urandom(12).hex(), self.id, deadline)
        try:
            yield lease
        except Exception:
            self.abandon(lease)
            raise

    @contextmanager
    def working(self, check: Callable[[], object] = lambda: None) -> Iterator[None]:
        """Keep the lease alive, and have the watchdog call `check` many times a second."""
        key = object()
        with self._lock:
            if not self._has_watchdog:
                threading.Thread(target=self._watch, name="stepwell-watchdog", daemon=True).start()
                self._has_watchdog = True
            self._watched[key] = check
        try:
            yield
        finally:
            del self._watched[key]

    def renew(self) -> None:
        """Renew if it is time. This also sets the process's clock by the database's."""
        last, now = self._renewed_at, self.runtime.clock.now()
        if last is None or abs((now - last).total_seconds()) >= self._interval:
            with self.runtime.database.open() as tx:
                leases.renew(
                    tx,
                    self.id,
                    supervisor=self.supervisor,
                    pid=os.getpid(),
                    interval=self._interval,
                )
            self._renewed_at = self.runtime.clock.now()

    def abandon(self, lease: Lease, instance_id: str | None = None) -> None:
        """Give claims up to the sweep, now and again at doubling intervals for about a lease.

        The server goes on with a statement whose connection broke, and may commit it much later,
        as when it waits for a standby.
        """
        self._abandoned[lease, instance_id] = (0, 0.25)
        with self.working():
            self._attend()

    def _watch(self) -> None:
        busy_at = time.monotonic()
        while True:
            time.sleep(_TICK)
            with self._lock:
                checks = list(self._watched.values())
                if checks or self._abandoned:
                    busy_at = time.monotonic()
                elif time.monotonic() - busy_at > _LINGER:
                    self._has_watchdog = False
                    return
            if (checks or self._abandoned) and not self._attend(*checks):
                time.sleep(min(self._interval / 4, 1))

    def _attend(self, *checks: Callable[[], object]) -> bool:
        try:
            for check in checks:
                check()
            self.renew()
            self._give_up_abandoned()
        except Exception as error:
            if str(error) != self._complaint:
                log.warning("The worker cannot reach its claims: %s", error)
            self._complaint = str(error)
            return False
        self._complaint = None
        return True

    def _give_up_abandoned(self) -> None:
        runtime = self.runtime
        for key, (due, pause) in list(self._abandoned.items()):
            if due <= time.monotonic():
                lease, instance_id = key
                with runtime.database.open() as tx:
                    claims.disown(tx, lease, instance_id)
                    outbox.disown(tx, lease.worker_id, lease.deadline)
                if pause < runtime.settings.lease and runtime.clock.virtual is None:
                    self._abandoned[key] = (time.monotonic() + pause, 2 * pause)
                else:
                    self._abandoned.pop(key, None)
