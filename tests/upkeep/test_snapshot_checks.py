"""The doctor names what holds an old snapshot, to a role that has no special rights."""

from contextlib import closing
from datetime import timedelta

import psycopg
import pytest
from sqlalchemy import make_url

from stepwell import Workflows
from stepwell.workflows.engine.background.backlog import SweepFloors
from stepwell.workflows.operations.upkeep import snapshot_checks
from stepwell.workflows.store import floors
from tests.support.servers import Postgres

pytestmark = pytest.mark.server


@pytest.fixture(scope="module")
def server():
    """Of its own, since other tests' transactions would show."""
    with Postgres() as server:
        with psycopg.connect(server.url, autocommit=True) as admin:
            admin.execute("ALTER SYSTEM SET max_prepared_transactions = 1")
            admin.execute("CREATE ROLE plain LOGIN PASSWORD 'plain'")
            admin.execute("CREATE DATABASE shop OWNER plain")
        server.stop()
        server.start()
        yield server


def url_of(server, **changes):
    return make_url(server.url).set(database="shop", **changes).render_as_string(False)


@pytest.fixture
def wf(server):
    url = url_of(server, username="plain", password="plain")
    with closing(Workflows(database_url=url, dispatch="inline")) as wf:
        wf.migrate()
        yield wf


def found(wf):
    return [each for each in wf.doctor().findings if each.code == "old_snapshot"]


def write_much(server):
    with psycopg.connect(server.url, autocommit=True) as admin:
        admin.execute(
            f"DO $$ BEGIN FOR n IN 1..{snapshot_checks.OLD_TRANSACTIONS} LOOP"
            " PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$"
        )


def hold(url):
    session = psycopg.connect(url, application_name="report")
    session.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
    session.execute("SELECT 'a secret'")
    return session


def test_another_roles_session_is_named_once_it_is_old(wf, server):
    with hold(url_of(server)) as session, hold(server.url):  # another database's does no harm
        assert found(wf) == []
        write_much(server)
        (finding,) = found(wf)
        pid, user = session.info.backend_pid, session.info.user
        assert f"pid {pid} (user '{user}', application 'report')" in finding.message
        assert "for 5,0" in finding.message
        assert f"pg_terminate_backend({pid})" in finding.advice
    assert found(wf) == []


def test_a_session_of_the_same_role_is_named_with_its_time_and_not_its_query(wf, monkeypatch):
    monkeypatch.setattr(snapshot_checks, "OLD_DURATION", timedelta(0))
    with hold(wf.settings.database_url):
        (finding,) = found(wf)
    assert " s and " in finding.message
    assert "secret" not in finding.message + finding.advice


def test_there_are_floors_only_while_a_snapshot_is_old(wf, server, monkeypatch):
    monkeypatch.setattr(floors, "_HORIZON_INTERVAL", 0)

    def has_floors():
        with psycopg.connect(server.url) as admin:
            admin.execute("SELECT pg_current_xact_id()")
        wf.sweep()
        return wf.runtime.local(SweepFloors)[floors.Scan.READY] > floors.BEGINNING

    assert [has_floors(), has_floors()] == [False, False]
    with hold(url_of(server)):
        has_floors()
        assert has_floors()
    assert not has_floors()


def test_a_prepared_transaction_is_named_and_not_the_snapshots_that_it_ages(wf, server):
    with psycopg.connect(url_of(server), autocommit=True) as admin:
        admin.execute("BEGIN; SELECT pg_current_xact_id(); PREPARE TRANSACTION 'order-7'")
        write_much(server)
        with hold(url_of(server)):
            findings = found(wf)
        admin.execute("ROLLBACK PREPARED 'order-7'")
    assert [each.message.split(" (")[0] for each in findings] == [
        "the prepared transaction 'order-7'"
    ]
