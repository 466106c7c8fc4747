"""The workload that every engine runs, and the one way in which it is timed."""

import random
import statistics
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, LiteralString

import psycopg

STEPS = 10
PROCESSES = 2
WARM_UP = 40
PATIENCE = 120.0

# Looking takes processor time from the workers, so only a latency is watched closely.
COARSE_POLL = 0.005
FINE_POLL = 0.001


class BenchmarkError(RuntimeError):
    """An engine did not do the work, so there is no figure to report."""


@dataclass(frozen=True)
class Result:
    steps_per_second: float
    latency: float  # the median, in seconds


class Engine(ABC):
    """An engine that is running on a database of its own."""

    any_active: ClassVar[LiteralString]
    count_steps: ClassVar[LiteralString]

    def __init__(self, database: psycopg.Connection) -> None:
        self._database = database
        # A plan made while the table is empty would scan all of it at every later poll.
        database.execute("set enable_seqscan = off")
        database.execute("set enable_bitmapscan = off")

    @abstractmethod
    def start(self, instances: int) -> None:
        """Start that many instances, with one call each."""

    def is_idle(self) -> bool:
        """Whether nothing is left over from instances that have ended."""
        return True

    def has_crashed(self) -> bool:
        return False

    def measure(self, instances: int, samples: int) -> Result:
        self.steps_per_second(WARM_UP)
        result = Result(self.steps_per_second(instances), self.latency(samples))
        expected = (WARM_UP + instances + samples) * STEPS
        stored = self._database.execute(self.count_steps).fetchall()[0][0]
        if stored != expected:
            raise BenchmarkError(f"expected {expected} step rows and found {stored}")
        return result

    def steps_per_second(self, instances: int) -> float:
        self.rest()
        began = time.perf_counter()
        self.start(instances)
        self.wait_for_the_end(COARSE_POLL)
        return instances * STEPS / (time.perf_counter() - began)

    def latency(self, samples: int) -> float:
        seconds = []
        for _ in range(samples):
            self.rest()
            seconds.append(self.time_one())
        return statistics.median(seconds)

    def time_one(self) -> float:
        began = time.perf_counter()
        self.start(1)
        self.wait_for_the_end(FINE_POLL)
        return time.perf_counter() - began

    def rest(self) -> None:
        self._wait_until(self.is_idle, COARSE_POLL, "the broker did not drain")
        # A fixed pause would fall into step with an engine's own polling.
        time.sleep(random.uniform(0.05, 0.1))

    def wait_for_the_end(self, poll: float) -> None:
        self._wait_until(
            lambda: self._database.execute(self.any_active).fetchone() is None,
            poll,
            "the instances did not end",
        )

    def _wait_until(self, condition: Callable[[], bool], poll: float, complaint: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if self.has_crashed():
                raise BenchmarkError("one of the engine's processes has exited")
            if time.monotonic() > deadline:
                raise BenchmarkError(f"{complaint} within {PATIENCE:.0f} s")
            time.sleep(poll)
