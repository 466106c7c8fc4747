"""What the feature adds to a runtime."""

from ...engine.background.backlog import SweepFloors
from ...engine.runtime import Runtime
from ...store import due
from ...store.floors import Scan
from . import buckets, deadlines


def install(runtime: Runtime) -> None:
    runtime.limiter = buckets.Buckets(runtime)
    runtime.duties.append(keep_limits)
    runtime.deliveries[deadlines.CANCEL_CHILD] = deadlines.cancel_child


def keep_limits(runtime: Runtime) -> bool:
    floors = runtime.local(SweepFloors)
    with runtime.database.open() as tx:
        expired = due.has_expired(tx, floors[Scan.DEADLINES], floors[Scan.PERMITS])
    return expired and any([deadlines.fail_expired(runtime), buckets.pass_on_expired(runtime)])
