"""The fast path: running on, batches, and what a crash or a lost reply does to them."""

import time
from datetime import timedelta
from unittest.mock import patch

import psycopg
import pytest

from stepwell.testing import Harness
from stepwell.workflows.db.connect import DatabaseUnavailable
from stepwell.workflows.worker import slots
from stepwell.workflows.worker.process import Worker
from tests.engine.steering import (
    PATIENCE,
    Crash,
    Gate,
    deliver,
    deliver_and_crash,
    in_thread,
    log,
    lose_messages,
    outlast_leases,
)
from tests.support.graphs import chain, node, publish
from tests.support.statements import statements

POOL = {"queue": "stepwell"}
SMALL_TABLES = ("stepwell_workers", "stepwell_version")
# These hold only what is being worked on, or is paused.
SMALL_INDEXES = tuple(
    f"stepwell_{name}"
    for name in ("instances_claimed", "outbox_claimed", "events_unmatched", "definitions_paused")
)
pytestmark = pytest.mark.usefixtures("harness")


@pytest.fixture
def dispatch():
    return "run_on"


@pytest.fixture
def worker(wf):
    worker = Worker(wf.runtime)
    worker.lease.renew()
    return worker


def start_all(wf, count, *nodes):
    publish(wf, "flow", chain(*nodes))
    ids = [
        each.id
        for each in wf.start_many({"definition": "flow", "input": {"n": n}} for n in range(count))
    ]
    lose_messages(wf)
    return ids


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
@pytest.mark.parametrize("count", [1, 4])
def test_a_handler_costs_one_statement_which_also_marks_the_next(wf, worker, count):
    ids = start_all(wf, count, *(node(f"s{n}", "t.nothing") for n in range(10)))
    with statements(control=True) as seen:
        deliver(wf, ids, worker, **POOL)
    assert wf.instances.count(status="completed") == count
    assert sum("stepwell_step_runs" in each.sql for each in seen) == 1 + 10 * count
    assert len(seen) <= 5 + 10 * count
    assert max(len(each.sql) for each in seen) <= 4096  # the longest whose parse psycopg caches


def test_a_handlers_result_is_committed_before_the_next_handler_begins(wf, worker):
    seen = []
    wf.step("t.work")(lambda ctx: seen.append(log(wf.instances.get(ctx.instance_id))[-2:]))
    ids = start_all(wf, 3, node("a", "t.work"), node("b", "t.work"))
    deliver(wf, ids, worker, **POOL)
    assert seen == 3 * [
        [("start", 1, "completed"), ("a", 1, "running")],
        [("a", 1, "completed"), ("b", 1, "running")],
    ]


def test_an_instance_is_handed_back_when_its_time_slice_is_over(wf, worker, monkeypatch):
    wf.step("t.work")(lambda ctx: monkeypatch.setattr(slots, "TIME_SLICE", 0))
    (instance_id,) = start_all(wf, 1, node("a", "t.work"), node("b", "t.work"))
    deliver(wf, instance_id, worker, **POOL)
    assert [hint.node for hint in wf.runtime.dispatcher.messages] == ["b"]


def test_broker_dispatch_sends_a_message_for_every_visit(make):
    wf = make(dispatch="broker")
    with Harness(wf):
        wf.start(publish(wf, "flow", chain(node("a", "t.nothing"))))
        sent, messages = [], wf.runtime.dispatcher.messages
        while messages:
            sent.append((hint := messages.popleft()).node)
            deliver(wf, hint.instance_id, **POOL)
    assert sent == ["start", "a", "done"]


def test_a_crash_in_a_batch_repeats_no_handler_and_charges_only_the_one_that_ran(
    wf, harness, worker
):
    calls = []

    @wf.step("t.work", retry={"max_attempts": 1})
    def work(ctx):
        calls.append(ctx.input["n"])
        if calls == [0, 1, 2]:
            raise Crash

    ids = start_all(wf, 5, node("work", "t.work"))
    deliver_and_crash(wf, ids, worker, **POOL)
    outlast_leases(harness)
    assert sorted(calls) == [0, 1, 2, 3, 4]
    assert [log(wf.instances.get(each))[1] for each in ids] == [
        ("work", 1, "failed" if n == 2 else "completed") for n in range(5)
    ]


class Abort(BaseException):
    pass


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("error", "message"), [(SystemExit(3), "SystemExit: 3"), (Abort("no"), "Abort: no")]
)
def test_a_handler_that_exits_fails_only_its_own_attempt(wf, worker, is_async, error, message):
    calls = []

    def work(ctx):
        calls.append(ctx.input["n"])
        if ctx.input["n"] == 2:
            raise error

    async def async_work(ctx):
        work(ctx)

    wf.step("t.work", retry={"max_attempts": 1})(async_work if is_async else work)
    ids = start_all(wf, 5, node("work", "t.work"))
    deliver(wf, ids, worker, **POOL)
    worker.slots.finish()
    failures = [wf.instances.get(each).failure for each in ids]
    assert (sorted(calls), wf.instances.count(status="completed")) == ([0, 1, 2, 3, 4], 4)
    assert (failures[2].code, failures[2].message) == ("exception", message)


def test_a_handler_that_overstays_does_not_hold_up_its_batch(wf, worker, monkeypatch):
    gate = Gate()

    @wf.step("t.work")
    def work(ctx):
        if ctx.input["n"] == 1:
            monkeypatch.setattr(slots, "PATIENCE", 0)
            gate()

    ids = start_all(wf, 3, node("work", "t.work"))
    running = in_thread(lambda: deliver(wf, ids, worker, **POOL))
    gate.wait()
    give_up = time.monotonic() + PATIENCE
    while not wf.runtime.dispatcher.messages and time.monotonic() < give_up:
        time.sleep(0.01)
    assert [log(wf.instances.get(each))[1][2] for each in ids] == ["completed", "running", "queued"]
    gate.open()
    running.result(PATIENCE)
    wf.runtime.dispatcher.drain()
    assert wf.instances.count(status="completed") == 3


@pytest.mark.parametrize("committed", [True, False])
@pytest.mark.parametrize("nth", range(1, 6))
def test_a_lost_reply_or_a_lost_commit_repeats_no_handler(wf, worker, monkeypatch, nth, committed):
    calls, opened, database = [], [], wf.runtime.database
    wf.step("t.work")(lambda ctx: calls.append((ctx.input["n"], ctx.node)))
    ids = start_all(wf, 2, node("a", "t.work"), node("b", "t.work"))
    real_open = database.open

    class Flaky:
        def __enter__(self):
            opened.append(self)
            self.inner = real_open()
            tx = self.inner.__enter__()
            tx.atomic()
            return tx

        def __exit__(self, *raised):
            if len(opened) != nth:
                return self.inner.__exit__(*raised)
            cut = DatabaseUnavailable("database_unavailable", "the connection was cut")
            self.inner.__exit__(*(raised if committed else (type(cut), cut, None)))
            raise cut

    with monkeypatch.context() as patch:
        patch.setattr(database, "open", Flaky)
        deliver(wf, ids, worker, **POOL)
    wf.sweep()  # which frees a claim whose reply was lost
    wf.runtime.dispatcher.drain()
    assert len(opened) > nth
    assert sorted(calls) == [(0, "a"), (0, "b"), (1, "a"), (1, "b")]
    assert [wf.instances.get(each).path for each in ids] == [["start", "a", "b", "done"]] * 2


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_no_statement_of_a_run_reads_a_whole_table_or_index(wf, harness, worker):
    """Scans are switched off, so a query that no index serves may walk a whole index instead."""
    scans = []
    waits = [
        node(
            "wait",
            "wait",
            {"event": "go", "where": {"field": "trigger.n", "op": "equals", "value": 1}},
        ),
        node("pause", "delay", {"for": "PT1S"}),
    ]
    publish(wf, "flow", chain(node("a", "t.nothing"), *waits))
    wf.sweep()  # a database's first looks for secrets to encrypt
    with wf.runtime.database.open() as tx:
        tx.connection.exec_driver_sql("VACUUM ANALYZE")

    execute = psycopg.Cursor.execute

    def explain(cursor, sql, parameters=None, **options):
        if "stepwell_" in sql:
            ((plans,),) = execute(cursor, f"EXPLAIN (FORMAT JSON) {sql}", parameters).fetchall()
            scans.extend(scans_in(plans[0]["Plan"]))
        return execute(cursor, sql, parameters, **options)

    with patch.object(psycopg.Cursor, "execute", explain):
        deliver(wf, wf.start("flow", key="k").id, worker, **POOL)
        wf.emit("go", {"n": 1}, key="k")
        harness.jump(timedelta(seconds=1))
        wf.sweep()
        wf.runtime.dispatcher.drain()
    assert len(scans) > 50
    assert [scan.get("Index Name", scan) for scan in scans if is_whole(scan)] == []

    scans.clear()
    with patch.object(psycopg.Cursor, "execute", explain), wf.runtime.database.open() as tx:
        tx.connection.exec_driver_sql("SELECT id FROM stepwell_instances WHERE starter = 'ada'")
        tx.connection.exec_driver_sql("SELECT id FROM stepwell_instances ORDER BY id")
    assert [is_whole(scan) for scan in scans] == [True, True]


def scans_in(plan):
    if "Scan" in plan["Node Type"] and plan.get("Relation Name") not in (None, *SMALL_TABLES):
        yield plan
    for each in plan.get("Plans", ()):
        yield from scans_in(each)


def is_whole(scan):
    return "Index Cond" not in scan and scan.get("Index Name") not in SMALL_INDEXES
