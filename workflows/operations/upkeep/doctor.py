"""Checks of the settings, the database and the work that is stored in it."""

from collections.abc import Iterator
from datetime import timedelta

from ...db.connect import FULL_ADVICE, SchemaMismatch
from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ...language.errors import StepwellError
from ...store import last_runs, leases
from ..observability.queries import gauges
from .deep import check_instances
from .definition_checks import check_definitions
from .encryption import check_secrets
from .feature import missing_sweeps
from .findings import Finding, Severity
from .queries import health
from .snapshot_checks import check_snapshots
from .token_checks import check_tokens

_LATE = timedelta(minutes=5)


def examine(runtime: Runtime, *, deep: bool = False) -> Iterator[Finding]:
    yield from _settings(runtime)
    try:
        with runtime.database.explaining(), runtime.database.unchecked() as tx:
            yield from _durability(tx)
            yield from check_snapshots(tx)
        runtime.database.check()
        with runtime.database.explaining(), runtime.database.unchecked() as tx:
            if not health.has_room(tx):
                message = "the database's disk is full, so nothing can start or go on"
                yield Finding("error", "disk_full", message, FULL_ADVICE)
        with runtime.database.open() as tx:
            yield from _sweeps(runtime, tx)
            yield from check_definitions(runtime, tx)
            yield from _work(runtime, tx)
            yield from _threads(tx)
        yield from check_secrets(runtime, deep=deep)
        yield from check_tokens(runtime)
        if deep:
            yield from check_instances(runtime)
    except SchemaMismatch as error:
        yield Finding("error", error.code, error.message, "The other checks of it were left out.")
    except StepwellError as error:
        advice = "Check STEPWELL_DATABASE_URL and the server. The other checks of it were left out."
        yield Finding("error", error.code, error.message, advice)


def _settings(runtime: Runtime) -> Iterator[Finding]:
    if runtime.settings.dispatch == "inline":
        yield Finding(
            "warning",
            "inline_dispatch",
            "steps run in the caller's process, and timers fire only when something sweeps",
            "In production, unset STEPWELL_DISPATCH and run workers and beat.",
        )
    if runtime.settings.retention_days is None:
        yield Finding(
            "note",
            "no_retention",
            "all history is kept",
            "Set STEPWELL_RETENTION_DAYS on the workers to have it pruned.",
        )


def _durability(tx: Transaction) -> Iterator[Finding]:
    for name in health.switched_off(tx):
        yield Finding(
            "error",
            f"{name}_off",
            f"PostgreSQL has {name} off, so a crash can lose commits and repeat finished steps",
            f"Set {name} = on.",
        )


def _sweeps(runtime: Runtime, tx: Transaction) -> Iterator[Finding]:
    if not (message := missing_sweeps(runtime, tx)):
        return
    if runtime.settings.dispatch == "inline":
        yield Finding("warning", "not_sweeping", message, "Call wf.sweep() regularly.")
    elif leases.fleet_is_live(tx):
        advice = "Workers run, so beat is missing. Run `stepwell beat` on their broker."
        yield Finding("error", "not_sweeping", message, advice)
    else:
        advice = "Run `stepwell beat` and a worker, on the same broker."
        yield Finding("error", "not_sweeping", message, advice)


def _threads(tx: Transaction) -> Iterator[Finding]:
    noted_at = last_runs.last_done(tx, last_runs.SLOTS_WAITED)
    is_recent = noted_at and tx.now() - noted_at < timedelta(minutes=1)
    if is_recent and (ready := sum(queue.size for queue in gauges.backlogs(tx))):
        yield Finding(
            "note",
            "workers_mostly_wait",
            f"{ready} visits are ready while workers' processes mostly wait in their handlers",
            "If your steps are thread-safe, raise `stepwell worker --threads`.",
        )


def _work(runtime: Runtime, tx: Transaction) -> Iterator[Finding]:
    now, lease = tx.now(), timedelta(seconds=runtime.settings.lease)
    checks: list[tuple[Severity, str, health.Count, str, str]] = [
        (
            "error",
            "instances_stalled",
            health.stalled(tx),
            "instances that workers keep putting back",
            "Run a worker whose app has what they lack.",
        ),
        (
            "warning",
            "instances_overdue",
            health.overdue(tx, now - _LATE),
            "instances due for over 5 minutes",
            "Start or add workers, and see that beat runs. `stepwell show` names the cause.",
        ),
        (
            "warning",
            "instances_orphaned",
            health.orphaned(tx, now, lease),
            "active instances with no living worker, timer or wait",
            "A sweep recovers a dead worker's. Pause and resume any that stay.",
        ),
        (
            "warning",
            "outbox_failing",
            health.failing_outbox(tx),
            "outbox entries that keep raising",
            "Fix the code that raises: wf.outbox.failing() and the workers' logs have the errors.",
        ),
        (
            "warning",
            "outbox_overdue",
            health.overdue_outbox(tx, now - _LATE),
            "outbox entries due for over 5 minutes",
            "Start or add workers on the queue stepwell.",
        ),
        (
            "warning",
            "messages_refused",
            health.refused(tx),
            "refused start, emit and signal messages",
            "Resend or discard them with `stepwell refused`.",
        ),
        (
            "note",
            "recent_failures",
            health.failed_since(tx, now - timedelta(hours=24)),
            "instances that failed in the last 24 hours",
            "See `stepwell list --status failed`.",
        ),
    ]
    for kind, count in (
        ("definitions", health.paused_definitions(tx)),
        ("instances", health.paused_instances(tx)),
        ("owners", health.owners_paused(tx)),
    ):
        advice = "Their work is held until they are resumed."
        checks.append(("note", f"{kind}_paused", count, f"paused {kind}", advice))
    for severity, code, (number, example), what, advice in checks:
        if number:
            yield Finding(severity, code, f"{what}: {number}, such as {example}", advice)
