"""The database or the broker goes away and comes back."""

import socket
import time
from contextlib import contextmanager

import pytest
import redis

from tests.support.graphs import node
from tests.support.servers import HOST, Postgres

from .fleet import attempts
from .waiting import until

UNBOUNDED = 15  # seconds; with Celery's own defaults a publish takes longer, or never returns


@pytest.fixture
def own_postgres():
    with Postgres() as server:
        yield server


def send_start(fleet, flow):
    fleet.wf.celery.send_task("stepwell.start", kwargs={"definition": flow}, queue="stepwell")


def test_a_start_message_sits_out_an_outage_of_postgresql(own_postgres, new_fleet):
    fleet = new_fleet(own_postgres)
    worker = fleet.staff()
    flow = fleet.publish(node("note", "t.note"))
    fleet.completed(fleet.start(node("note", "t.note")))

    own_postgres.stop()
    send_start(fleet, flow)
    worker.assert_log_exists("goes back to the broker")
    own_postgres.start()

    fleet.wf.runtime.database.close()
    fleet.completed(fleet.only_instance(flow))
    assert fleet.wf.refused.list() == []


def test_a_start_message_sits_out_the_absence_of_the_sqlite_file(new_fleet):
    fleet = new_fleet(None)
    flow = fleet.publish(node("note", "t.note"))
    fleet.wf.close()
    fleet.engine.dispose()

    worker = fleet.worker()
    worker.ready()
    away = (fleet.folder / "data").rename(fleet.folder / "away")
    send_start(fleet, flow)
    worker.assert_log_exists("goes back to the broker")
    away.rename(fleet.folder / "data")

    fleet.completed(fleet.only_instance(flow))
    assert fleet.wf.refused.list() == []


def test_restarts_of_postgresql_under_load_lose_nothing_and_repeat_no_record(
    own_postgres, new_fleet
):
    fleet = new_fleet(own_postgres)
    types = ["t.quick", "t.pay", "t.quick", "t.quick", "t.async_pay", "t.quick"]
    nodes = [node(f"n{index}", type) for index, type in enumerate(types)]
    flow = fleet.publish(*nodes)
    fleet.staff("-c2")

    runs, caught = [], []
    for hard in (True, False):
        fleet.called(held := fleet.start(node("pay", "t.async_pay", {"hold": True})))
        so_far = len(fleet.journal.find("call"))
        runs += fleet.start_many(flow, 75)
        fleet.journal.wait("call", count=so_far + 100)
        own_postgres.stop(hard=hard)
        fleet.journal.open(held)
        caught.append(held)
        own_postgres.start()
        fleet.wf.runtime.database.close()

    for run in caught:
        assert attempts(fleet.completed(run), "pay") == ["completed"]
        assert fleet.receipts(run) == [1]
    for run in runs:
        recorded = [step.node for step in fleet.completed(run).steps if step.status == "completed"]
        assert recorded == ["start", *(each["id"] for each in nodes), "done"]
        assert len(fleet.receipts(run)) == 2


@contextmanager
def refused(port):
    yield


@contextmanager
def silent(port):
    """The kernel accepts connections, and nobody ever answers."""
    with socket.create_server((HOST, port)):
        yield


def is_idle(fleet):
    received = [each for each in fleet.journal.find("message") if each.id.startswith("wf:")]
    return len(fleet.journal.find("signal", name="postrun", task="stepwell.wake")) >= len(received)


def test_start_returns_while_the_broker_is_down_and_runs_once_it_is_back(new_fleet, server):
    fleet = new_fleet(server, redis=True)
    fleet.staff()
    flow = fleet.publish(node("note", "t.note"))

    for outage in (refused, silent):
        fleet.completed(fleet.wf.start(flow).id)
        # Until it has finished that message, the worker may take more straight from the database.
        with redis.Redis.from_url(fleet.redis.url) as broker:
            until(lambda: not broker.exists("stepwell") and is_idle(fleet))
        fleet.redis.stop()
        with outage(fleet.redis.port):
            began = time.monotonic()
            runs = [fleet.wf.start(flow).id for _ in range(20)]
            assert time.monotonic() - began < UNBOUNDED
            assert [fleet.wf.instances.get(run).path for run in runs] == [["start"]] * 20
        fleet.redis.start()

        for run in runs:
            fleet.completed(run)
            assert len(fleet.calls(run)) == 1
