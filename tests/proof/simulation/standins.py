"""What the engine gets in place of real time, threads, randomness and ids."""

import itertools
import os
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from types import SimpleNamespace
from unittest.mock import patch

from stepwell.workflows.engine.execute import exits, loop, once
from stepwell.workflows.features.delivery import attempts
from stepwell.workflows.store import keys
from stepwell.workflows.worker import deliveries, lease, slots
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


class _Condition:
    def __init__(self, scheduler, lock):
        self._scheduler, self._lock, self._waiters = scheduler, lock, []

    def wait(self):
        self._waiters.append(me := object())
        self._lock.release()
        try:
            self._scheduler.sleep(until=lambda: me not in self._waiters)
        finally:
            self._lock.acquire()

    def wait_for(self, predicate):
        while not predicate():
            self.wait()

    def notify(self):
        del self._waiters[:1]

    def notify_all(self):
        self._waiters.clear()


def _run_coroutine(_loop, coroutine, _seconds):
    """The simulation's async step awaits nothing. Its slot is what lets it overlap with others."""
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

    virtual = SimpleNamespace(
        monotonic=lambda: 1000 + scheduler.now,
        time=lambda: scheduler.now,
        process_time=lambda: 0,
        sleep=sleep,
    )
    # The pool would ping a connection by its age, which goes back to earlier seeds.
    still = SimpleNamespace(monotonic=lambda: 0, sleep=sleep)
    threads = SimpleNamespace(
        Lock=partial(_Lock, scheduler), Thread=thread, Condition=partial(_Condition, scheduler)
    )
    serials = itertools.count(1)
    replaced = [
        *(
            (each, "time", still if ".db." in each.__name__ else virtual)
            for each in _users_of_time()
        ),
        *((each, "threading", threads) for each in (deliveries, lease, slots)),
        *((each, "random", rng) for each in (once, attempts)),
        (exits, "stops_process", lambda error: isinstance(error, Crash)),
        (loop.Loop, "wait_for", _run_coroutine),
        (lease, "os", SimpleNamespace(urandom=rng.randbytes, getpid=os.getpid)),
        (lease, "_TICK", 0.1),
        (slots, "TIME_SLICE", 0.5),  # the suite lengthens these two
        (slots, "PATIENCE", 0.1),
        (keys, "ULID", lambda: f"{next(serials):026}"),
    ]
    with ExitStack() as undo:
        for target, name, value in replaced:
            undo.enter_context(patch.object(target, name, value))
        yield
