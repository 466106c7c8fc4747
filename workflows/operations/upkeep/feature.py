"""Adding the feature to a runtime."""

from datetime import datetime, timedelta

from ...db.transaction import Transaction
from ...engine.runtime import Runtime
from ...language.jsondata import instant_text
from ...store import chores
from . import encryption, prune

SWEEP = "sweep"
PULSE = timedelta(seconds=10)


class _Pulse:
    def __init__(self, runtime: Runtime) -> None:
        self.at: datetime | None = None


def install(runtime: Runtime) -> None:
    runtime.duties += [keep_up, encryption.encrypt_secrets]
    runtime.deliveries[prune.KIND] = prune.go_on


def missing_sweeps(runtime: Runtime, tx: Transaction) -> str | None:
    """What to say if no process has swept lately."""
    last = chores.last_done(tx, SWEEP)
    patience = 3 * (PULSE + timedelta(seconds=runtime.settings.sweep_interval))
    if last and tx.now() - last <= patience:
        return None
    when = f"since {instant_text(last.replace(microsecond=0))}" if last else "yet"
    return f"no sweep has come {when}, so no timer, retry or schedule fires"


def keep_up(runtime: Runtime) -> None:
    """Now and then, note for the doctor that sweeps come, and see whether it is time to prune."""
    pulse, now = runtime.local(_Pulse), runtime.clock.now()
    if pulse.at is None or abs(now - pulse.at) >= PULSE:
        pulse.at = now
        with runtime.database.open() as tx:
            chores.take(tx, SWEEP, PULSE / 2)
            if runtime.settings.retention_days:
                prune.hand_to_outbox(runtime, tx)
