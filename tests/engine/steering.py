"""Forcing interleavings: workers in threads, handlers that stop at a gate, and fault points."""

import threading
from concurrent.futures import Future
from contextlib import nullcontext, suppress
from datetime import timedelta

from sqlalchemy import func, select

from stepwell.workflows.engine.execute import exits
from stepwell.workflows.store.tables import metadata
from stepwell.workflows.worker.claim import Source
from stepwell.workflows.worker.process import Worker

PATIENCE = 30


class Crash(BaseException):
    """Stands for the death of a process: nothing in the engine catches it."""


def stops_process(error, real=exits.stops_process):
    return isinstance(error, Crash) or real(error)


exits.stops_process = stops_process


class Gate:
    """Called by a handler, it holds the first caller until the test opens it."""

    def __init__(self):
        self._reached, self._open = threading.Event(), threading.Event()

    def __call__(self):
        if not self._reached.is_set():
            self._reached.set()
            assert self._open.wait(PATIENCE)

    def wait(self):
        assert self._reached.wait(PATIENCE)

    def open(self):
        self._open.set()


def in_thread(work):
    future = Future()

    def run():
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def at_once(*works):
    """Start all at the same moment. Gives each one's result or exception."""
    barrier = threading.Barrier(len(works))
    futures = [in_thread(lambda work=work: (barrier.wait(), work())[1]) for work in works]
    return [future.exception(PATIENCE) or future.result() for future in futures]


def deliver(wf, named, worker=None, queue=None):
    """What a worker does with a message for an instance or a list. By default the worker is new."""
    named = [named] if isinstance(named, str) else named
    (worker or Worker(wf.runtime)).answer(named, Source(wf.fleet.trace, queue))


def send_now(deliverer, runtime, entry):
    """Both parts of a webhook's or a notification's delivery, in this thread."""
    if rest := deliverer.deliver(runtime, entry):
        rest()


def deliver_and_crash(wf, instance_id, worker=None, **place):
    """The dead worker's lease has to run out: it tells nobody."""
    worker = worker or Worker(wf.runtime)
    worker.lease.abandon = lambda *_: None
    worker.lease.working = lambda *_: nullcontext()
    with suppress(Crash):
        deliver(wf, instance_id, worker, **place)
        raise AssertionError("the worker did not crash")


def frozen_worker(wf):
    """A worker that renews its lease once and never again."""
    worker = Worker(wf.runtime)
    worker.lease.renew()
    worker.lease.renew = lambda: None
    return worker


def outlast_leases(harness):
    for _ in range(3):
        harness.travel(timedelta(seconds=11))


def lose_messages(wf):
    wf.runtime.dispatcher.messages.clear()


def rows(wf, table):
    with wf.runtime.database.open() as tx:
        query = select(func.count()).select_from(metadata.tables[f"stepwell_{table}"])
        return tx.run(query).scalar_one()


def log(instance):
    return [(step.node, step.attempt, step.status) for step in instance.steps]


def step(instance, node):
    return [each for each in instance.steps if each.node == node][-1]
