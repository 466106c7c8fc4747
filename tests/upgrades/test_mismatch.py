"""Code and tables of different releases refuse to run, through every entry."""

import asyncio
from contextlib import closing

import pytest
from celery import Celery, signals
from celery.beat import Scheduler, Service
from celery.exceptions import Reject
from fastapi.testclient import TestClient
from sqlalchemy.orm import Session

from stepwell import StepwellError, Workflows
from stepwell.cli import main
from stepwell.tasks import names, public_tasks, requeue
from stepwell.workflows.db import schema
from tests.fleet.fleet import attempts
from tests.fleet.waiting import until
from tests.support.graphs import chain, node, publish

from .releases import CURRENT, EARLIER, LATER, connect, stamp

REFUSALS = {
    EARLIER: ("not_migrated", "run `stepwell migrate`"),
    LATER: ("schema_too_new", "run `pip install --upgrade "),
}
either_way = pytest.mark.parametrize("revision", REFUSALS, ids=["behind", "ahead"])
on_sqlite = pytest.mark.parametrize("server", ["sqlite"], indirect=True)


def refusal(call):
    try:
        call()
    except StepwellError as error:
        return str(error)
    return ""


def explains(text, revision):
    return all(words in text for words in (*REFUSALS[revision], revision, CURRENT))


def test_a_database_without_tables_says_what_to_run(wf):
    with pytest.raises(StepwellError, match="not_migrated.*no stepwell tables.*stepwell migrate"):
        wf.start("flow")


def test_every_kind_of_call_refuses_until_the_tables_match(wf, monkeypatch):
    def in_the_callers_transaction():
        with connect(wf.database_url) as connection, Session(connection) as session:
            wf.start("flow", session=session)

    monkeypatch.setattr(schema, "TRUSTED_FOR", 0)
    wf.migrate()
    publish(wf, "flow", chain())
    calls = [
        in_the_callers_transaction,
        lambda: wf.start("flow"),
        lambda: wf.for_owner("acme").emit("paid"),
        lambda: asyncio.run(wf.aio.instances.list()),
        lambda: publish(wf, "other", chain()),
        wf.sweep,
    ]
    for revision in REFUSALS:
        stamp(wf.database_url, revision)
        assert all(explains(refusal(call), revision) for call in calls)
    stamp(wf.database_url, CURRENT)
    assert wf.instances.count() == 0
    assert [refusal(call) for call in calls] == [""] * len(calls)


def test_a_statement_that_the_new_tables_break_is_a_mismatch_at_once(wf, monkeypatch):
    monkeypatch.setattr(schema, "TRUSTED_FOR", 600)
    monkeypatch.setattr(requeue, "_PATIENCE", 0)
    wf.migrate()
    publish(wf, "flow", chain())
    with connect(wf.database_url) as connection, connection.begin():
        connection.exec_driver_sql("ALTER TABLE stepwell_instances RENAME starter TO started_by")
    stamp(wf.database_url, LATER)
    with pytest.raises(Reject, match="schema_too_new") as rejected:
        public_tasks.receive(wf.runtime, names.START, "id", '[["flow"], {}, null]')
    assert rejected.value.requeue


@either_way
@on_sqlite
def test_the_web_app_answers_503(wf, revision):
    wf.migrate()
    client = TestClient(wf.asgi())
    assert client.get("/readyz").status_code == 200
    stamp(wf.database_url, revision)
    for answer in (
        client.get("/readyz"),
        client.get("/api/instances", headers={"Authorization": "Bearer " + "x" * 40}),
        client.post("/hooks/" + "a" * 40, json={}),
    ):
        assert (answer.status_code, REFUSALS[revision][0] in answer.text) == (503, True)
        assert "Retry-After" in answer.headers
    assert client.get("/healthz").status_code == 200


@either_way
@on_sqlite
def test_commands_refuse(wf, empty_url, revision, monkeypatch, capsys):
    monkeypatch.setenv("STEPWELL_DATABASE_URL", empty_url)
    wf.migrate()
    stamp(empty_url, revision)
    for command in ("list", "start flow", "worker", "beat", "serve --port 0", "doctor"):
        assert main(command.split()) == 1
        assert explains(" ".join("".join(capsys.readouterr()).split()), revision), command


def test_celerys_own_commands_refuse(new_fleet):
    fleet = new_fleet(None)
    stamp(fleet.wf.database_url, LATER)
    for process in (fleet.worker().container, fleet.beat()):
        assert process.wait() == 1
        assert explains(process.logs(), LATER)


@on_sqlite
def test_a_hosts_own_celery_app_starts_for_its_other_tasks(empty_url, caplog):
    app = Celery("shop", broker="memory://", set_as_current=False)
    with closing(Workflows(database_url=empty_url, celery=app)):
        signals.beat_init.send(sender=Service(app, scheduler_cls=Scheduler))
    assert "No workflow will run: not_migrated" in caplog.text


@pytest.mark.parametrize("queue", ["stepwell", "mail"])
def test_a_hosts_own_worker_starts_whatever_is_wrong_with_the_database(tmp_path, caplog, queue):
    (tmp_path / "file").touch()
    app = Celery("shop", broker="memory://", set_as_current=False)
    with closing(Workflows(home=tmp_path / "file" / "home", celery=app)):
        app.WorkController(pool_cls="solo", queues=[queue])
    # One that takes none of stepwell's queues does not even look.
    assert ("No workflow will run: invalid_setting" in caplog.text) == (queue == "stepwell")


def test_a_running_fleet_stands_still_and_keeps_its_start_messages(new_fleet, postgres):
    fleet = new_fleet(postgres)
    flow = fleet.publish(node("pay", "t.pay"))
    worker = fleet.staff()
    stamp(fleet.wf.database_url, LATER)
    until(lambda: explains(worker.logs(), LATER))
    fleet.wf.celery.send_task(names.START, [flow], queue="stepwell")
    until(lambda: "goes back to the broker: schema_too_new" in worker.logs())
    assert fleet.journal.find("call") == []

    stamp(fleet.wf.database_url, CURRENT)
    instance = fleet.completed(fleet.only_instance(flow))
    assert (attempts(instance, "pay"), len(fleet.wf.refused.list())) == (["completed"], 0)
