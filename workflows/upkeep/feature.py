"""Adding the feature to a runtime."""

from datetime import datetime, timedelta

from ..engine.runtime import Runtime
from ..store import chores
from . import prune

SWEEP = "sweep"
PULSE = timedelta(seconds=10)


class _Pulse:
    def __init__(self, runtime: Runtime) -> None:
        self.at: datetime | None = None


def install(runtime: Runtime) -> None:
    runtime.duties.append(keep_up)
    runtime.deliveries[prune.KIND] = prune.go_on


def keep_up(runtime: Runtime) -> None:
    """Now and then, note for the doctor that sweeps come, and see whether it is time to prune."""
    pulse, now = runtime.local(_Pulse), runtime.clock.now()
    if pulse.at is None or abs(now - pulse.at) >= PULSE:
        pulse.at = now
        with runtime.database.open() as tx:
            chores.take(tx, SWEEP, PULSE / 2)
            if runtime.settings.retention_days:
                prune.hand_to_outbox(runtime, tx)
