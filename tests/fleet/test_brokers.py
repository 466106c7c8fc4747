"""What Celery, kombu and the brokers do by default, where that is not what stepwell needs."""

import re
import signal
from contextlib import contextmanager
from decimal import Decimal

import pytest
import redis
from celery import Celery
from kombu import Queue

from stepwell import Workflows
from stepwell.tasks import connections
from tests.support.graphs import node
from tests.support.rabbitmq import RabbitMQ
from tests.support.servers import HOST, free_port

from .waiting import until


@pytest.fixture(scope="module")
def rabbitmq():
    with RabbitMQ() as server:
        yield server


@contextmanager
def frozen(server):
    server._process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server._process.send_signal(signal.SIGCONT)


def test_a_start_message_outlasts_a_quorum_queues_delivery_limit(new_fleet, rabbitmq):
    fleet = new_fleet(None, app="strict_quorum", env={"STEPWELL_BROKER_URL": rabbitmq.url})
    flow = fleet.publish()
    fleet.wf.close()
    fleet.engine.dispose()
    away = (fleet.folder / "data").rename(fleet.folder / "away")
    worker = fleet.worker()
    worker.ready()

    start = {"definition": flow, "input": {"total": Decimal("0.10"), "name": "Zoë"}}
    with Celery(broker=rabbitmq.url, set_as_current=False) as producer:
        queue = Queue("stepwell", no_declare=True)
        sent = producer.send_task("stepwell.start", kwargs=start, queue=queue)
    until(lambda: worker.logs().count("goes back to the broker") > 3, "a fourth delivery")
    away.rename(fleet.folder / "data")

    instance = fleet.completed(fleet.only_instance(flow))
    assert (instance.key, instance.input) == (sent.id, {"total": "0.10", "name": "Zoë"})


def test_a_call_to_a_rabbitmq_that_has_stopped_answering_ends(rabbitmq):
    connection = connections.connect(Workflows(broker_url=rabbitmq.url).celery, 2)
    channel = connection.default_channel
    with frozen(rabbitmq), pytest.raises(TimeoutError):
        channel.queue_purge("stepwell.sweep")
    connection.collect()


def test_a_worker_outlives_the_demotion_of_its_redis(new_fleet):
    fleet = new_fleet(None, redis=True)
    worker = fleet.worker()
    worker.ready()
    with redis.Redis.from_url(fleet.redis.url) as server:
        server.replicaof(HOST, free_port())
        until(lambda: re.search("UNBLOCKED|read only", worker.logs()), "the demotion")
        server.replicaof("NO", "ONE")

    fleet.completed(fleet.start(node("note", "t.note")))


def test_work_goes_on_at_the_second_address_while_the_first_is_down(new_fleet):
    fleet = new_fleet(None, redis=True)
    both = f"redis://{HOST}:{free_port()}/0;{fleet.redis.url}"
    fleet.environment["STEPWELL_BROKER_URL"] = both
    fleet.staff()

    fleet.completed(fleet.start(node("pause", "delay", {"for": "PT1S"})))
