from datetime import timedelta

from tests.support.graphs import node, publish

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def work(name, **config):
    return node(name, "t.work", config)


def wait(name="hold", event="go", **config):
    return node(name, "wait", {"event": event, **config})


def start(wf, harness, graph, key="flow", **arguments):
    instance_id = wf.start(publish(wf, key, graph), **arguments).id
    harness.drain()
    return instance_id
