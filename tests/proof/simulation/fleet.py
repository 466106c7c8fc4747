"""The broker, the workers and the sweeps. A process that dies is started again."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from celery.exceptions import Reject

from stepwell.workflows.db.connect import DatabaseUnavailable
from stepwell.workflows.engine.background.sweep import sweep
from stepwell.workflows.worker.claim import Source
from stepwell.workflows.worker.process import Worker
from tests.proof.simulation.scheduler import Process


class Message(NamedTuple):
    work: Callable[[], object]
    durable: bool  # one that the broker must keep: it may come late or twice, but it comes


class Fleet:
    """Also the runtime's dispatcher."""

    def __init__(self, runtime, scheduler, faults, rng):
        self._runtime, self._scheduler, self._faults, self._rng = runtime, scheduler, faults, rng
        self._ready, self._broker = [], Process("broker")
        self.unfinished = 0  # messages
        for number in range(rng.randint(2, 3)):
            self._start(f"worker{number}", self._work)
        for _ in range(rng.randint(1, 2)):
            self._start("sweeper", self._sweep)

    def send(self, hints):
        light = [hint for hint in hints if hint.light]
        groups = [[hint] for hint in hints if not hint.light] + [light] * bool(light)
        for group in groups:
            self.publish(partial(self._visit, group))

    def send_outbox(self):
        self.publish(lambda: self._runtime.local(Worker).deliveries.answer())

    def publish(self, work, *, durable=False):
        self._scheduler.check_alive()
        kind = self._faults.at_publish()
        if kind == "crash_before_publish":
            self._scheduler.kill()
        self._faults.befall(kind)
        fate = self._faults.of_message(durable=durable)
        late = self._rng.uniform(0.01, 4)
        delays = {"message_lost": [], "message_repeated": [0, late], "message_delayed": [late]}
        for delay in delays.get(fate, [0]):
            self._enqueue(Message(work, durable), delay)
        if kind == "crash_after_publish":
            self._scheduler.kill()

    def _enqueue(self, message, delay):
        self.unfinished += 1
        self._scheduler.spawn(self._broker, partial(self._ready.append, message), delay)

    def _visit(self, hints):
        source = Source(lambda _, execute: execute(), hints[0].queue)
        self._runtime.local(Worker).answer([hint.instance_id for hint in hints], source)

    def _start(self, name, work, after=0):
        again = partial(self._start, name, work, self._rng.uniform(0.1, 2))
        self._scheduler.spawn(Process(name, again), work, after)

    def _work(self):
        while True:
            self._scheduler.sleep(until=lambda: self._ready)
            place = self._rng.randrange(len(self._ready)) if self._rng.random() < 0.3 else 0
            self._faults.counts["message_reordered"] += bool(place)
            message, done = self._ready.pop(place), False
            try:
                with suppress(DatabaseUnavailable, Reject):
                    message.work()
                    done = True
            finally:
                self.unfinished -= 1
                if not done and (message.durable or self._rng.random() < 0.5):
                    self._enqueue(message, self._rng.uniform(0.1, 2))

    def _sweep(self):
        """Less often than beat asks, and ever less, as an idle sweep is most of a seed's cost."""
        while True:
            self._scheduler.sleep(self._rng.uniform(0.1, 2 + self._scheduler.now / 20))
            with suppress(DatabaseUnavailable):
                sweep(self._runtime)
