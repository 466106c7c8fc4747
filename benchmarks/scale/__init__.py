"""How stepwell behaves as its tables, backlogs and runs grow. Each part judges its own targets."""

from collections.abc import Callable

from tests.support.servers import Postgres, Redis

from ..targets import Verdict
from . import fairness, flat, long_runs, memory, sizing, snapshot, timers

# Each also takes a scale, by which it multiplies its sizes.
SCALABLE: dict[str, Callable[..., list[Verdict]]] = {
    "timers": timers.measure,
    "fairness": fairness.measure,
    "flat": flat.measure,
    "snapshot": snapshot.measure,
    "long-runs": long_runs.measure,
    "memory": memory.measure,
    "sizing": sizing.measure,
}
PARTS: dict[str, Callable[[Postgres, Redis], list[Verdict]]] = SCALABLE
