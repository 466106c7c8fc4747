"""A worker's writes, through outages and lost replies."""

import time
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from ..store import instances
from ..store.connect import DatabaseUnavailable
from ..store.rows import State
from . import operations
from .apply import write_batch
from .claim import Claim
from .runtime import Runtime
from .worker import Worker

T = TypeVar("T")


def write(runtime: Runtime, claims: list[Claim]) -> tuple[dict[str, State], set[str]]:
    """Commit what is pending. Gives the stored states, and the ids that others have locked.

    An instance that is in neither has moved on without this worker.
    """

    batch = [claim.pending for claim in claims if claim.pending]

    def attempt(_repeated: bool) -> tuple[dict[str, State], set[str]]:
        with runtime.database.open() as tx:
            stored = write_batch(runtime, tx, batch)
            left = {claim.state.id: claim.state for claim in claims if claim.state.id not in stored}
            rows = instances.standing(tx, list(left)) if left else ()
        for row in rows:  # an earlier try may have committed, and only its reply been lost
            state = left[row.id]
            if row.token and (row.token, row.revision) == (state.token, state.revision + 1):
                stored[row.id] = replace(state, revision=row.revision, paused=row.paused)
        return stored, {row.id for row in rows if row.revision == left[row.id].revision}

    stored, locked = persist(attempt, runtime.settings.step_timeout)
    runtime.observer.committed([each for each in batch if each.state.id in stored])
    return stored, locked


def close(worker: Worker, fenced: Claim) -> None:
    """If it was a cancel that took the claim away, note that the attempt has stopped."""

    def attempt(_repeated: bool) -> None:
        with worker.runtime.database.open() as tx:
            operations.close_cancelled(worker.runtime, tx, fenced.state.id, worker.id)

    persist(attempt, worker.runtime.settings.lease)


def persist(work: Callable[[bool], T], patience: float) -> T:
    """Try through an outage for up to `patience` seconds. `work` is told if it is a repeat."""
    give_up, pause, repeated = time.monotonic() + patience, 0.02, False
    while True:
        try:
            return work(repeated)
        except DatabaseUnavailable:
            if time.monotonic() > give_up:
                raise
        time.sleep(pause)
        pause, repeated = min(pause * 2, 1), True
