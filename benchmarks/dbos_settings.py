"""The settings of DBOS that bear on its speed, and the search for the best of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import mean
from typing import Any

from .workload import AT_ONCE, PROCESSES, Work

FINALISTS, HEATS = 3, 2


@dataclass(frozen=True)
class Setting:
    queued: bool
    at_once: int | None  # workflows in each process; a queue may have no limit
    asynchronous: bool = False
    polling: float = 0.01  # seconds
    pool: int = 20  # connections of each process
    processes: int = PROCESSES

    def __str__(self) -> str:
        mode = f"queue polled every {self.polling * 1000:g} ms" if self.queued else "in process"
        return (
            f"{mode}, {'async' if self.asynchronous else 'threads'}, "
            f"{self.processes} x {self.at_once or 'any number'} at once, pool of {self.pool}"
        )


@dataclass(frozen=True)
class Search:
    first: Setting
    choices: Mapping[str, Sequence[Any]]

    def best(self, cost: Callable[[Setting], float]) -> Setting:
        """Vary one field at a time from the best so far, then let the leaders take turns."""
        costs = {self.first: [cost(self.first)]}

        def ranked() -> list[Setting]:
            return sorted(costs, key=lambda setting: mean(costs[setting]))

        for field, values in self.choices.items():
            leader = ranked()[0]
            for setting in (replace(leader, **{field: value}) for value in values):
                if setting not in costs:
                    costs[setting] = [cost(setting)]
        finalists = ranked()[:FINALISTS]
        for setting in finalists * HEATS:
            costs[setting].append(cost(setting))
        return min(finalists, key=lambda setting: mean(costs[setting]))


_EITHER = (False, True)
_BUSY_QUEUE = {"asynchronous": _EITHER, "at_once": (16, 64, None), "polling": (0.01, 0.05, 0.1)}
# With many threads a small pool is often faster than the default of 20.
_POOLS = (2, 5, 20)

# Commits that wait for a slow disk share a flush only if each has a connection.
_SLOW_DISK = {"at_once": (4, 8, 16, 32), "pool": (10, 20, 40)}

# Handlers that block or use the ORM are plain functions in both engines, so they run in threads.
IN_PROCESS = {
    Work.BLOCKING: Search(
        Setting(False, 50, pool=5), {"at_once": (25, 50, 100, 200), "pool": (2, 3, 5, 10, 20)}
    ),
    Work.ONCE: Search(Setting(False, 4), {"at_once": (1, 2, 4, 8, 16), "pool": _POOLS}),
    Work.SLOW_ONCE: Search(Setting(False, 8), _SLOW_DISK),
    Work.SLOW_STEPS: Search(Setting(False, 8), {**_SLOW_DISK, "asynchronous": _EITHER}),
    Work.STEPS: Search(
        Setting(False, 4),
        {"at_once": (1, 2, 4, 8, 16, 32), "asynchronous": _EITHER, "pool": _POOLS},
    ),
    Work.SLEEP: Search(
        Setting(False, AT_ONCE // PROCESSES, pool=5),
        {"asynchronous": _EITHER, "pool": (3, 5, 10, 20)},
    ),
}
QUEUED = {
    Work.STEPS: Search(Setting(True, 16, pool=5), _BUSY_QUEUE),
    Work.LATENCY: Search(
        Setting(True, None, polling=0.005),
        # 10 ms can win a noisy trial, and is then slower over the rounds.
        {"polling": (0.001, 0.002, 0.003, 0.005), "asynchronous": _EITHER},
    ),
    Work.SLEEP: Search(
        Setting(True, None, pool=5),
        {"asynchronous": _EITHER, "polling": (0.01, 0.05), "pool": _POOLS},
    ),
    Work.ONE_STEP: Search(
        Setting(True, None, polling=0.05, pool=2), {**_BUSY_QUEUE, "pool": _POOLS}
    ),
    Work.MAP: Search(Setting(True, None, polling=0.05, pool=5), {**_BUSY_QUEUE, "pool": _POOLS}),
    # A workflow that waits keeps its place in the queue's limit, so there can be none.
    Work.ROUND_TRIP: Search(
        Setting(True, None, polling=0.05, pool=2),
        {"asynchronous": _EITHER, "polling": (0.01, 0.05), "pool": _POOLS},
    ),
}
ON_SQLITE = {
    Work.STEPS: Search(
        Setting(False, 1, processes=1),
        {"processes": (1, 2), "at_once": (1, 2, 4), "asynchronous": _EITHER, "queued": _EITHER},
    )
}
