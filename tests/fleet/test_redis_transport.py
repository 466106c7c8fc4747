"""A message on Redis outlives a worker that is killed at any moment."""

import json
import signal
import subprocess
from contextlib import ExitStack, closing, suppress

import pytest
import redis
from celery import Celery
from kombu import Connection, Queue

from stepwell import Workflows
from stepwell.tasks import names
from tests.support.servers import HOST, Redis, free_port

from .fleet import QUICK_REDELIVERY
from .test_addresses import Sentinel
from .waiting import until

NOTES = "stepwell.unacked"
START = "stepwell.start"


@pytest.fixture(scope="module")
def broker():
    with Redis() as server:
        yield server


@pytest.fixture
def client(broker):
    with redis.Redis.from_url(broker.url) as client:
        client.flushall()
        yield client


class Consumer:
    """A worker's connection, which goes on only when the test says so."""

    def __init__(self, app, queues, prefetch, options):
        self.connection = app.connection_for_read(transport_options=options)
        self.channel, self.got = self.connection.default_channel, []
        self.consumer = self.connection.Consumer(
            [Queue(name) for name in queues], on_message=self.got.append, prefetch_count=prefetch
        )
        self.consumer.consume()

    def turn(self):
        with suppress(TimeoutError):
            self.connection.drain_events(timeout=0.01)

    def take(self):
        until(lambda: self.turn() or self.got, "a message")
        return self.got.pop(0)

    def wait_in(self, client):
        until(lambda: self.turn() or client.info()["blocked_clients"], "a waiting worker")


@pytest.fixture
def consumer(broker, client):
    with ExitStack() as stack:

        def make(*queues, app=None, prefetch=0, **options):
            app = app or Workflows(broker_url=broker.url).celery
            options = {"polling_interval": 0.05} | options
            made = Consumer(app, queues or ["stepwell"], prefetch, options)
            stack.enter_context(made.connection)
            return made

        yield make


@pytest.fixture
def send(broker):
    def send(task, queue="stepwell", url=broker.url, options=None, **properties):
        with Connection(url, transport_options=options) as plain:
            plain.Producer().publish("[]", queue, headers={"task": task}, **properties)

    return send


@pytest.mark.parametrize("pool", ["prefork", "gevent"])
def test_a_start_outlives_a_worker_that_is_killed_as_redis_hands_it_over(new_fleet, pool):
    patient = json.loads(QUICK_REDELIVERY["FLEET_TRANSPORT"]) | {"polling_interval": 60}
    fleet = new_fleet(None, redis=True, env=QUICK_REDELIVERY)
    flow = fleet.publish()
    doomed = fleet.worker(env={"FLEET_TRANSPORT": json.dumps(patient)})
    doomed.ready()
    with (
        redis.Redis.from_url(fleet.redis.url) as client,
        Celery(broker=fleet.redis.url, set_as_current=False) as producer,
    ):
        until(lambda: client.info()["blocked_clients"] > 1, "the worker and its supervisor waiting")
        doomed.container.kill(signal.SIGSTOP)
        producer.send_task(START, kwargs={"definition": flow}, queue="stepwell")
        assert client.llen("stepwell") == 1
        doomed.container.teardown()

        # The next is killed later, once its message is noted.
        taker = Consumer(fleet.wf.celery, ["stepwell"], 1, {})
        taker.take()
        taker.channel.do_restore = False
        taker.connection.close()

    fleet.worker("-P", pool)
    fleet.completed(fleet.only_instance(flow))


@pytest.mark.parametrize("priority", [0, 5])
@pytest.mark.parametrize("prefix", ["", "shop:"])
def test_a_message_is_noted_before_its_worker_has_read_it(consumer, send, client, priority, prefix):
    options = {"global_keyprefix": prefix}
    send(START, priority=priority, options=options)
    dead = consumer(**options)
    dead.connection.transport.cycle.on_poll_start()  # it asks, and never reads the reply
    until(lambda: client.hlen(prefix + NOTES), "the note")

    message = consumer(visibility_timeout=0, **options).take()
    assert (message.headers["task"], message.delivery_info["redelivered"]) == (START, True)
    message.ack()
    assert client.keys(f"{prefix}stepwell*") == []


def test_queues_take_turns_and_priorities_and_order_are_kept(consumer, send):
    for task, queue in [("a1", "a"), ("a2", "a"), ("a3", "a"), ("b1", "b"), ("b2", "b")]:
        send(task, queue)
    send("last", "b", priority=9)
    worker = consumer("a", "b")
    taken = [worker.take().headers["task"] for _ in range(6)]
    assert taken == ["a1", "b1", "a2", "b2", "a3", "last"]


def test_a_worker_with_no_room_leaves_a_message_to_the_others(consumer, send, client):
    busy = consumer("a", "b", prefetch=1, polling_interval=60)
    until(lambda: busy.turn() or client.info()["blocked_clients"] == 2, "a wait for each queue")
    send("first", "a")
    busy.take()
    send("second", "b")
    busy.turn()
    assert (busy.got, client.llen("b")) == ([], 1)


def test_a_worker_that_stops_leaves_its_queue_as_any_celery_worker_reads_it(consumer, send, client):
    worker = consumer(polling_interval=60)
    worker.wait_in(client)
    send(START)
    worker.consumer.cancel()
    assert client.keys("stepwell*") == [b"stepwell"]


@pytest.mark.parametrize("prefix", ["", "shop:"])
def test_plain_kombu_counts_takes_and_purges_what_a_dead_worker_waited_for(
    consumer, send, client, broker, prefix
):
    options = {"global_keyprefix": prefix}
    consumer(polling_interval=60, **options).wait_in(client)  # and it never reads the reply
    for task in ("first", "second", "third"):
        send(task, options=options)
    with Celery(broker=broker.url, set_as_current=False) as app:
        plain = consumer(app=app, prefetch=1, **options)
        assert plain.channel.queue_declare("stepwell").message_count == 3
        assert plain.take().headers["task"] == "first"
        assert plain.channel.queue_purge("stepwell") == 2
    assert client.keys(f"{prefix}stepwell*") == []


def test_a_frozen_worker_keeps_no_message_from_another_that_waits(consumer, send, client):
    frozen, other = consumer(polling_interval=600), consumer(polling_interval=600)
    frozen.wait_in(client)
    until(lambda: other.turn() or client.info()["blocked_clients"] == 2, "both waiting")
    send(START)
    assert other.take().headers["task"] == START


def test_a_message_is_noted_until_it_is_acknowledged(consumer, send, client):
    send(names.VISIT)
    send(START)
    worker = consumer(prefetch=2)
    visit, start = worker.take(), worker.take()
    assert (client.hlen(NOTES), worker.channel.qos.can_consume_max_estimate()) == (2, 0)
    visit.ack()
    start.ack()
    assert (client.hlen(NOTES), worker.channel.qos.can_consume_max_estimate()) == (0, 2)


@pytest.mark.parametrize("how", ["requeue", "shutdown"])
@pytest.mark.parametrize("task", [names.VISIT, START])
def test_a_message_that_is_given_back_is_on_its_queue_as_it_came(consumer, send, client, task, how):
    send(task)
    worker = consumer(prefetch=1)
    message = worker.take()
    message.headers["task"] = "changed by the worker"
    message.requeue() if how == "requeue" else worker.connection.close()
    assert client.hlen(NOTES) == 0
    (text,) = client.lrange("stepwell", 0, -1)
    assert json.loads(text)["headers"]["task"] == task


def test_two_messages_with_one_delivery_tag_are_both_kept(consumer, send, client):
    send(START)
    client.lpush("stepwell", client.lindex("stepwell", 0))
    worker = consumer()
    first, _ = worker.take(), worker.take()
    first.ack()
    assert client.hlen(NOTES) == 1


@pytest.mark.parametrize("junk", [b"\xff", b"{", b"7", b'{"properties": {}, "headers": 7}'])
@pytest.mark.parametrize("killed", [False, True])
def test_junk_on_a_queue_is_dropped_and_stops_no_worker(
    consumer, send, client, caplog, junk, killed
):
    client.lpush("stepwell", junk)
    if killed:
        consumer().connection.transport.cycle.on_poll_start()
        until(lambda: client.hlen(NOTES), "the note")
    send(START)
    consumer(visibility_timeout=0).take().ack()
    assert client.keys("stepwell*") == []
    assert "no Celery message" in caplog.text or "Could not restore" in caplog.text


def test_a_full_redis_is_emptied_and_waited_for(consumer, send, client):
    send("before")
    worker = consumer()
    client.config_set("maxmemory", 1)
    try:
        worker.take().ack()
        until(lambda: worker.turn() or "errorstat_OOM" in client.info("errorstats"), "a refusal")
        worker.wait_in(client)
    finally:
        client.config_set("maxmemory", 0)
    send("after")
    assert worker.take().headers["task"] == "after"


class SecureRedis(Redis):
    def _arguments(self):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key"
            f" -out cert -subj /CN=broker -addext subjectAltName=IP:{HOST}"
        )
        subprocess.run(command.split(), cwd=self._folder, check=True, capture_output=True)
        tls = f"--port 0 --tls-port {self.port} --tls-cert-file cert --tls-key-file key"
        return [*super()._arguments(), *tls.split(), "--tls-auth-clients", "no"]

    @property
    def url(self):
        trust = f"ssl_cert_reqs=required&ssl_ca_certs={self._folder / 'cert'}"
        return f"rediss://{HOST}:{self.port}/0?{trust}"


@pytest.fixture(params=["second address", "sentinel", "rediss"])
def addresses(request, broker, client):
    """The worker's URL, and one that leads straight to its Redis."""
    if request.param == "rediss":
        with SecureRedis() as secure:
            yield secure.url, secure.url
    elif request.param == "sentinel":
        with Sentinel(broker) as sentinel:
            yield f"sentinel://{HOST}:{sentinel.port}/0?master_name=main", broker.url
    else:
        yield f"redis://{HOST}:{free_port()}/0;{broker.url}", broker.url


def test_every_kind_of_redis_address_has_the_transport(addresses, send):
    url, direct = addresses
    worker = Consumer(Workflows(broker_url=url).celery, ["stepwell"], 0, {"polling_interval": 60})
    with worker.connection, redis.Redis.from_url(direct) as client:
        worker.wait_in(client)
        send(START, url=direct)
        assert client.llen("stepwell") == 1  # kombu's own would have popped it
        worker.take().ack()


def test_the_doctor_tells_a_joined_app_how_to_lose_none(broker, sqlite_url, monkeypatch):
    monkeypatch.setattr("stepwell.tasks.doctor_checks.REPLY_TIME", 0.01)

    def advice(**options):
        app = Celery("shop", broker=broker.url, set_as_current=False, **options)
        with closing(Workflows(celery=app, database_url=sqlite_url)) as wf:
            findings = wf.doctor().findings
        return [each.advice for each in findings if each.code == "redis_transport_loses"]

    (fix,) = advice()
    assert advice(amqp=fix.split('"')[1]) == []
