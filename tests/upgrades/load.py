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
PATH = ["start", *(each["id"] for each in NODES), "done"]


@contextmanager
def load(fleet, flow):
    """Gives the keys that have been started so far, by a call and by a message in turn."""
    keys, stopping = [], threading.Event()

    def produce():
        while not stopping.wait(0.08):
            arguments = {"definition": flow, "key": str(len(keys))}
            if len(keys) % 2:
                fleet.wf.celery.send_task("stepwell.start", kwargs=arguments, queue="stepwell")
            else:
                fleet.wf.start(**arguments)
            keys.append(arguments["key"])

    with ThreadPoolExecutor() as pool:
        producer = pool.submit(produce)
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
