"""The workloads that the engines run, and the one way in which each is timed."""

import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import StrEnum
from subprocess import Popen

STEPS = 10
PROCESSES = 2
BLOCK = 0.02
NAP = 0.05
AT_ONCE = 200
WARM_UP = 40
REST = 0.05  # seconds; well over the 20 ms for which stepwell treats calls as one burst
PATIENCE = 120.0

# Looking takes processor time from the workers, so only a latency is watched closely.
COARSE_POLL = 0.01
FINE_POLL = 0.001


class BenchmarkError(RuntimeError):
    """An engine did not do the work, so there is no figure to report."""


class Unavailable(BenchmarkError):
    """An engine is not installed, and could not be."""


class Flow(StrEnum):
    FIVE_BLOCKS = "five_blocks"
    FIVE_UPDATES = "five_updates"
    TEN_STEPS = "ten_steps"
    TEN_NAPS = "ten_naps"
    ONE_STEP = "one_step"
    MAP = "map"
    ROUND_TRIP = "round_trip"

    @property
    def steps(self) -> int:
        """The host steps of an instance, or of a map's child."""
        if self in (Flow.FIVE_BLOCKS, Flow.FIVE_UPDATES):
            return 5
        return STEPS if self in (Flow.TEN_STEPS, Flow.TEN_NAPS) else 1


class Work(StrEnum):
    BLOCKING = "blocking"
    ONCE = "once"
    SLOW_ONCE = "once-slow-disk"
    SLOW_STEPS = "steps-slow-disk"
    STEPS = "steps"
    MAP = "map"
    ROUND_TRIP = "round-trip"
    LATENCY = "latency"
    SLEEP = "sleep"
    ONE_STEP = "one-step"

    @property
    def flow(self) -> Flow:
        return {
            Work.BLOCKING: Flow.FIVE_BLOCKS,
            Work.ONCE: Flow.FIVE_UPDATES,
            Work.SLOW_ONCE: Flow.FIVE_UPDATES,
            Work.MAP: Flow.MAP,
            Work.ROUND_TRIP: Flow.ROUND_TRIP,
            Work.SLEEP: Flow.TEN_NAPS,
            Work.ONE_STEP: Flow.ONE_STEP,
        }.get(self, Flow.TEN_STEPS)

    @property
    def on_slow_disk(self) -> bool:
        return self in (Work.SLOW_ONCE, Work.SLOW_STEPS)


class Engine(ABC):
    """An engine that is running on a store of its own."""

    def __init__(self, services: Sequence[Popen[bytes]] = ()) -> None:
        self.services = list(services)
        self.started = self._parents = self._steps = self._orders = 0

    @abstractmethod
    def start(self, flow: Flow, numbers: range) -> None:
        """Start an instance for each number, with one call each, or one map over them."""

    @abstractmethod
    def any_active(self) -> bool: ...

    @abstractmethod
    def stored(self) -> tuple[int, int]:
        """How many instances and host steps have succeeded, by the engine's own records."""

    def prepare(self, work: Work) -> None:  # noqa: B027
        """Take on the settings for that work."""

    def create_orders(self, numbers: range) -> None:
        raise NotImplementedError

    def count_finished_orders(self) -> int:
        raise NotImplementedError

    def is_idle(self) -> bool:
        """Whether the broker, if there is one, has no message left to hand out."""
        return True

    def count_writes(self) -> int:
        """A number that rises with each transaction that writes, where that can be seen."""
        return 0

    def remark(self) -> str | None:
        """What a reader should know of how it ran."""
        return None

    def measure(self, work: Work, instances: int, rest: float = REST) -> list[float]:
        """The seconds of each instance for a latency; else one figure, the steps a second."""
        self.prepare(work)
        if work is Work.LATENCY:
            # One at a time from the first, so that no burst leaves messages with a worker.
            warm_up = min(WARM_UP, 1 + instances // 4)
            for _ in range(warm_up):
                self._time(work, 1, FINE_POLL, rest=0)
            figures = [self._time(work, 1, FINE_POLL, rest) for _ in range(instances)]
        else:
            # Enough to start the threads and open the connections that the work will use.
            self._time(work, min(AT_ONCE, 1 + instances // 4), COARSE_POLL, rest)
            seconds = self._time(work, instances, COARSE_POLL, rest)
            figures = [instances * work.flow.steps / seconds]
        self.verify()
        return figures

    def verify(self) -> None:
        instances, steps = self.stored()
        expected = self.started + self._parents
        if (instances, steps) != (expected, self._steps):
            raise BenchmarkError(
                f"expected {expected} instances and {self._steps} steps to have "
                f"succeeded, and found {instances} and {steps}"
            )
        if self._orders and (finished := self.count_finished_orders()) != self._orders:
            raise BenchmarkError(
                f"only {finished} of {self._orders} orders were updated once by each step"
            )

    def run(self, flow: Flow, numbers: range) -> None:
        """Do the producer's part."""
        self.start(flow, numbers)

    def rest(self, seconds: float = REST) -> None:
        """Wait until the engine has had no message and written nothing for that long.

        An empty broker is not enough: a worker that holds a message, or is still tidying up,
        would meet the next instance already awake.
        """

        def stays_quiet() -> bool:
            was_idle, writes = self.is_idle(), self.count_writes()
            time.sleep(seconds)
            return was_idle and self.is_idle() and self.count_writes() == writes

        self.wait_until(stays_quiet, COARSE_POLL, "the engine did not come to rest")
        # A fixed pause would fall into step with an engine's own polling.
        time.sleep(random.uniform(0, seconds))

    def wait_for_the_end(self, poll: float) -> None:
        self.wait_until(lambda: not self.any_active(), poll, "the instances did not end")

    def wait_until(self, condition: Callable[[], bool], poll: float, complaint: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if any(service.poll() is not None for service in self.services):
                raise BenchmarkError("one of the engine's processes has exited")
            if time.monotonic() > deadline:
                raise BenchmarkError(f"{complaint} within {PATIENCE:.0f} s")
            time.sleep(poll)

    def _time(self, work: Work, instances: int, poll: float, rest: float) -> float:
        numbers = range(self.started, self.started + instances)
        self.started += instances
        self._steps += instances * work.flow.steps
        self._parents += work.flow is Flow.MAP
        if work.flow is Flow.FIVE_UPDATES:
            self._orders += instances
            self.create_orders(numbers)
        self.rest(rest)
        began = time.perf_counter()
        self.run(work.flow, numbers)
        self.wait_for_the_end(poll)
        return time.perf_counter() - began


class FullEngine(Engine):
    """One that also runs the flows in which the producer follows the instances."""

    @abstractmethod
    def count_active(self) -> int: ...

    @abstractmethod
    def count_waiting(self) -> int: ...

    @abstractmethod
    def emit(self, numbers: Sequence[int]) -> None:
        """Send each of those instances its event, with one call each."""

    def run(self, flow: Flow, numbers: range) -> None:
        if flow is Flow.TEN_NAPS:
            self._keep_full(flow, numbers)
        elif flow is Flow.ROUND_TRIP:
            for first in range(0, len(numbers), AT_ONCE):
                self._round_trips(numbers[first : first + AT_ONCE])
        else:
            self.start(flow, numbers)

    def _keep_full(self, flow: Flow, numbers: range) -> None:
        def top_up() -> bool:
            nonlocal numbers
            room = AT_ONCE - self.count_active()
            self.start(flow, numbers[:room])
            numbers = numbers[room:]
            return not numbers

        self.wait_until(top_up, COARSE_POLL, "the instances did not make room")

    def _round_trips(self, numbers: range) -> None:
        self.start(Flow.ROUND_TRIP, numbers)
        self.wait_until(
            lambda: self.count_waiting() == len(numbers), COARSE_POLL, "the instances did not wait"
        )
        self.emit(numbers)
        self.wait_for_the_end(COARSE_POLL)
