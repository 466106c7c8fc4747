"""Real prefork workers and the real Flower."""

import json
import re
from contextlib import closing, suppress
from http.client import HTTPConnection

import pytest
from celery import Celery

from tests.fleet.fleet import Fleet
from tests.fleet.flower import Flower
from tests.fleet.waiting import PATIENCE, until
from tests.support.graphs import node
from tests.support.servers import HOST, free_port

from .support import MARKER, total, with_inputs
from .test_traces import TRACE_ID, TRACEPARENT


@pytest.fixture
def new_fleet(tmp_path, postgres):
    with closing(Fleet(tmp_path, postgres=postgres, metrics_port=free_port())) as fleet:
        for name in ("t.leak", "t.exit"):
            fleet.wf.step(name)(lambda ctx: None)
        yield fleet
        print(fleet.logs())  # shown if the test has failed


def scrape(fleet):
    address = HOST, fleet.wf.settings.metrics_port
    with suppress(ConnectionError), closing(HTTPConnection(*address, timeout=PATIENCE)) as server:
        server.request("GET", "/metrics")
        return server.getresponse().read().decode()
    return ""


def test_a_trace_and_no_secret_reach_logs_spans_and_flower(new_fleet):
    fleet = new_fleet
    flower = Flower(fleet)
    app = {"STEPWELL_APP": "tests.observability.app:wf"}
    worker = fleet.worker("-c2", "-E", "-ldebug", "--heartbeat-interval=1", env=app)
    worker.ready()
    flower.ready()
    until(lambda: b"true" in flower.get("/api/workers?status=1")[1], "a Flower that listens")
    nodes = node("ask", "wait", {"event": "answer"}), node("die", "t.exit"), node("a", "t.leak")
    key = fleet.publish(*nodes, trigger=with_inputs(password="string"))

    with Celery(broker=fleet.broker_url, set_as_current=False) as producer:

        def send(task, *args, **options):
            producer.send_task(f"stepwell.{task}", args, queue="stepwell", **options)

        secret = {"password": MARKER}
        send("start", key, kwargs={"input": secret}, headers={"traceparent": TRACEPARENT})
        run = fleet.only_instance(key)
        send("start", key, None, {"password": [MARKER]})  # refused
        send("emit", "order.paid", kwargs={"payload": secret}, countdown=600)
        send("emit", "order.paid", {"credentials": {"pin": MARKER}})
        fleet.waiting(run)
        send("signal", run, "answer", secret)

    def ended_after_a_sweep():
        fleet.wf.fleet.publisher.send_sweep()  # as beat would
        return fleet.wf.instances.get(run).ended_at

    until(ended_after_a_sweep)
    instance = fleet.ended(run)
    assert instance.input == secret
    assert instance.failure.message == "ValueError: rejected [redacted]"

    until(lambda: b"exception: ValueError: rejected" in flower.get("/api/tasks")[1])
    until(lambda: flower.get("/api/tasks")[1].count(b"'password': ") >= 4, "all four messages")
    tasks = flower.get("/api/tasks")[1].decode()
    assert tasks.count("'password': '[redacted]'") == 4
    workers = flower.get("/api/workers?refresh=1")[1].decode()
    scheduled = repr(fleet.wf.celery.control.inspect(timeout=PATIENCE, limit=1).scheduled())
    assert "'password': '[redacted]'" in scheduled
    worker.container.terminate()
    worker.container.wait()

    logs = worker.logs()
    assert MARKER not in "".join([tasks, workers, scheduled, *(p.logs() for p in fleet.processes)])
    assert f"[instance={run} node=a visit=1] logging in with [redacted]" in logs
    assert f"[instance={run} node=a visit=1] printed" in logs
    spans = [json.loads(line) for line in re.findall(r'\{"name": "visit .*', logs)]
    assert [each["name"] for each in spans].count(f"visit {key}/a") == 2
    assert {int(each["context"]["trace_id"], 16) for each in spans} == {TRACE_ID}
    text = fleet.wf.metrics()
    assert total(text, "step_failures_total", code="lease_expired") == 1
    in_doubt = [total(text, "steps_total", step_type=each) for each in ("trigger", "wait")]
    assert max(in_doubt) <= 1  # the process that died may have taken these counts with it
    assert total(text, "steps_total") - sum(in_doubt) == len(instance.steps) - 2


def test_counts_outlast_processes_and_workers_share_a_port(new_fleet, tmp_path):
    fleet = new_fleet
    options = {"STEPWELL_DISPATCH": "broker", "PROMETHEUS_MULTIPROC_DIR": str(tmp_path)}
    first = fleet.worker("-c2", "--max-tasks-per-child=5", env=options)
    until(lambda: total(scrape(fleet), "workers") == 1, "an idle worker's port")
    # Twelve tasks are more than its two processes take before one is replaced.
    runs = fleet.start_many(fleet.publish(node("a", "t.note")), 4)
    joined = {"FLEET_SCHEDULE": "before", "FLEET_REDIS": fleet.broker_url}
    second = fleet.worker(app="tests.fleet.apps.joined", env=joined)
    for run in runs:
        fleet.completed(run)
    until(lambda: total(scrape(fleet), "steps_total") >= 12, "every step in the count")
    until(lambda: "cannot serve metrics" in second.logs(), "a second worker")
    until(lambda: total(scrape(fleet), "workers") == 2)

    first.container.kill("SIGKILL")
    text = until(lambda: scrape(fleet), "the second worker's port")
    assert total(text, "steps_total") == 12
    assert total(text, "instances_ended_total", result="completed") == 4
    assert total(text, "backlog") == 0
