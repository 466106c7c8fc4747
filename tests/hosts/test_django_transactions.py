"""Calls join the transaction that Django has open."""

import asyncio
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, suppress

import pytest
from django.db import DatabaseError, IntegrityError, connection, connections, transaction
from django.test import override_settings
from sqlalchemy import create_engine, exc

from stepwell import StepwellError, Workflows
from stepwell.workflows.db import schema
from tests.engine.conftest import MONDAY
from tests.support.graphs import chain, node, publish
from tests.upgrades.releases import LATER
from tests.webhooks_in.senders import SQLITE_ONLY

from .conftest import database_settings
from .shop.models import Order, Receipt

WAIT = node("wait", "wait", {"event": "go"})
POSTGRES_ONLY = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


def committed(database_url):
    with closing(Workflows(database_url=database_url)) as other:
        return other.instances.count()


def test_a_start_commits_with_the_block_and_is_sent_only_then(wf, harness, sent, database_url):
    publish(wf, "flow", chain(), "order")
    with transaction.atomic():
        run = wf.start("flow", Order.objects.create(), key="k")
        assert not wf.start("flow", Order.objects.get(), key="k").created
        assert wf.instances.get(run.id).ended_at is None
        assert (committed(database_url), len(sent)) == (0, 0)
    assert (committed(database_url), [hint.instance_id for hint in sent]) == (1, [run.id])
    harness.drain()
    assert wf.instances.get(run.id).status == "completed"


def test_a_rollback_or_a_savepoints_takes_its_starts_and_messages_along(wf, sent):
    publish(wf, "flow", chain(), "order")
    with suppress(KeyError), transaction.atomic():
        wf.start("flow", Order.objects.create(), session=connection)
        raise KeyError
    with transaction.atomic():
        kept = wf.start("flow", Order.objects.create())
        with suppress(KeyError), transaction.atomic():
            wf.start("flow", Order.objects.create())
            raise KeyError
        with pytest.raises(StepwellError, match="unknown_definition"):  # which spoils nothing
            wf.start("flw")
    assert [each.id for each in wf.instances.list()] == [kept.id]
    assert ([hint.instance_id for hint in sent], Order.objects.count()) == ([kept.id], 1)


def test_every_kind_of_write_is_rolled_back_or_committed(wf, harness):
    wf.subject("ticket", fields={"hours": "decimal"})
    publish(wf, "waits", chain(WAIT))
    ask = node("ask", "approval", {"approvers": [{"kind": "user", "id": "ada"}]})
    asks = chain(ask)
    asks["edges"][1:] = [
        {"from": "ask", "to": "done", "outcome": each}
        for each in ("approved", "rejected", "expired", "cancelled")
    ]
    publish(wf, "asks", asks)
    runs = [wf.start(key).id for key in ("waits", "waits", "asks")]
    harness.drain()

    def write(*, commit):
        with transaction.atomic():
            wf.signal(runs[0], "go", {"é": "100%"})
            wf.instances.cancel(runs[1])
            wf.approvals.decide(
                wf.approvals.of_instance(runs[2])[0].id, user="ada", decision="approve"
            )
            wf.subjects.put("ticket", 1, {"hours": "1.5"})
            publish(wf, "later", chain())
            wf.start_many([{"definition": "later"}] * 2)
            transaction.set_rollback(not commit)
        harness.drain()
        return [wf.instances.get(each).status for each in runs], wf.instances.count()

    assert write(commit=False) == (["waiting"] * 3, 3)
    assert write(commit=True) == (["completed", "cancelled", "completed"], 5)


def test_a_transaction_managed_by_hand_is_joined_and_left_to_the_sweep(wf, harness, sent):
    publish(wf, "flow", chain(), "order")
    transaction.set_autocommit(False)
    for finish in (transaction.rollback, transaction.commit):
        wf.start("flow", Order.objects.create())
        finish()
    transaction.set_autocommit(True)
    assert not sent
    wf.sweep()
    assert len(sent) == wf.instances.count() == 1


def test_times_are_right_without_use_tz_and_djangos_are_as_they_were(wf, harness):
    publish(wf, "flow", chain(), "order")
    with override_settings(USE_TZ=False):
        connection.close()
        with transaction.atomic():
            order = Order.objects.create(notes=[{"a": 1}])
            created = wf.instances.get(wf.start("flow", order).id).created_at
            assert created.replace(microsecond=0) == MONDAY
            read = Order.objects.get()
    assert (read.changed_at, read.notes) == (order.changed_at, [{"a": 1}])


def test_a_failed_transaction_is_not_written_in_and_does_not_seem_to_commit(wf, sent):
    publish(wf, "flow", chain())
    with transaction.atomic():
        with pytest.raises(IntegrityError):
            Receipt.objects.bulk_create([Receipt(text="twin"), Receipt(text="twin")])
        with pytest.raises(transaction.TransactionManagementError):
            wf.start("flow")
    with transaction.atomic():
        wf.start("flow")
        with pytest.raises(exc.DBAPIError), wf.runtime.transaction() as tx:
            tx.connection.exec_driver_sql("SELECT nonsense")
    assert (wf.instances.count(), len(sent)) == (0, 0)


@SQLITE_ONLY
def test_a_start_that_opens_the_block_waits_for_sqlites_writer(wf, harness):
    publish(wf, "flow", chain())
    with closing(sqlite3.connect(wf.database_url.database, check_same_thread=False)) as writer:
        writer.execute("INSERT INTO shop_receipt (text) VALUES ('first')")
        with transaction.atomic():
            finishing = threading.Timer(0.1, writer.commit)
            finishing.start()
            assert wf.start("flow").created
        finishing.join()


def test_async_code_starts_with_a_model(wf, harness):
    publish(wf, "flow", chain(), "order")
    order = Order.objects.create()
    assert asyncio.run(wf.aio.start("flow", order)).created
    assert asyncio.run(wf.aio.instances.count(subject=order)) == 1


@SQLITE_ONLY
def test_another_database_is_refused(wf, harness, tmp_path):
    publish(wf, "flow", chain(), "order")
    order = Order.objects.create()
    with pytest.raises(StepwellError, match="invalid_session.*atomic"):
        wf.start("flow", order, session=connection)
    with (
        pytest.raises(StepwellError, match='foreign_session.*"other"'),
        transaction.atomic("other"),
    ):
        wf.start("flow", order, session=connections["other"])
    engine = create_engine(f"sqlite:///{tmp_path}/other.db")
    with pytest.raises(StepwellError, match="foreign_session"), engine.connect() as foreign:
        wf.start("flow", order, session=foreign)
    engine.dispose()
    order._state.db = "other"
    with pytest.raises(StepwellError, match='foreign_session.*Order is of the database "other"'):
        wf.start("flow", order)
    with closing(Workflows(django="other")) as elsewhere:
        with pytest.raises(StepwellError, match='foreign_session.*Order is in the database "def'):
            elsewhere.subject("order", Order)
        with pytest.raises(StepwellError, match="not_migrated"), transaction.atomic("other"):
            elsewhere.start("flow")


def test_tables_of_another_release_are_refused_in_a_block_too(wf, harness, monkeypatch):
    publish(wf, "flow", chain())
    monkeypatch.setattr(schema, "REVISION", LATER)
    with pytest.raises(StepwellError, match="not_migrated"):
        wf.runtime.database.check()
    with pytest.raises(StepwellError, match="not_migrated"), transaction.atomic():
        wf.start("flow")


@POSTGRES_ONLY
def test_a_connection_lost_in_the_block_is_an_outage(wf, harness):
    publish(wf, "flow", chain())
    with pytest.raises(StepwellError, match="database_unavailable"), transaction.atomic():  # noqa: PT012
        with suppress(DatabaseError):
            connection.cursor().execute("SELECT pg_terminate_backend(pg_backend_pid())")
        wf.start("flow")


def test_the_url_is_made_of_djangos_settings(use_databases, monkeypatch):
    monkeypatch.setenv("STEPWELL_DATABASE_URL", "sqlite:///ignored.db")
    given = database_settings("postgresql://ada:p%40ss%2F@[::1]:6432/shop")
    options = {"sslmode": "require", "server_side_binding": True, "assume_role": "shop app"}
    use_databases(default=given | {"OPTIONS": options}, socket=given | {"HOST": "/run/pg"})
    with closing(Workflows(django=True)) as wf, closing(Workflows(django="socket")) as local:
        url = wf.database_url
        assert (url.username, url.password, url.host, url.port) == ("ada", "p@ss/", "::1", 6432)
        assert url.query == {"sslmode": "require", "options": r" -c role=shop\ app"}
        assert local.database_url.query == {"host": "/run/pg", "port": "6432"}


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ({}, {"django": "defualt"}, 'did you mean "default"'),
        ({}, {"django": True, "database_url": "sqlite:///x"}, "not both"),
        ({"AUTOCOMMIT": False}, {"django": True}, "AUTOCOMMIT"),
        ({"ENGINE": "django.db.backends.dummy"}, {"django": True}, "psycopg 3, or SQLite"),
        ({}, {}, r"Order is a Django model; write Workflows\(django=True\)"),
    ],
)
def test_a_wrong_setup_is_refused(use_databases, change, arguments, message):
    use_databases(default=database_settings("sqlite:///unused.db") | change)
    with pytest.raises(StepwellError, match=message):
        Workflows(**arguments).subject("order", Order)


def test_django_is_imported_only_by_an_app_which_is_then_told_to_name_its_settings(tmp_path):
    (tmp_path / "flows.py").write_text("from django.contrib.auth.models import User")
    script = (
        "import sys; from stepwell.api.loading import load_app\n"
        "load_app().subject('x', fields={}); print('django.db' in sys.modules); load_app('flows')"
    )
    ran = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.stdout == "False\n"
    assert "it needs Django; set DJANGO_SETTINGS_MODULE" in ran.stderr.splitlines()[-1]
