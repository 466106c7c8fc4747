"""Simulated processes and threads. One runs at a time, and the seed says which."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from greenlet import getcurrent, greenlet

EPOCH = datetime(2027, 1, 4, 8, 59, 57, tzinfo=UTC)
_TURN = timedelta(microseconds=100)


class Crash(BaseException):
    """Unwinds a thread whose process has died. On its way it reaches no database or broker."""


@dataclass(eq=False)
class Process:
    name: str
    on_death: Any = None
    locals: dict = field(default_factory=dict)  # what `Runtime.local` keeps for it
    alive: bool = True
    frozen_until: float = 0
    cut_off_until: float = 0  # from the database


class Thread(greenlet):
    __slots__ = ("process", "until", "wake_at")

    def ready_at(self):
        if not self.process.alive:
            return 0
        if self.until and not self.until():
            return float("inf")
        return max(self.wake_at, self.process.frozen_until)


class Scheduler:
    """Times are seconds since `EPOCH`."""

    def __init__(self, runtime, rng):
        self._runtime, self._rng, self._main = runtime, rng, getcurrent()
        self._stickiness = rng.choice([0.5, 0.8, 0.95])
        self._hiccups = rng.choice([0.01, 0.03, 0.15])
        self._threads = []
        self._set(EPOCH)

    @property
    def process(self):
        """None outside the simulated ones."""
        return getattr(getcurrent(), "process", None)

    def spawn(self, process, work, after=0):
        thread = Thread(work, self._main)
        thread.process, thread.wake_at, thread.until = process, self.now + after, None
        self._threads.append(thread)

    def sleep(self, seconds=0, until=None):
        thread = getcurrent()
        self.check_alive()
        thread.wake_at, thread.until = self.now + seconds, until
        self._main.switch()
        self.check_alive()

    def give_way(self):
        """Now and then for long enough that another gets a whole transaction or visit in."""
        draw = self._rng.random()
        if draw < self._hiccups:
            self.sleep(self._rng.choice([0.003, 0.02, 0.15]))
        elif draw > self._stickiness:
            self.sleep()

    def check_alive(self):
        if not self.process.alive:
            raise Crash

    def kill(self):
        process = self.process
        process.alive = False
        process.on_death()
        raise Crash

    def step(self):
        """Let one thread go on until it next gives way. Gives what it raised, if anything."""
        times = [thread.ready_at() for thread in self._threads]
        moment = max(min(times), self.now)
        clock = self._runtime.clock
        self._set(max(clock.stamp(clock.now()), EPOCH + timedelta(seconds=moment)) + _TURN)
        ready = [thread for thread, at in zip(self._threads, times, strict=True) if at <= moment]
        return self._resume(self._rng.choice(ready))

    def end(self):
        while self._threads:
            self._threads[0].process.alive = False
            self._resume(self._threads[0])

    def _resume(self, thread):
        own, self._runtime._locals = self._runtime._locals, thread.process.locals
        try:
            if thread or thread.process.alive:  # or else it has not begun, and never will
                thread.switch()
        except Crash:
            pass
        except Exception as error:
            return error
        finally:
            self._runtime._locals = own
            if not thread:
                self._threads.remove(thread)
        return None

    def _set(self, instant):
        self._runtime.clock.set(instant)
        self.now = seconds(instant)


def seconds(instant):
    return (instant - EPOCH).total_seconds()
