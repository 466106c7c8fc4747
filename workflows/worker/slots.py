"""A process's slots: which claim runs next, in which thread, and when results are committed.

A claim goes round: it is runnable, runs in a slot, is finished, and is committed. The commit that
writes one result also marks the next handler as running, if a slot is free for it. So every call
is on record first, and a crash charges at most one attempt for each slot.

No thread is set aside to commit. One that finds nothing to run commits all that has finished, so
an idle process hands nothing from thread to thread, and a busy one shares each flush.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from ..engine.state import commands as c
from . import committer
from .claim import Claim, Move
from .lease import ProcessLease
from .load import Load
from .overruns import Overruns
from .running import Alarm, advance

log = logging.getLogger("stepwell")

TIME_SLICE = 0.5  # seconds for which an instance keeps its slot while other work may be waiting
PATIENCE = 0.1  # seconds for which a claim waits for a slot
_LOCKED_PAUSE = 0.1  # between two tries of a locked row


def no_alarm(_claim: Claim, _seconds: float) -> None:
    pass


class _Pool:
    """Slots of one kind: up to `size` threads of its own, or else those of its callers."""

    def __init__(self, name: str, size: int, lock: threading.Lock, alarm: Alarm) -> None:
        self.name, self.size, self.alarm = name, size, alarm
        self.callers = self.threads = self.idle = self.busy = 0  # threads
        self.held = self.marked = 0  # claims
        self.runnable: deque[Claim] = deque()
        self.waiting: deque[Claim] = deque()  # to be marked
        self.wakeup = threading.Condition(lock)
        self.is_waking = False

    @property
    def capacity(self) -> int:
        return self.size + self.callers

    @property
    def has_room(self) -> bool:
        return self.held < self.capacity


class Slots:
    """`threads` run plain handlers. `overlapping` is for async ones and stepwell's own waiting."""

    def __init__(self, lease: ProcessLease, *, threads: int, overlapping: int) -> None:
        self._lease, self._runtime = lease, lease.runtime
        self.overruns = Overruns(lease.runtime)
        self._load = Load(lease.runtime)
        self._lock = lock = threading.Lock()
        self._plain = _Pool("slot", threads if threads > 1 else 0, lock, self.overruns.alarm)
        self._overlapping = _Pool("async", overlapping, lock, no_alarm)
        self._spare = self._overlapping if overlapping else self._plain  # for work that is nobody's
        self._pool_of: dict[Claim, _Pool] = {}
        self._finished: list[Claim] = []
        self._locked: list[Claim] = []
        self._exclusive: Claim | None = None  # which runs, or waits for all others to finish
        self._is_committing = self._wants_review = self._is_stopping = False
        self._arranged_at = 0.0
        self._changed = threading.Condition(lock)
        self._working = ExitStack()

    @property
    def is_busy(self) -> bool:
        return self._plain.held > 0

    def wait_for_room(self) -> None:
        with self._lock:
            self._changed.wait_for(self._has_room)

    def run(self, claims: list[Claim], alarm: Alarm) -> None:
        """Returns when there is room for more. With no threads, the caller's is the one slot."""
        plain = self._plain
        with self._lock:
            for claim in claims:
                self._assign(claim, plain)
            plain.runnable += claims
            if plain.size:
                self._wake(plain)
                self._changed.wait_for(self._has_room)
                return
            plain.callers += 1
            try:
                self._serve(plain, alarm, until=lambda: plain.has_room)
            except BaseException:
                if self._spare is plain:  # no other thread will see to them
                    self._abandon(list(self._pool_of))
                raise
            finally:
                plain.callers -= 1
                self._wake(plain)

    def finish(self) -> None:
        """Wait for the handlers that are running, and hand all else back."""
        with self._lock:
            self._is_stopping = True
            self._changed.wait_for(lambda: not self._pool_of)
            self._is_stopping = False

    def _has_room(self) -> bool:
        plain = self._plain
        return (plain.has_room or not plain.size) and not (self._exclusive or self._is_closed)

    @property
    def _is_closed(self) -> bool:
        return self._is_stopping or self.overruns.is_retiring

    # Threads. All below is called with the lock held.

    def _serve(self, pool: _Pool, alarm: Alarm, until: Callable[[], bool]) -> None:
        while not until():
            if pool.runnable:
                self._run(pool, pool.runnable.popleft(), alarm)
            elif self._wants_commit:
                self._commit(pool)
            else:
                pool.idle += 1
                try:
                    pool.wakeup.wait()
                finally:
                    pool.idle -= 1
                    pool.is_waking = False

    def _serve_for_good(self, pool: _Pool) -> None:
        with self._lock:
            pool.is_waking = False
            while True:
                try:
                    self._serve(pool, pool.alarm, until=lambda: False)
                except Exception:
                    log.exception("A visit was given up; the sweep will see to it")

    def _wake(self, pool: _Pool) -> None:
        """One thread at a time, which wakes the next. Quick steps are done before it is up."""
        if pool.is_waking or not (pool.runnable or self._wants_commit):
            return
        if pool.idle:
            pool.is_waking = True
            pool.wakeup.notify()
        elif pool.threads < pool.size:
            serve, name = partial(self._serve_for_good, pool), f"stepwell-{pool.name}"
            try:
                threading.Thread(target=serve, name=f"{name}-{pool.threads}", daemon=True).start()
            except RuntimeError:  # out of threads, so those that there are must do
                return
            pool.threads += 1
            pool.is_waking = True

    @contextmanager
    def _unlocked(self) -> Iterator[None]:
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()

    def _run(self, pool: _Pool, claim: Claim, alarm: Alarm) -> None:
        def must_yield() -> bool:
            has_had_its_time = time.monotonic() - claim.since > TIME_SLICE
            return has_had_its_time and not (pool.size and pool.has_room and not self._exclusive)

        pool.busy += 1
        self._wake(pool)
        try:
            with self._unlocked():
                advance(self._runtime, claim, alarm, must_yield=must_yield)
        except BaseException:
            self._abandon([claim])
            raise
        finally:
            pool.busy -= 1
        self._finished.append(claim)

    def _review(self) -> None:
        """For the watchdog, since every slot may be in a long handler."""
        with self._lock:
            is_held_up = time.monotonic() - self._arranged_at > PATIENCE
            if is_held_up or self._locked or self._is_closed:
                self._wants_review = True
                self._wake(self._spare)
            self._changed.notify_all()
        self.overruns.check(len(self._pool_of) + self._lease.tasks - 1)  # and its deliveries
        if self._overlapping.size:
            self._load.sample(is_full=self._plain.held >= max(self._plain.capacity, 1))

    # Commits

    @property
    def _wants_commit(self) -> bool:
        return bool(self._finished or self._wants_review) and not self._is_committing

    def _commit(self, own: _Pool) -> None:
        batch = self._arrange()
        if not batch:
            return
        self._is_committing, began = True, time.monotonic()
        try:
            with self._unlocked():
                locked = committer.commit(self._lease, batch)
        except BaseException:
            self._abandon(batch)
            raise
        finally:
            self._is_committing = False
        now = time.monotonic()
        for claim in sorted(batch, key=lambda claim: claim.is_marked):  # handlers may be slow
            self._place(claim, now, took=now - began, is_locked=claim in locked)
        self._wake(self._overlapping if own is self._plain else self._plain)

    def _arrange(self) -> list[Claim]:
        """Give the free slots to the claims that wait for one. Gives all that is to be written."""
        now, finished, self._finished = time.monotonic(), self._finished, []
        self._wants_review, self._arranged_at = False, now
        for claim in finished:
            kept_slot = self._unmark(claim)
            if claim.state.token and claim.move is Move.MARK:
                claim.queued_at, pool = now, self._pool_for(claim)
                if pool is None:
                    claim.take(c.Release())
                else:
                    self._assign(claim, pool)
                    (pool.waiting.appendleft if kept_slot else pool.waiting.append)(claim)
        batch = dict.fromkeys(each for each in finished if each.pending)
        for pool in (self._plain, self._overlapping):
            batch |= dict.fromkeys(self._mark(pool))
            batch |= dict.fromkeys(self._hand_back(pool, now))
        if self._locked and now - self._locked[0].queued_at > _LOCKED_PAUSE:
            batch |= dict.fromkeys(self._locked)
            self._locked = []
        return list(batch)

    def _pool_for(self, claim: Claim) -> _Pool | None:
        step, present = claim.step, self._pool_of[claim]
        overlaps = step.is_async or step.overlaps
        wanted = self._overlapping if overlaps else self._plain
        if wanted is present or wanted.has_room:
            return wanted
        return present if overlaps else None

    def _mark(self, pool: _Pool) -> Iterator[Claim]:
        for claim in list(pool.waiting):
            if pool.marked >= pool.capacity or self._is_closed:
                return
            if claim.step.exclusive and not self._exclusive:
                self._exclusive = claim
            others_run = self._plain.marked or self._overlapping.marked
            if not self._exclusive or (self._exclusive is claim and not others_run):
                pool.waiting.remove(claim)
                pool.marked += 1
                claim.is_marked = True
                yield claim

    def _hand_back(self, pool: _Pool, now: float) -> Iterator[Claim]:
        """Those that have waited too long for a slot, which another process may have."""
        at_once = self._is_closed or not pool.capacity
        queues = (pool.waiting, pool.runnable) if pool.busy >= pool.capacity else (pool.waiting,)
        for queue in queues:
            for claim in list(queue):
                if at_once or (now - claim.queued_at > PATIENCE and claim is not self._exclusive):
                    queue.remove(claim)
                    self._unmark(claim)
                    claim.take(c.Release())
                    yield claim

    def _place(self, claim: Claim, now: float, *, took: float, is_locked: bool) -> None:
        """Where a claim goes after its commit."""
        pool = self._pool_of[claim]
        if is_locked:  # it keeps its result, and gives up its slot
            self._withdraw(claim)
            if claim.state.token:
                claim.take(c.Release())
            self._assign(claim, self._spare)
            self._locked.append(claim)
        elif not claim.state.token:
            self._drop(claim)
        elif claim.is_marked:
            # After a slow commit the attempt's deadline is set afresh, once.
            is_late = took > min(claim.program.timeout(claim.node) / 10, 1) and not claim.was_late
            claim.was_late, claim.move = is_late, Move.MARK
            (self._finished if is_late else pool.runnable).append(claim)
        elif claim.move is Move.MARK:
            return  # it is among those that wait
        else:
            pool.runnable.append(claim)
        claim.queued_at = now

    # Claims

    def _assign(self, claim: Claim, pool: _Pool) -> None:
        present = self._pool_of.get(claim)
        if present is pool:
            return
        if not self._pool_of:
            self._working.enter_context(self._lease.working(self._review))
            self._arranged_at = time.monotonic()
        self._pool_of[claim] = pool
        pool.held += 1
        if present:
            self._leave(present)

    def _leave(self, pool: _Pool) -> None:
        pool.held -= 1
        if pool.callers and pool.has_room:
            pool.wakeup.notify()
        if pool.has_room or not self._pool_of:
            self._changed.notify_all()

    def _unmark(self, claim: Claim) -> bool:
        was_marked, claim.is_marked = claim.is_marked, False
        self._pool_of[claim].marked -= was_marked
        if self._exclusive is claim:
            self._exclusive = None
            self._changed.notify_all()
        return was_marked

    def _withdraw(self, claim: Claim) -> None:
        if claim in (waiting := self._pool_of[claim].waiting):
            waiting.remove(claim)
        self._wants_review |= self._unmark(claim)  # another may be waiting for its slot

    def _drop(self, claim: Claim) -> None:
        self._withdraw(claim)
        self._leave(self._pool_of.pop(claim))
        if not self._pool_of:
            self._working.close()
            self.overruns.check(0)

    def _abandon(self, claims: list[Claim]) -> None:
        for claim in claims:
            self._drop(claim)
        with self._unlocked():
            for claim in claims:
                committer.abandon(self._lease, claim)
