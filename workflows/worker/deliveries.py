"""Delivering the outbox: each entry at least once, after its commit, by its kind's handler.

A delivery begins in the thread that took the message, since it may run the application's code.
On a worker, what then only waits for another system goes on in a thread of its own.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import Context, copy_context
from functools import partial

from ..db.connect import DatabaseUnavailable
from ..db.transaction import Transaction
from ..engine.background.outbox import deliver
from ..store import outbox
from ..store.claims import Lease
from ..store.floors import Floors, Scan
from ..store.outbox import Lane
from .lease import ProcessLease
from .slots import TIME_SLICE

log = logging.getLogger("stepwell")

_REFRESH = 0.1  # seconds that the floor is kept while a backlog is delivered

Alarm = Callable[[float], object]


class Deliveries:
    def __init__(self, lease: ProcessLease) -> None:
        self._lease, self._runtime = lease, lease.runtime
        self._turn = Lane("", "")  # the last served
        self._floors = Floors(Scan.OUTBOX)
        self._gave_way_at = 0.0  # Unix time, as messages have it
        self._looked_at = time.monotonic()
        self._in_flight: dict[Iterator[None], tuple[Lane, float]] = {}  # with when it is overdue
        self._passed_over = False  # a lane that had no room
        self._lock = threading.Lock()
        self._ended = threading.Condition(self._lock)

    def drain(self) -> None:
        """Deliver for a short while in this thread alone, oldest first."""
        self._deliver(self._oldest, lambda _lane, *rest: _complete(*rest), lambda _: None)

    def answer(self, sent_at: float | None = None, alarm: Alarm = lambda _: None) -> None:
        """Deliver for a short while, lane by lane.

        A backlog has many messages, and all other work is queued behind them. So the one that is
        left at the end of a time slice stands for those that were sent before it.
        """
        if sent_at is None or not sent_at < self._gave_way_at <= time.time():
            try:
                self._deliver(self._in_turn, self._overlap, alarm)
            finally:
                self._looked_at = time.monotonic()

    def between_visits(self, alarm: Alarm = lambda _: None) -> None:
        """The outbox has its turn even while its messages are behind a backlog of visits."""
        if time.monotonic() - self._looked_at > TIME_SLICE:
            with suppress(DatabaseUnavailable):
                self.answer(alarm=alarm)

    def finish(self) -> None:
        """Wait for the deliveries in flight."""
        with self._lock:
            self._ended.wait_for(lambda: not self._in_flight, self._runtime.settings.step_timeout)

    def _deliver(
        self,
        claim: Callable[[Transaction, Lease], outbox.Entry | None],
        go_on: Callable[[Lane, Iterator[None], Context], None],
        alarm: Alarm,
    ) -> None:
        runtime, stop = self._runtime, time.monotonic() + TIME_SLICE
        with self._lease.working():
            entry = None
            while time.monotonic() < stop:
                self._lease.renew()
                with self._lease.claiming() as lease, runtime.database.open() as tx:
                    if entry is None or not self._floors.is_newer_than(_REFRESH):
                        self._floors.refresh(tx)
                    entry = claim(tx, lease)
                if entry is None:
                    return
                alarm(runtime.settings.step_timeout)
                stages, context = self._stages(entry, lease), copy_context()
                if context.run(next, stages, _DONE) is not _DONE:
                    go_on(Lane(entry.owner, entry.kind), stages, context)
        self._gave_way_at = time.time()
        runtime.dispatcher.send_outbox()

    def _stages(self, entry: outbox.Entry, lease: Lease) -> Iterator[None]:
        with self._lease.working():
            try:
                yield from deliver(self._runtime, entry)
            except Exception:
                self._lease.abandon(lease)
                raise

    def _oldest(self, tx: Transaction, lease: Lease) -> outbox.Entry | None:
        return outbox.claim(tx, lease.worker_id, lease.deadline, self._floors[Scan.OUTBOX])

    def _in_turn(self, tx: Transaction, lease: Lease) -> outbox.Entry | None:
        floor = self._floors[Scan.OUTBOX]
        tried, lane = set(), outbox.next_lane(tx, self._turn, floor)
        while lane and lane not in tried:
            if self._has_room(lane) and (
                entry := outbox.claim(tx, lease.worker_id, lease.deadline, floor, lane)
            ):
                self._turn = lane
                return entry
            tried.add(lane)
            lane = outbox.next_lane(tx, lane, floor)
        return None

    def _has_room(self, lane: Lane) -> bool:
        most = self._runtime.deliveries_at_once.get(lane.kind)
        if most is None:
            return True
        with self._lock:
            now, threads = time.monotonic(), self._runtime.settings.async_concurrency
            busy = Counter(each for each, overdue in self._in_flight.values() if overdue > now)
            has_room = busy[lane] < min(most, max(threads // 2, 1)) and busy.total() < threads
            self._passed_over |= not has_room
        return has_room

    def _overlap(self, lane: Lane, rest: Iterator[None], context: Context) -> None:
        with self._lock:
            self._in_flight[rest] = lane, time.monotonic() + self._runtime.settings.step_timeout
        wait = partial(self._wait, rest, context)
        try:
            threading.Thread(target=wait, name="stepwell-delivery", daemon=True).start()
        except RuntimeError:  # out of threads
            wait()

    def _wait(self, rest: Iterator[None], context: Context) -> None:
        try:
            _complete(rest, context)
        except Exception:
            log.exception("A delivery was given up; the sweep will see to it")
        finally:
            with self._lock:
                del self._in_flight[rest]
                has_made_room, self._passed_over = self._passed_over, False
                self._ended.notify_all()
        if has_made_room:
            self._runtime.dispatcher.send_outbox()


_DONE = object()


def _complete(rest: Iterator[None], context: Context) -> None:
    context.run(next, rest, None)
