"""Adding the feature to a runtime."""

from datetime import datetime, timedelta

from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ...language.jsondata import instant_text
from ...store import last_runs
from . import encryption, prune

SWEEP = "sweep"
NOTE_EVERY = timedelta(seconds=10)


class _LastNoted:
    def __init__(self, runtime: Runtime) -> None:
        self.at: datetime | None = None


def install(runtime: Runtime) -> None:
    runtime.duties += [keep_up, encryption.encrypt_secrets]
    runtime.deliveries[prune.KIND] = prune.go_on


def missing_sweeps(runtime: Runtime, tx: Transaction) -> str | None:
    """What to say if no process has swept lately."""
    last = last_runs.last_done(tx, SWEEP)
    patience = 3 * (NOTE_EVERY + timedelta(seconds=runtime.settings.sweep_interval))
    if last and tx.now() - last <= patience:
        return None
    when = f"since {instant_text(last.replace(microsecond=0))}" if last else "yet"
    return f"no sweep has come {when}, so no timer, retry or schedule fires"


def keep_up(runtime: Runtime) -> None:
    """Now and then, note for the doctor that sweeps come, and see whether it is time to prune."""
    noted, now = runtime.local(_LastNoted), runtime.clock.now()
    if noted.at is None or abs(now - noted.at) >= NOTE_EVERY:
        noted.at = now
        with runtime.database.open() as tx:
            last_runs.take(tx, SWEEP, NOTE_EVERY / 2)
            if runtime.settings.retention_days:
                prune.hand_to_outbox(runtime, tx)
