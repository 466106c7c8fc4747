"""Many slots share a few connections, and an effect takes few statements."""

import threading

import pytest
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from stepwell import StepwellError
from stepwell.workflows.worker.process import Worker
from tests.engine.models import Order, Team, register_orders
from tests.engine.steering import PATIENCE, deliver, in_thread, lose_messages
from tests.fleet.waiting import until
from tests.support.graphs import chain, node, publish
from tests.support.statements import statements

pytestmark = [
    pytest.mark.parametrize("database_url", ["postgres"], indirect=True),
    pytest.mark.usefixtures("harness"),
]
SLOTS = 100


@pytest.fixture
def wf(make, host):
    wf = make(threads=SLOTS, max_connections=10)
    register_orders(wf)
    with Session(host) as session, session.begin():
        session.add(Team(id=1))
        session.add_all(Order(id=n, team_id=1) for n in range(SLOTS))
    return wf


def start(wf, handler, count):
    wf.step("t.work", retry={"max_attempts": 1})(handler)
    publish(wf, "flow", chain(node("work", "t.work")), "order")
    return [wf.start("flow", ("order", str(n))).id for n in range(count)]


def test_slots_that_hold_a_connection_and_need_more_all_finish(wf, host):
    publish(wf, "other", chain(), "order")
    together = threading.Barrier(SLOTS)

    def work(ctx):
        def write(_):
            ctx.subject.lines += 1
            with wf.runtime.database.open() as tx:  # as the read of a kept owner does
                tx.now()

        together.wait(PATIENCE)
        assert ctx.subject.team.plan == "free"  # the session now holds a connection
        wf.start("other", ("order", ctx.subject_id))  # which takes one from each pool
        ctx.once("write", write)

    ids, worker = start(wf, work, SLOTS), Worker(wf.runtime)
    lose_messages(wf)
    in_thread(lambda: [deliver(wf, [each], worker, "stepwell") for each in ids])
    until(lambda: wf.instances.count(definition="flow", status="completed") == SLOTS)
    worker.slots.finish()
    with host.connect() as connection:
        assert connection.scalar(select(func.sum(Order.lines))) == 2 * SLOTS


def test_a_wait_for_a_connection_ends_with_advice_and_takes_nothing(wf):
    database = wf.runtime.database
    held = [database.admit(0) for _ in range(9)]
    with pytest.raises(StepwellError, match="raise STEPWELL_MAX_CONNECTIONS"):
        database.admit(0.01)
    held.pop()()
    database.admit(0)


def test_an_effect_keeps_its_ledger_in_two_statements(wf, harness):
    def work(ctx):
        def write(_):
            ctx.subject.lines += 1
            return ctx.subject.lines

        with statements() as during:
            ctx.once("write", write)
        seen.extend(during)

    seen = []
    (run,) = start(wf, work, 1)
    harness.drain()
    assert wf.instances.get(run).status == "completed"
    key, subject, fence, waits_to_wake = ["INSERT"], ["SELECT", "UPDATE"], ["WITH"], ["SELECT"]
    assert [each.sql.split()[0] for each in seen] == key + subject + fence + waits_to_wake
