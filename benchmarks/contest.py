"""Which engine runs which work, and the rounds in which they take turns."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import product
from statistics import median

from tests.support.servers import Postgres, Redis

from . import chain_engine, dbos_settings, stepwell_engine, stepwell_flower
from .dbos_settings import Search, Setting
from .figures import (
    BROKER,
    CHAIN,
    DBOS_IN_PROCESS,
    DBOS_QUEUE,
    DBOS_SQLITE,
    EMBEDDED,
    FLOWER,
    STEPWELL,
    TEMPORAL,
    Rounds,
    describe,
)
from .workload import Engine, Unavailable, Work

CONTEXT = [STEPWELL, FLOWER, BROKER, DBOS_QUEUE, CHAIN, TEMPORAL]
PARTS: dict[str, tuple[list[Work], list[str]]] = {
    "blocking": ([Work.BLOCKING], [STEPWELL, DBOS_IN_PROCESS]),
    "once": ([Work.ONCE], [STEPWELL, DBOS_IN_PROCESS]),
    "once-slow-disk": ([Work.SLOW_ONCE], [STEPWELL, DBOS_IN_PROCESS]),
    "steps-slow-disk": ([Work.SLOW_STEPS], [STEPWELL, DBOS_IN_PROCESS]),
    "flower": ([Work.STEPS], [FLOWER, DBOS_IN_PROCESS]),
    "steps": ([Work.STEPS], [STEPWELL, DBOS_IN_PROCESS]),
    "map": ([Work.MAP], [STEPWELL, DBOS_QUEUE]),
    "round-trip": ([Work.ROUND_TRIP], [STEPWELL, DBOS_QUEUE]),
    "latency": ([Work.LATENCY], [STEPWELL, DBOS_QUEUE]),
    "sleep": ([Work.SLEEP], [STEPWELL, DBOS_IN_PROCESS, DBOS_QUEUE]),
    "one-step": ([Work.ONE_STEP], [STEPWELL, DBOS_QUEUE]),
    "embedded": ([Work.STEPS], [EMBEDDED, DBOS_SQLITE]),
    "context": ([Work.STEPS, Work.LATENCY], CONTEXT),
}
FAMILIES = ["stepwell", "dbos", "celery", "temporal"]

INSTANCES = {
    Work.BLOCKING: 2000,
    Work.ONCE: 600,
    Work.SLOW_ONCE: 600,
    Work.SLOW_STEPS: 1500,
    Work.STEPS: 1500,
    Work.MAP: 1500,
    Work.ROUND_TRIP: 600,
    Work.LATENCY: 100,
    Work.SLEEP: 600,
    Work.ONE_STEP: 1600,
}
# A slow engine runs fewer, which still take it seconds.
FEWER = {
    DBOS_IN_PROCESS: {Work.BLOCKING: 1200, Work.SLOW_STEPS: 600, Work.STEPS: 800},
    DBOS_QUEUE: {Work.STEPS: 600},
    EMBEDDED: {Work.STEPS: 1000},
    DBOS_SQLITE: {Work.STEPS: 150},
    FLOWER: {Work.STEPS: 800, Work.LATENCY: 20},
    BROKER: {Work.STEPS: 100, Work.LATENCY: 20},
    CHAIN: {Work.STEPS: 300, Work.LATENCY: 20},
    TEMPORAL: {Work.STEPS: 30, Work.LATENCY: 10},
}
# For one setting in a calibration.
TRIAL = {
    Work.BLOCKING: 400,
    Work.ONCE: 120,
    Work.SLOW_ONCE: 130,
    Work.SLOW_STEPS: 200,
    Work.STEPS: 200,
    Work.MAP: 300,
    Work.ROUND_TRIP: 200,
    Work.LATENCY: 30,
    Work.SLEEP: 200,
    Work.ONE_STEP: 600,
}
SQLITE_TRIAL = 50

# The works that one launch of an engine runs. Latency has its own, where no backlog has been.
_ON_SLOW_DISK = [work for work in Work if work.on_slow_disk]
LAUNCHES = [
    [work for work in Work if work not in (*_ON_SLOW_DISK, Work.LATENCY)],
    _ON_SLOW_DISK,
    [Work.LATENCY],
]

SEARCHES: dict[str, Mapping[Work, Search]] = {
    DBOS_IN_PROCESS: dbos_settings.IN_PROCESS,
    DBOS_QUEUE: dbos_settings.QUEUED,
    DBOS_SQLITE: dbos_settings.ON_SQLITE,
}

Plan = dict[str, list[Work]]


def plan(parts: Iterable[str], families: Iterable[str]) -> Plan:
    """The works of each engine. One that two parts ask for is run once."""
    wanted: dict[str, set[Work]] = defaultdict(set)
    for works, engines in (PARTS[part] for part in parts):
        for engine in engines:
            if engine.startswith(tuple(families)):
                wanted[engine].update(works)
    return {engine: [work for work in Work if work in works] for engine, works in wanted.items()}


@dataclass
class Contest:
    postgres: Postgres
    slow_postgres: Postgres | None  # if the plan has work for it
    broker: Redis
    plan: Plan
    size: float
    threads: int
    rest: float

    def __post_init__(self) -> None:
        self._settings: dict[str, dict[Work, Setting]] = {
            name: {work: search.first for work, search in searches.items()}
            for name, searches in SEARCHES.items()
        }
        self.not_run: dict[str, str] = {}
        self._seconds: dict[tuple[str, Work], float] = defaultdict(float)
        if TEMPORAL in self.plan:
            from . import temporal_engine

            try:
                temporal_engine.program()
            except Unavailable as error:
                del self.plan[TEMPORAL]
                self.not_run[TEMPORAL] = str(error)

    def calibrate(self) -> None:
        for name in [name for name in self.plan if name in SEARCHES]:
            for work in self.plan[name]:
                began = time.monotonic()
                with self._launch(name, work) as engine:
                    best = SEARCHES[name][work].best(partial(self._cost, name, engine, work))
                self._settings[name][work] = best
                self._seconds[name, work] += time.monotonic() - began
                print(f"{name} is calibrated for {work}: {best}", flush=True)

    def alternate(self, count: int) -> Rounds:
        """One engine runs at a time, on a new database, and the order is reversed each round."""
        rounds: dict[tuple[str, Work], list[list[float]]] = defaultdict(list)
        for number in range(count):
            for launch, name in product(LAUNCHES, reversed(self.plan) if number % 2 else self.plan):
                if works := [work for work in launch if work in self.plan[name]]:
                    for work, figures in self._turn(number, name, works):
                        rounds[name, work].append(figures)
        return dict(rounds)

    def seconds(self, part: str) -> float:
        """What the part's turns and calibration took. Parts that share a turn each count it."""
        works, engines = PARTS[part]
        return sum(self._seconds[key] for key in product(engines, works))

    def _turn(self, number: int, name: str, works: list[Work]) -> list[tuple[Work, list[float]]]:
        measured, began = [], time.monotonic()
        with self._launch(name, works[0]) as engine:
            for work in works:
                instances = FEWER.get(name, {}).get(work, INSTANCES[work])
                figures = engine.measure(work, self._sized(instances), self.rest)
                measured.append((work, figures))
                said = describe(work, figures)
                print(f"round {number + 1}  {name:<19}{work:<17}{said}", flush=True)
                self._seconds[name, work] += time.monotonic() - began
                began = time.monotonic()
            if number == 0 and (remark := engine.remark()):
                print(f"         {name}: {remark}", flush=True)
        self._seconds[name, works[-1]] += time.monotonic() - began
        return measured

    def _cost(self, name: str, engine: Engine, work: Work, setting: Setting) -> float:
        self._settings[name][work] = setting
        instances = SQLITE_TRIAL if name == DBOS_SQLITE else TRIAL[work]
        figure = median(engine.measure(work, self._sized(instances), self.rest))
        return figure if work is Work.LATENCY else 1 / figure

    def _sized(self, instances: int) -> int:
        return max(1, round(instances * self.size))

    def _launch(self, name: str, work: Work) -> AbstractContextManager[Engine]:
        postgres = self.slow_postgres if work.on_slow_disk else self.postgres
        assert postgres is not None
        if name in SEARCHES:
            from . import dbos_engine  # a run of stepwell alone is spared the import

            if name == DBOS_SQLITE:
                return dbos_engine.on_sqlite(self._settings[name])
            return dbos_engine.on_postgres(postgres, self._settings[name])
        if name == TEMPORAL:
            from . import temporal_engine

            return temporal_engine.running()
        stepwell = partial(stepwell_engine.running, postgres, self.broker, self.threads)
        launchers: dict[str, Callable[[], AbstractContextManager[Engine]]] = {
            STEPWELL: stepwell,
            BROKER: partial(stepwell, env={"STEPWELL_DISPATCH": "broker"}),
            FLOWER: partial(stepwell_flower.running, postgres, self.broker, self.threads),
            CHAIN: partial(chain_engine.running, self.broker),
            EMBEDDED: partial(stepwell_engine.embedded, self.threads),
        }
        return launchers[name]()
