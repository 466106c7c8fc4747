"""A visit's message is copied to Redis only when it is needed there."""

from types import SimpleNamespace

import pytest
from kombu import Connection

from stepwell.tasks import names, unacked
from tests.support.servers import Redis


@pytest.fixture
def channel():
    with Redis() as server, Connection(server.url) as connection:
        unacked.copy_visits_late(SimpleNamespace(connection=connection, hub=True))
        yield connection.default_channel


def received(channel, task):
    channel.basic_publish(channel.prepare_message("[]", headers={"task": task}), "", "queue")
    message = channel.basic_get("queue")
    message.headers["task"] = "changed by the worker"
    return message


def copies(channel):
    return channel.client.hlen(channel.unacked_key)


def test_only_a_visit_goes_without_a_copy(channel):
    channel.basic_qos(prefetch_count=2)
    visit, start = received(channel, names.VISIT), received(channel, "stepwell.start")
    assert (copies(channel), channel.qos.can_consume_max_estimate()) == (1, 0)
    visit.ack()
    start.ack()
    channel.qos.restore_visible(interval=1)
    assert (copies(channel), channel.qos.can_consume_max_estimate()) == (0, 2)


def test_a_visit_that_is_held_for_long_gets_its_copy(channel):
    visit = received(channel, names.VISIT)
    channel.qos.restore_visible(interval=1)
    assert copies(channel) == 1
    visit.ack()
    assert copies(channel) == 0


@pytest.mark.parametrize("how", ["requeue", "shutdown"])
def test_a_visit_that_is_given_back_is_on_its_queue_as_it_came(channel, how):
    visit = received(channel, names.VISIT)
    visit.requeue() if how == "requeue" else channel.qos.restore_unacked()
    assert copies(channel) == 0
    assert channel.basic_get("queue", no_ack=True).headers["task"] == names.VISIT
