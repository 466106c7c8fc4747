"""The pauses between a worker's tries to reach a broker that is away."""

from types import SimpleNamespace

import pytest
from celery import Celery
from celery.worker.consumer import Consumer
from kombu.exceptions import OperationalError
from kombu.utils import functional

from stepwell import Workflows
from tests.support.servers import HOST, free_port


def pauses_until_it_gives_up(app, monkeypatch):
    """Each entry is what was slept after one failed try."""
    pauses = []
    monkeypatch.setattr(functional, "sleep", lambda seconds: pauses.append(pauses.pop() + seconds))
    monkeypatch.setattr("celery.worker.consumer.consumer.error", lambda *_: pauses.append(0))
    consumer = Consumer(
        None,
        app=app,
        pool=SimpleNamespace(is_green=False, num_processes=1),
        controller=SimpleNamespace(use_eventloop=False),
    )
    with pytest.raises(OperationalError):
        consumer.connect()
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
