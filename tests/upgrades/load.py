"""Steady work of every kind for a fleet, and what must be true of it afterwards."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.fleet.waiting import until
from tests.support.graphs import node

NODES = (
    node("pay", "t.pay"),
    node("slow", "t.slow", {"gil": False, "seconds": 0.02}),
    node("rest", "delay", {"for": "PT1S"}),
    node("quick", "t.quick"),
    node("async_pay", "t.async_pay"),
)
BACKLOG = 4  # at which producers pause, so that a slow machine is not buried
PATH = ["start", *(each["id"] for each in NODES), "done"]


def produce(wf, flow, keys, stopping, prefix=""):
    """By a call and by a message in turn. A call that is refused ends it."""
    while not stopping.wait(0.08):
        if wf.instances.count(definition=flow, status="running") >= BACKLOG:
            continue
        arguments = {"definition": flow, "key": f"{prefix}{len(keys)}"}
        if len(keys) % 2:
            wf.celery.send_task("stepwell.start", kwargs=arguments, queue="stepwell")
        else:
            wf.start(**arguments)
        keys.append(arguments["key"])


@contextmanager
def load(fleet, flow):
    """Gives the keys that have been started so far."""
    keys, stopping = [], threading.Event()
    with ThreadPoolExecutor() as pool:
        producer = pool.submit(produce, fleet.wf, flow, keys, stopping)
        try:
            yield keys
        finally:
            stopping.set()
        producer.result()


def finished(fleet, flow, count):
    """The instances, once so many have completed, each by its path and with each effect once."""
    wf = fleet.wf
    until(lambda: wf.instances.count(definition=flow, status="completed") == count, "all to end")
    instances = [wf.instances.get(row.id) for row in wf.instances.list(definition=flow, limit=1000)]
    assert len(instances) == count
    for instance in instances:
        assert (instance.path, len(fleet.receipts(instance.id))) == (PATH, 2)
    return instances
