"""Writing what many claims have pending in one statement, through outages and lost replies."""

import logging
import math
from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace

from ..db.connect import DatabaseUnavailable
from ..engine.outages import persist
from ..engine.runtime import Runtime
from ..engine.state import commands as c
from ..engine.state import operations
from ..engine.state.apply import write_batch
from ..store import instances, leases, transitions
from ..store.claims import Lease
from ..store.rows import State
from .claim import Claim
from .lease import ProcessLease

log = logging.getLogger("stepwell")

_HELD_RENEWAL = 1.0  # seconds


def commit(lease: ProcessLease, claims: list[Claim]) -> list[Claim]:
    """Gives the claims whose row another transaction has locked, which keep what is pending.

    Of the others, one with no token has been let go, or has moved on without this worker.
    """
    if len({claim.state.id for claim in claims}) < len(claims):  # one was lost, and claimed again
        return [locked for claim in claims for locked in commit(lease, [claim])]
    for claim in claims:
        if claim.state.token:
            _hold(lease, claim)
    try:
        stored, locked = write(lease.runtime, claims)
    except Exception as error:
        if len(claims) == 1 or isinstance(error, DatabaseUnavailable):
            raise
        return [locked for claim in claims for locked in _commit_alone(lease, claim)]
    for claim in claims:
        if claim.state.id in locked:
            put_off_timeout(lease.runtime, claim)
        elif state := stored.get(claim.state.id):
            claim.committed(state)
        else:
            claim.committed(replace(claim.state, token=None))
            _close(lease, claim)
    return [claim for claim in claims if claim.pending]


def _commit_alone(lease: ProcessLease, claim: Claim) -> list[Claim]:
    """So that a row that cannot be written fails no other."""
    try:
        return commit(lease, [claim])
    except Exception:
        log.exception("%s could not be written; the sweep will see to it", claim.state.id)
        abandon(lease, claim)
        return []


def abandon(lease: ProcessLease, claim: Claim) -> None:
    token, deadline = claim.stored.token, claim.stored.deadline
    claim.committed(replace(claim.state, token=None))
    if token and deadline:
        lease.abandon(Lease(token, lease.id, deadline), claim.state.id)


def _hold(lease: ProcessLease, claim: Claim) -> None:
    assert claim.state.token is not None
    settings = lease.runtime.settings
    timeout = claim.program.timeout(claim.node) if claim.is_marked else settings.step_timeout
    claim.take(c.Hold(Lease(claim.state.token, lease.id, lease.deadline(timeout)), claim.is_marked))


def write(runtime: Runtime, claims: list[Claim]) -> tuple[dict[str, State], set[str]]:
    """Gives the stored states, and the ids that others have locked."""
    batch = [claim.pending for claim in claims if claim.pending]
    running_on = all(transitions.only_runs_on(claim.stored, claim.state) for claim in claims)

    def attempt(_repeated: bool) -> tuple[dict[str, State], set[str]]:
        with runtime.database.open() as tx:
            stored = write_batch(runtime, tx, batch, running_on=running_on)
            left = {claim.state.id: claim.state for claim in claims if claim.state.id not in stored}
            rows = instances.standing(tx, list(left)) if left else ()
        for row in rows:  # an earlier try may have committed, and only its reply been lost
            state = left[row.id]
            if row.token and (row.token, row.revision) == (state.token, state.revision + 1):
                stored[row.id] = replace(state, revision=row.revision, paused=row.paused)
        return stored, {row.id for row in rows if row.revision == left[row.id].revision}

    # A worker waits out any outage, since dropping a result would cost its handler an attempt.
    in_a_call = claims[0].source.queue is None
    stored, locked = persist(attempt, runtime.settings.step_timeout if in_a_call else math.inf)
    runtime.observer.committed([each for each in batch if each.state.id in stored])
    return stored, locked


def put_off_timeout(runtime: Runtime, claim: Claim) -> None:
    """Keep the sweep, for a few seconds, from timing out an attempt that is near its deadline."""
    deadline = claim.stored.deadline
    if deadline and deadline - runtime.clock.now() < timedelta(seconds=2 * _HELD_RENEWAL):
        with suppress(DatabaseUnavailable), runtime.database.open() as tx:
            leases.renew(tx, claim.state.id, supervisor=None, pid=0, interval=_HELD_RENEWAL)


def _close(lease: ProcessLease, fenced: Claim) -> None:
    """If it was a cancel that took the claim away, note that the attempt has stopped."""

    def attempt(_repeated: bool) -> None:
        with lease.runtime.database.open() as tx:
            operations.close_cancelled(lease.runtime, tx, fenced.state.id, lease.id)

    persist(attempt, math.inf if fenced.source.queue else lease.runtime.settings.lease)
