"""Django's own connection goes silent under a step."""

import pytest
from django.db import OperationalError, connection

from stepwell import Workflows
from stepwell.django import threads
from stepwell.workflows.db import connect
from tests.engine.steering import PATIENCE, in_thread
from tests.fleet.waiting import until
from tests.support.relay import Relay

from .conftest import database_settings


@pytest.fixture
def relayed(use_databases, postgres_url, monkeypatch):
    monkeypatch.setenv("STEPWELL_DATABASE_TIMEOUT", "0.3")
    for module in (connect, threads):
        monkeypatch.setattr(module, "PING_AFTER", 0)
    with Relay(postgres_url) as relay:
        use_databases(default=database_settings(relay.url))
        wf = Workflows(django=True)
        wf.instances.count()
        yield wf, relay
        wf.close()


def ask():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return cursor.fetchone()


def test_it_is_replaced_before_the_next_step_and_not_while_it_answers(relayed):
    wf, relay = relayed

    def work():
        first = ask()
        wf.runtime.database.visit()
        second = ask()
        relay.silence()
        wf.runtime.database.visit()
        assert first == second != ask()
        connection.close()

    in_thread(work).result(PATIENCE)


def test_a_query_that_hangs_on_it_is_ended_when_stepwell_meets_the_silence(relayed):
    wf, relay = relayed
    drivers = []

    def work():
        ask()
        wf.runtime.database.visit()
        relay.silence()
        drivers.append(connection.connection)
        with pytest.raises(OperationalError):
            ask()
        connection.close()

    working = in_thread(work)
    until(lambda: drivers and drivers[0].info.transaction_status.name == "ACTIVE")
    assert in_thread(wf.instances.count).result(PATIENCE) == 0
    working.result(PATIENCE)
