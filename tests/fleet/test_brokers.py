"""What Celery, kombu and the brokers do by default, where that is not what stepwell needs."""

import re
import signal
from contextlib import closing, contextmanager
from decimal import Decimal

import pytest
import redis
from celery import Celery
from celery.app.task import Context
from kombu import Queue

from stepwell import Workflows
from stepwell.tasks import requeue
from stepwell.tasks.brokers import connections
from stepwell.tasks.publisher import declared_queue
from stepwell.tasks.supervisor.process import Supervisor
from stepwell.workflows.engine.background.sweep import Broker
from stepwell.workflows.store.rows import Hint
from tests.engine.steering import in_thread
from tests.support.graphs import node
from tests.support.relay import Relay
from tests.support.servers import HOST, free_port

from .waiting import until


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
    worker = fleet.worker()
    worker.ready()
    away = (fleet.folder / "data").rename(fleet.folder / "away")

    start = {"definition": flow, "input": {"total": Decimal("0.10"), "name": "Zoë"}}
    with Celery(broker=rabbitmq.url, set_as_current=False) as producer:
        queue = Queue("stepwell", no_declare=True)
        sent = producer.send_task("stepwell.start", kwargs=start, queue=queue)
    until(lambda: worker.logs().count("goes back to the broker") > 3, "a fourth delivery")
    away.rename(fleet.folder / "data")

    instance = fleet.completed(fleet.only_instance(flow))
    assert (instance.key, instance.input) == (sent.id, {"total": "0.10", "name": "Zoë"})


def test_a_message_that_is_handed_back_keeps_its_place_in_a_group(rabbitmq):
    app = Celery("shop", broker=rabbitmq.url, set_as_current=False)
    queue = app.amqp.queues.add(Queue("handed-back"))
    app.amqp.queues["stepwell"] = queue  # the other tests' is a quorum queue
    kept = {"group": "g", "group_index": 2, "root_id": "r", "parent_id": "p", "ignore_result": True}
    requeue._send_copy(app, "stepwell.start", Context(kept, id="m", args=["flow"], kwargs={}))

    with connections.connect(app, 10) as connection:
        copy = until(lambda: queue.bind(connection.default_channel).get(no_ack=True))
    assert {name: copy.headers.get(name) for name in kept} == kept


def test_sweeps_go_on_when_rabbitmq_refuses_one_queues_declaration(rabbitmq, sqlite_url):
    with closing(Workflows(database_url=sqlite_url, broker_url=rabbitmq.url)) as wf:
        wf.migrate()
        with connections.connect(wf.celery, 10) as connection:
            connection.default_channel.queue_delete("stepwell.sweep")  # another test's
            Queue("classic").bind(connection.default_channel).declare()
        answers = []

        def ask(runtime):
            answers.append([runtime.local(Broker).is_drained(q) for q in ("classic", "unused")])

        wf.runtime.duties.append(ask)
        supervisor = Supervisor(wf.celery, wf.runtime)
        answering = in_thread(supervisor._answer_sweeps)
        try:
            until(lambda: wf.fleet.publisher.send_sweep() or len(answers) > 3, "a fourth sweep")
        finally:
            supervisor.stop()
            answering.result(30)
    assert answers[:4] == [[False, True]] * 4


def test_a_queue_that_rabbitmq_refuses_costs_no_other_queue_a_message(rabbitmq, caplog):
    wf = Workflows(broker_url=rabbitmq.url)
    with closing(wf), connections.connect(wf.celery, 10) as connection:
        Queue("classic").bind(connection.default_channel).declare()
        accepted = declared_queue(wf.celery, "accepted").bind(connection.default_channel)
        accepted.declare()
        queues = ("classic", "accepted") * 2
        wf.fleet.publisher.send([Hint("id", "a", 1, "t.a", q, light=False) for q in queues])
        until(lambda: accepted.queue_declare().message_count == 2, "both messages")
    assert caplog.text.count("The broker refuses") == 1


def test_a_sender_whose_connection_to_rabbitmq_went_silent_takes_a_new_one(rabbitmq):
    direct = connections.connect(Workflows(broker_url=rabbitmq.url).celery, 10)
    with direct, Relay(rabbitmq.url) as relay, closing(Workflows(broker_url=relay.url)) as wf:
        queue = declared_queue(wf.celery, "relayed").bind(direct.default_channel)

        def send():
            wf.fleet.publisher.send([Hint("id", "a", 1, "t.a", queue.name, light=False)])
            return queue.queue_declare().message_count

        send()
        until(lambda: queue.queue_declare().message_count == 1, "the first message")
        relay.silence()
        until(lambda: send() > 1, "a message after the silence")


def test_a_confirmed_publish_on_the_apps_own_silent_connection_ends(rabbitmq):
    """A worker's events go that way, from its main loop."""
    with Relay(rabbitmq.url) as relay:
        app = Workflows(broker_url=relay.url).celery
        connection = app.connection_for_write(transport_options={"socket_timeout": 1})
        producer = connection.Producer(connection.default_channel)
        relay.silence()
        sending = in_thread(lambda: producer.publish("unheard", routing_key="nowhere"))
        assert isinstance(sending.exception(30), TimeoutError)
        connection.collect()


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
