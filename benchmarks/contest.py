"""Which engine runs which work, and the rounds in which they take turns."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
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

CONTEXT = [STEPWELL, FLOWER, BROKER, CHAIN, TEMPORAL]
PARTS: dict[str, tuple[list[Work], list[str]]] = {
    "steps": ([Work.STEPS], [STEPWELL, DBOS_IN_PROCESS, DBOS_QUEUE]),
    "latency": ([Work.LATENCY], [STEPWELL, DBOS_QUEUE]),
    "sleep": ([Work.SLEEP], [STEPWELL, DBOS_IN_PROCESS, DBOS_QUEUE]),
    "one-step": ([Work.ONE_STEP], [STEPWELL, DBOS_QUEUE]),
    "round-trip": ([Work.ROUND_TRIP], [STEPWELL, DBOS_QUEUE]),
    "embedded": ([Work.STEPS], [EMBEDDED, DBOS_SQLITE]),
    "context": ([Work.STEPS, Work.LATENCY], CONTEXT),
}
FAMILIES = ["stepwell", "dbos", "celery", "temporal"]

INSTANCES = {
    Work.STEPS: 1500,
    Work.LATENCY: 100,
    Work.SLEEP: 600,
    Work.ONE_STEP: 1600,
    Work.ROUND_TRIP: 600,
}
# A slow engine runs fewer, which still take it seconds.
FEWER = {
    DBOS_QUEUE: {Work.STEPS: 600},
    EMBEDDED: {Work.STEPS: 1000},
    DBOS_SQLITE: {Work.STEPS: 150},
    FLOWER: {Work.STEPS: 300, Work.LATENCY: 20},
    BROKER: {Work.STEPS: 100, Work.LATENCY: 20},
    CHAIN: {Work.STEPS: 300, Work.LATENCY: 20},
    TEMPORAL: {Work.STEPS: 30, Work.LATENCY: 10},
}
# For one setting in a calibration.
TRIAL = {
    Work.STEPS: 200,
    Work.LATENCY: 60,
    Work.SLEEP: 200,
    Work.ONE_STEP: 600,
    Work.ROUND_TRIP: 200,
}
SQLITE_TRIAL = 50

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
    broker: Redis
    plan: Plan
    size: float

    def __post_init__(self) -> None:
        self._settings: dict[str, dict[Work, Setting]] = {
            name: {work: search.first for work, search in searches.items()}
            for name, searches in SEARCHES.items()
        }
        self.not_run: dict[str, str] = {}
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
                with self._launch(name) as engine:
                    best = SEARCHES[name][work].best(partial(self._cost, name, engine, work))
                self._settings[name][work] = best
                print(f"{name} is calibrated for {work}: {best}", flush=True)

    def alternate(self, count: int) -> Rounds:
        """One engine runs at a time, on a new database, and the order is reversed each round."""
        rounds: dict[tuple[str, Work], list[list[float]]] = defaultdict(list)
        for number in range(count):
            for name in reversed(self.plan) if number % 2 else self.plan:
                with self._launch(name) as engine:
                    for work in self.plan[name]:
                        instances = FEWER.get(name, {}).get(work, INSTANCES[work])
                        figures = engine.measure(work, self._sized(instances))
                        rounds[name, work].append(figures)
                        said = describe(work, figures)
                        print(f"round {number + 1}  {name:<18}{work:<12}{said}", flush=True)
                    if number == 0 and (remark := engine.remark()):
                        print(f"         {name}: {remark}", flush=True)
        return dict(rounds)

    def _cost(self, name: str, engine: Engine, work: Work, setting: Setting) -> float:
        self._settings[name][work] = setting
        instances = SQLITE_TRIAL if name == DBOS_SQLITE else TRIAL[work]
        figure = median(engine.measure(work, self._sized(instances)))
        return figure if work is Work.LATENCY else 1 / figure

    def _sized(self, instances: int) -> int:
        return max(1, round(instances * self.size))

    def _launch(self, name: str) -> AbstractContextManager[Engine]:
        if name in SEARCHES:
            from . import dbos_engine  # a run of stepwell alone is spared the import

            if name == DBOS_SQLITE:
                return dbos_engine.on_sqlite(self._settings[name])
            return dbos_engine.on_postgres(self.postgres, self._settings[name])
        if name == TEMPORAL:
            from . import temporal_engine

            return temporal_engine.running()
        stepwell = partial(stepwell_engine.running, self.postgres, self.broker)
        launchers: dict[str, Callable[[], AbstractContextManager[Engine]]] = {
            STEPWELL: stepwell,
            BROKER: partial(stepwell, env={"STEPWELL_DISPATCH": "broker"}),
            FLOWER: partial(stepwell_flower.running, self.postgres, self.broker),
            CHAIN: partial(chain_engine.running, self.broker),
            EMBEDDED: stepwell_engine.embedded,
        }
        return launchers[name]()
