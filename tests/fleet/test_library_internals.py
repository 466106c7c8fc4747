"""What stepwell needs of kombu and psycopg beyond their documented interfaces.

A failure here names what a new version has changed.
"""

import ast
import inspect
import os
import selectors
import socket
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress

import psycopg
import pytest
import redis
from kombu import Connection, Queue
from kombu.transport import redis as kombu_redis

from stepwell.tasks.brokers import redis_transport
from tests.support.servers import Redis

from .waiting import until

# Stepwell overrides or sets these, which does nothing unless kombu goes on using them.
USED_BY_KOMBU = {
    "_basic_cancel",
    "_brpop_read",
    "_brpop_sent_at",
    "_brpop_start",
    "_get_pool",
    "_in_poll",
}
# Stepwell calls or reads these. Each has a test below.
USED_BY_STEPWELL = {"_closing", "_deliver", "_flush_brpop_reauth", "_q_for_pri", "_queue_cycle"}


@pytest.fixture(scope="module")
def broker():
    with Redis() as server:
        yield server


@pytest.fixture
def channel(broker):
    with redis.Redis.from_url(broker.url) as client:
        client.flushall()
    with Connection(broker.url, transport_options={"polling_interval": 0.05}) as connection:
        yield connection.default_channel


def consume(channel, *queues):
    got = []
    consumer = channel.Consumer([Queue(name) for name in queues], on_message=got.append)
    consumer.consume()
    return consumer, got


@pytest.fixture(scope="module")
def looked_up(broker):
    """What plain kombu looks up on a channel while it takes a message and closes."""
    names = set()

    class Channel(kombu_redis.Channel):
        def __getattribute__(self, name):
            names.add(name)
            return super().__getattribute__(name)

    transport = type("Transport", (kombu_redis.Transport,), {"Channel": Channel})
    options = {"polling_interval": 0.05}
    with Connection(broker.url, transport=transport, transport_options=options) as connection:
        consumer, got = consume(connection.default_channel, "seen")
        connection.transport.cycle.on_poll_start()
        connection.transport.cycle.maybe_check_brpop_health()
        connection.Producer().publish("[]", "seen")

        def has_come():
            with suppress(TimeoutError):
                connection.drain_events(timeout=0.01)
            return got

        until(has_come, "the message")[0].ack()
        consumer.cancel()
    return names


def test_every_private_name_of_kombus_in_the_redis_transport_is_listed():
    nodes = list(ast.walk(ast.parse(inspect.getsource(redis_transport))))
    names = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    names |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    private = {name for name in names if name.startswith("_") and not name.endswith("__")}
    its_own = {
        *("_acknowledged", "_ask", "_asked", "_forget", "_key", "_redis_is_full"),
        *("_reply", "_restore_at", "_taker", "_wait_for", "_waiters"),
    }
    assert private - its_own == USED_BY_KOMBU | USED_BY_STEPWELL


@pytest.mark.parametrize("name", sorted(USED_BY_KOMBU))
def test_kombu_uses_the_channels(looked_up, name):
    assert name in looked_up


def test_kombu_calls_brpop_start_only_while_in_poll_is_unset(channel, monkeypatch):
    consume(channel, "a")
    calls = []
    monkeypatch.setattr(channel, "_brpop_start", lambda: calls.append(channel._in_poll))
    poller = channel.connection.cycle
    poller.on_poll_start()
    channel._in_poll = channel.client.connection
    poller.on_poll_start()
    channel._in_poll = None
    assert [bool(each) for each in calls] == [False]


def test_kombu_sets_closing_before_it_cancels_a_channels_consumers(channel, monkeypatch):
    consume(channel, "a")
    seen = [channel._closing]
    monkeypatch.setattr(channel, "_basic_cancel", lambda tag: seen.append(channel._closing))
    channel.close()
    assert seen == [False, True]


def test_kombus_deliver_hands_a_payload_to_the_queues_consumer(channel):
    _, got = consume(channel, "a")
    payload = channel.prepare_message("text", properties={"delivery_tag": "tag"})
    payload["properties"]["delivery_info"] = {"exchange": "", "routing_key": "a"}
    channel.connection._deliver(payload, "a")
    assert [message.delivery_tag for message in got] == ["tag"]


def test_kombus_flush_brpop_reauth_can_be_called_between_replies(channel):
    channel._flush_brpop_reauth()
    assert channel.client.ping()


@pytest.mark.parametrize("priority", [0, 3, 9])
def test_kombus_q_for_pri_names_the_list_that_a_message_is_on(channel, priority):
    channel.Producer().publish("[]", "a", priority=priority)
    assert channel.client.llen(channel._q_for_pri("a", priority)) == 1


def test_kombus_queue_cycle_lists_the_queues_and_moves_one_to_the_end(channel):
    consume(channel, "a", "b")
    first, second = channel._queue_cycle.consume(2)
    channel._queue_cycle.rotate(first)
    assert ({first, second}, channel._queue_cycle.consume(2)) == ({"a", "b"}, [second, first])


def test_psycopgs_wait_resumes_a_generator_with_nothing_ready_while_the_socket_is_quiet(
    postgres_url,
):
    def exchange(pgconn):
        quiet = [(yield selectors.EVENT_READ), (yield selectors.EVENT_READ)]
        pgconn.send_query(b"")
        while not (ready := (yield selectors.EVENT_READ)):
            pass
        return quiet, ready

    with closing(psycopg.connect(postgres_url)) as connection, ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(connection.wait, exchange(connection.pgconn))
        if not wait([outcome], timeout=10).done:
            with socket.socket(fileno=os.dup(connection.fileno())) as line:
                line.shutdown(socket.SHUT_RDWR)
            pytest.fail("psycopg waits for the socket without resuming the generator")
        assert outcome.result() == ([0, 0], selectors.EVENT_READ)


def test_psycopgs_wait_lets_the_generators_error_through(postgres_url):
    def exchange():
        yield selectors.EVENT_WRITE
        raise psycopg.OperationalError("given up")

    with (
        psycopg.connect(postgres_url) as connection,
        pytest.raises(psycopg.OperationalError, match="given up"),
    ):
        connection.wait(exchange())


@pytest.mark.parametrize("call", ["execute", "fetch", "commit", "rollback"])
def test_psycopg_sends_each_call_through_the_connections_wait(postgres_url, call):
    waits = []

    class Counted(psycopg.Connection):
        def wait(self, *args, **options):
            waits.append(args)
            return super().wait(*args, **options)

    with Counted.connect(postgres_url) as connection, connection.cursor("named") as cursor:
        cursor.execute("SELECT 1")
        waits.clear()
        {
            "execute": lambda: connection.execute("SELECT 1"),
            "fetch": cursor.fetchall,
            "commit": connection.commit,
            "rollback": connection.rollback,
        }[call]()
        assert waits
