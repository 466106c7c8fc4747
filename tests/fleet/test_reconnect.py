"""A worker whose broker is away."""

import math
import sys
from types import SimpleNamespace

import pytest
from celery import Celery
from celery.worker.consumer import Consumer
from kombu import Connection
from kombu.exceptions import OperationalError
from kombu.utils import functional

from stepwell import Workflows
from stepwell.tasks import amqp
from stepwell.tasks.brokers.reconnect import fail_softly_once_lost
from tests.engine.steering import in_thread
from tests.support.servers import HOST, Redis, free_port


def consumer_of(app):
    return Consumer(
        None,
        app=app,
        pool=SimpleNamespace(is_green=False, num_processes=1),
        controller=SimpleNamespace(use_eventloop=False),
    )


def pauses_until_it_gives_up(app, monkeypatch):
    """Each entry is what was slept after one failed try."""
    pauses = []
    monkeypatch.setattr(functional, "sleep", lambda seconds: pauses.append(pauses.pop() + seconds))
    monkeypatch.setattr("celery.worker.consumer.consumer.error", lambda *_: pauses.append(0))
    with pytest.raises(OperationalError):
        consumer_of(app).connect()
    return pauses


def test_the_pauses_do_not_grow_and_a_limited_app_waits_as_long_as_before(monkeypatch):
    plain, joined = (
        Celery(broker=f"redis://{HOST}:{free_port()}", set_as_current=False) for _ in range(2)
    )
    for app in (plain, joined):
        app.conf.update(broker_connection_max_retries=20, broker_connection_retry_on_startup=True)
    Workflows(celery=joined)

    celerys, ours = (pauses_until_it_gives_up(app, monkeypatch) for app in (plain, joined))
    assert (max(celerys), set(ours)) == (30, {2})
    assert sum(ours) == sum(celerys)


@pytest.mark.parametrize("for_ever", [sys.maxsize, math.inf])
def test_a_limit_that_stands_for_none_does_not_keep_a_worker_from_connecting(for_ever):
    app = Celery(broker="memory://", set_as_current=False)
    app.conf.update(broker_connection_max_retries=for_ever)
    Workflows(celery=app)
    assert in_thread(consumer_of(app).connect).result(10).connected


@pytest.mark.parametrize("answer", ["ack", "requeue"])
@pytest.mark.parametrize("kind", [Connection, amqp.Connection], ids=["kombu", "stepwell"])
def test_answering_a_message_of_a_lost_connection_is_a_connection_error(kind, answer):
    with Redis() as server:
        connection = kind(server.url)
        fail_softly_once_lost(connection)
        queue = connection.SimpleQueue("work")
        queue.put("held")
        message, errors = queue.get(timeout=10), connection.connection_errors
        with pytest.raises(queue.Empty):
            queue.get(timeout=0.01)  # which leaves a BRPOP under way
        server.stop()

        connection.collect()  # as the worker does
        connection.close()
        message.channel._disconnect_pools()  # as a close does that comes after a failed one
        with pytest.raises(errors):
            getattr(message, answer)()
