"""What the engine gets in place of real time, threads, randomness and ids."""

import itertools
import os
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from types import SimpleNamespace
from unittest.mock import patch

from stepwell.workflows.delivery import courier
from stepwell.workflows.engine import commits, exits, loop, once, shift, worker
from stepwell.workflows.store import keys
from tests.proof.simulation.scheduler import Crash


class _Lock:
    def __init__(self, scheduler):
        self._scheduler, self._held = scheduler, False

    def acquire(self, blocking=True):
        if self._held and blocking:
            self._scheduler.sleep(until=lambda: not self._held)
        free, self._held = not self._held, True
        return free

    def release(self, *_):
        self._held = False

    __enter__, __exit__ = acquire, release


class _Executor:
    def __init__(self, scheduler, size, _name):
        self._scheduler, self._size, self._busy = scheduler, size, 0

    def submit(self, work):
        def run():
            self._scheduler.sleep(until=lambda: self._busy < self._size)
            self._busy += 1
            try:
                work()
            except Exception:  # kept in a future that nobody reads
                pass
            finally:
                self._busy -= 1

        self._scheduler.spawn(self._scheduler.process, run)


class _Handover:
    def __init__(self, scheduler):
        self._scheduler = scheduler

    def give(self, value):
        self.value = value

    def wait(self):
        self._scheduler.sleep(until=lambda: hasattr(self, "value"))


def _run_coroutine(_loop, coroutine, _seconds):
    """The simulation's async step awaits nothing. Its lane is what lets it overlap with others."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    raise AssertionError("it awaited something")


@cache
def _users_of_time():
    modules = (each for name, each in sys.modules.items() if name.startswith("stepwell."))
    return [each for each in modules if vars(each).get("time") is time]


@contextmanager
def installed(scheduler, rng):
    def thread(target, **_):
        return SimpleNamespace(start=lambda: scheduler.spawn(scheduler.process, target))

    def sleep(seconds):
        """A real thread may linger from an earlier test."""
        (scheduler.sleep if scheduler.process else time.sleep)(seconds)

    virtual = SimpleNamespace(monotonic=lambda: 1000 + scheduler.now, sleep=sleep)
    # The store's would ping a connection by its age, which goes back to earlier seeds.
    still = SimpleNamespace(monotonic=lambda: 0, sleep=sleep)
    threads = SimpleNamespace(
        Lock=partial(_Lock, scheduler), Thread=thread, Semaphore=threading.Semaphore
    )
    serials = itertools.count(1)
    replaced = [
        *(
            (each, "time", still if ".store." in each.__name__ else virtual)
            for each in _users_of_time()
        ),
        *((each, "threading", threads) for each in (shift, worker)),
        *(
            (each, "ThreadPoolExecutor", partial(_Executor, scheduler))
            for each in (commits, worker)
        ),
        *((each, "random", rng) for each in (once, courier)),
        (commits, "Handover", partial(_Handover, scheduler)),
        (exits, "stops_process", lambda error: isinstance(error, Crash)),
        (loop.Loop, "wait_for", _run_coroutine),
        (worker, "os", SimpleNamespace(urandom=rng.randbytes, getpid=os.getpid)),
        (worker, "_TICK", 0.1),
        (shift, "TIME_SLICE", 0.5),  # which the suite lengthens
        (keys, "ULID", lambda: f"{next(serials):026}"),
    ]
    with ExitStack() as undo:
        for target, name, value in replaced:
            undo.enter_context(patch.object(target, name, value))
        yield
