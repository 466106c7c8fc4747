"""Newcomers' mistakes end in a clear message, never in a wrong result."""

import os
from datetime import timedelta

import pytest
from sqlalchemy.orm import Session

from stepwell import StepwellError, Workflows
from stepwell.testing import Harness
from stepwell.workflows.store import leases
from tests.engine.models import Order, register_orders
from tests.support.graphs import chain, node, publish


@pytest.fixture
def dispatch():
    return "run_on"


def failure(wf, harness, handler):
    wf.step("t.slip")(handler)
    started = wf.start(publish(wf, "flow", chain(node("slip", "t.slip"))))
    harness.drain()
    return wf.instances.get(started.id).failure


@pytest.mark.parametrize(
    ("name", "arguments"), [("fail", ("no", "no")), ("wait", ("go",)), ("complete", ())]
)
def test_a_result_that_is_not_returned_fails_the_step(wf, harness, name, arguments):
    def handler(ctx):
        getattr(ctx, name)(*arguments)

    assert f"called ctx.{name}() without returning" in failure(wf, harness, handler).message


def test_an_effect_that_is_not_awaited_fails_the_step(wf, harness):
    async def handler(ctx):
        ctx.once("a", lambda session: None)

    assert "await ctx.once" in failure(wf, harness, handler).message


def test_where_reads_the_payload_with_or_without_its_name(wf, harness):
    where = {"field": "trigger.payload.id", "op": "equals", "value": 1}
    publish(wf, "flow", chain(node("wait", "wait", {"event": "go", "where": where})))
    started = wf.start("flow")
    harness.drain()
    assert [wf.emit("go", {"id": n}).resumed for n in (2, 1)] == [0, 1]
    harness.drain()
    assert wf.instances.get(started.id).status == "completed"


def test_an_uncommitted_subject_needs_its_session(wf, host):
    register_orders(wf)
    publish(wf, "flow", chain(), "order")
    with Session(host) as session:
        session.add(order := Order())
        with pytest.raises(StepwellError, match="not committed; pass its session="):
            wf.start("flow", order)


def test_an_emit_says_which_definitions_wanted_a_subject(wf, harness):
    publish(wf, "flow", chain(trigger={"trigger": "event", "event": "go"}), "ticket")
    assert wf.emit("go").skipped == {"flow": "subject_type_mismatch"}


def test_an_overdue_instance_says_whether_beat_or_a_worker_is_missing(wf, harness):
    started = wf.start(publish(wf, "flow", chain(node("pause", "delay", {"for": "PT1S"}))))
    assert wf.instances.get(started.id).overdue is None
    harness.jump(timedelta(seconds=5))
    with pytest.raises(StepwellError, match="no worker has taken it from the queue stepwell"):
        wf.instances.wait(started.id, 0)
    harness.drain()
    harness.jump(timedelta(seconds=5))
    assert "beat" in wf.instances.get(started.id).overdue


def test_the_harness_keeps_off_a_database_that_workers_run_on(wf, tmp_path):
    publish(wf, "real", chain())
    with wf.runtime.database.open() as tx:
        leases.renew(tx, "worker", supervisor="supervisor", pid=os.getpid(), interval=60)
    with pytest.raises(StepwellError, match="database_in_use"), Harness(wf):
        pass
    for name in ("a", "b"):
        with Harness(wf, database_url=f"sqlite:///{tmp_path}/{name}.db") as harness:
            started = wf.start(publish(wf, "flow", chain(node("a", "t.nothing"))), key="k")
            harness.drain()
            assert (started.created, wf.instances.get(started.id).status) == (True, "completed")
    assert ([each.key for each in wf.definitions.list()], wf.runtime.clock.virtual) == (
        ["real"],
        None,
    )


def test_slips_in_registering_and_writing_graphs_are_named(monkeypatch, caplog):
    monkeypatch.setenv("STEPWELL_DB_URL", "postgresql://")
    wf = Workflows()
    assert "did you mean STEPWELL_DATABASE_URL" in caplog.text
    with pytest.raises(StepwellError, match="invalid_step_type"):
        wf.step(lambda ctx: None)
    with pytest.raises(StepwellError, match="takes one argument"):
        wf.on("instance.failed")(lambda: None)
    wf.step("t.any")(lambda ctx: None)
    when = {"field": "now", "op": "not_equals", "value": "2027-01-01"}
    report = wf.validate(
        chain(
            node("a", "t.any", {"to": {"$ref": "subject.mail"}}),
            node("b", "condition", {"when": when}),
            node("c", "delay", {"for": 60}),
        )
    )
    assert [issue.code for issue in report.warnings] == ["literal_reference"]
    negation, duration = (issue.message for issue in report.errors)
    assert ('{"not": ...}' in negation, "PT4H" in duration) == (True, True)
