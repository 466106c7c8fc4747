"""A worker's writes, through outages and lost replies."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from queue import Empty, SimpleQueue

from msgspec.structs import replace

from ..store import instances, leases, transitions
from ..store.connect import DatabaseUnavailable
from ..store.rows import State
from . import operations
from .apply import write_batch
from .claim import Claim
from .handover import Handover
from .outages import persist
from .runtime import Runtime
from .worker import Worker

Written = tuple[dict[str, State], set[str]]

_MOST_TOGETHER = 64
_HELD_RENEWAL = 1.0  # seconds


def write(runtime: Runtime, claims: list[Claim], patience: float = math.inf) -> Written:
    """Commit what is pending. Gives the stored states, and the ids that others have locked.

    An instance that is in neither has moved on without this worker. A worker waits out any
    outage, since dropping a result would cost its handler an attempt.
    """

    batch = [claim.pending for claim in claims if claim.pending]
    running_on = all(transitions.only_runs_on(claim.stored, claim.state) for claim in claims)

    def attempt(_repeated: bool) -> Written:
        with runtime.database.open() as tx:
            stored = write_batch(runtime, tx, batch, running_on=running_on)
            left = {claim.state.id: claim.state for claim in claims if claim.state.id not in stored}
            rows = instances.standing(tx, list(left)) if left else ()
        for row in rows:  # an earlier try may have committed, and only its reply been lost
            state = left[row.id]
            if row.token and (row.token, row.revision) == (state.token, state.revision + 1):
                stored[row.id] = replace(state, revision=row.revision, paused=row.paused)
        return stored, {row.id for row in rows if row.revision == left[row.id].revision}

    stored, locked = persist(attempt, patience)
    runtime.observer.committed([each for each in batch if each.state.id in stored])
    return stored, locked


class Together:
    """What the lanes of a process finish while one commit is under way shares the next."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waiting: SimpleQueue[tuple[Claim, Handover[Written | None]]] = SimpleQueue()
        self._writer = ThreadPoolExecutor(1, "stepwell-commit")

    def write(self, claim: Claim) -> Written:
        written: Handover[Written | None] = Handover()
        self._waiting.put((claim, written))
        try:
            self._writer.submit(self._write_all)
        except RuntimeError:  # out of threads, or the interpreter is exiting
            self._write_all()
        written.wait()
        return written.value or write(self._runtime, [claim])

    def _write_all(self) -> None:
        """One that gets None writes for itself, so that a fault falls only on its cause."""
        taken: list[tuple[Claim, Handover[Written | None]]] = []
        with suppress(Empty):
            while len(taken) < _MOST_TOGETHER:
                taken.append(self._waiting.get_nowait())
        if not taken:
            return
        # A lane that has lost its claim may meet the lane that has the instance now.
        claims = {claim.state.id: claim for claim, _ in taken}
        written = None
        try:
            written = write(self._runtime, list(claims.values()))
        finally:
            for claim, lane in taken:
                lane.give(written if claims[claim.state.id] is claim else None)


def put_off_timeout(runtime: Runtime, locked: Claim) -> None:
    """Or the sweep could time the attempt out as its row comes free, before the result is in."""
    deadline = locked.stored.deadline
    if deadline and deadline - runtime.clock.now() < timedelta(seconds=2 * _HELD_RENEWAL):
        with suppress(DatabaseUnavailable), runtime.database.open() as tx:
            leases.renew(tx, locked.state.id, keeper=None, pid=0, interval=_HELD_RENEWAL)


def close(worker: Worker, fenced: Claim) -> None:
    """If it was a cancel that took the claim away, note that the attempt has stopped."""

    def attempt(_repeated: bool) -> None:
        with worker.runtime.database.open() as tx:
            operations.close_cancelled(worker.runtime, tx, fenced.state.id, worker.id)

    persist(attempt, worker.runtime.settings.lease)
