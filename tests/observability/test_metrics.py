import json
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from threading import Thread

import pytest
from prometheus_client import CollectorRegistry
from sqlalchemy import update
from sqlalchemy.orm import Session

from stepwell import StepwellError, Workflows
from stepwell.cli import main
from stepwell.workflows.operations.observability import counting, pending_counts
from stepwell.workflows.operations.observability.queries import counts, gauges
from stepwell.workflows.store import instances, tables
from tests.engine.steering import Crash
from tests.support.graphs import chain, node, publish
from tests.test_docs import PAGES

from .support import on_both_databases, run_as_a_pool_would, total, with_inputs

WAIT = node("ask", "wait", {"event": "answer"})


@on_both_databases
def test_steps_instances_and_failures_are_counted_as_they_end(wf, harness):
    publish(wf, "good", chain(node("a", "t.flaky"), node("nap", "delay", {"for": "PT30M"})))
    publish(wf, "bad", chain(node("a", "t.decline")))
    for key in ("good", "good", "bad"):
        wf.start(key)
    harness.drain()
    assert total(wf.metrics(), "instances_active", definition="good") == 2
    harness.travel(timedelta(hours=1))

    text = wf.metrics()
    assert total(text, "instances_started_total") == 3
    assert total(text, "instances_ended_total", definition="good", result="completed") == 2
    assert total(text, "instance_failures_total", definition="bad", code="declined") == 1
    assert total(text, "steps_total") == sum(
        len(wf.instances.get(each.id).steps) for each in wf.instances.list()
    )
    assert total(text, "steps_total", step_type="t.flaky", result="completed") == 2
    assert total(text, "step_failures_total", step_type="t.flaky", code="exception") == 2
    assert total(text, "step_duration_seconds_sum", step_type="delay") == 3600
    assert total(text, "step_duration_seconds_bucket", step_type="delay", le="600.0") == 0
    assert total(text, "step_duration_seconds_bucket", step_type="delay", le="3600.0") == 2
    assert total(text, "instances_active") == 0


@on_both_databases
def test_a_cancel_counts_only_if_it_commits(wf, harness):
    run = wf.start(publish(wf, "flow", chain(WAIT))).id
    harness.drain()
    with Session(wf.runtime.database.engine(own=False)) as session:
        wf.instances.cancel(run, session=session)
        session.rollback()
    assert total(wf.metrics(), "instances_ended_total") == 0

    wf.instances.cancel(run)
    harness.drain()
    assert total(wf.metrics(), "instances_ended_total", result="cancelled") == 1
    assert total(wf.metrics(), "steps_total", step_type="wait", result="cancelled") == 1


def test_a_result_that_a_cancel_overtook_is_not_counted(wf, harness):
    wf.step("t.cancel")(lambda ctx: wf.instances.cancel(ctx.instance_id) and None)
    wf.start(publish(wf, "flow", chain(node("a", "t.cancel"))))
    harness.drain()

    text = wf.metrics()
    assert total(text, "steps_total", step_type="t.cancel") == 1
    assert total(text, "instances_ended_total") == 1
    assert total(text, "instances_ended_total", result="cancelled") == 1


def test_an_attempt_that_the_sweep_ends_is_counted(wf, harness):
    @wf.step("t.die", retry={"max_attempts": 1})
    def die(ctx):
        raise Crash

    wf.start(publish(wf, "flow", chain(node("a", "t.die"))))
    with pytest.raises(Crash):
        harness.drain()
    harness.drain()
    assert total(wf.metrics(), "instance_failures_total", code="lease_expired") == 1


@on_both_databases
def test_backlog_and_timer_lag_leave_out_what_is_paused_or_not_due(wf, harness):
    wf.step("t.pdf", queue="pdf")(lambda ctx: None)
    publish(wf, "nap", chain(node("nap", "delay", {"for": "PT1M"})))
    publish(wf, "sleep", chain(node("nap", "delay", {"for": "P1D"})))
    timers = [wf.start(key).id for key in ("nap", "nap", "sleep")]
    harness.drain()
    paused = wf.start("nap").id
    harness.jump(timedelta(seconds=10))
    wf.start("nap")
    harness.jump(timedelta(seconds=90))
    with wf.runtime.database.open() as tx:
        chosen = instances.i.id.in_([paused, timers[0]])
        tx.run(update(tables.instances).where(chosen).values(paused_at=harness.now))

    text = wf.metrics()
    assert total(text, "backlog", queue="stepwell") == 1
    assert total(text, "backlog_age_seconds", queue="stepwell") == 90
    assert 'stepwell_backlog{queue="pdf"} 0.0' in text
    assert (total(text, "timers_overdue"), total(text, "timer_lag_seconds")) == (1, 40)


def test_sqlite_counts_active_instances_without_reading_history(sqlite_url):
    wf = Workflows(database_url=sqlite_url)
    with wf.runtime.database.open() as tx:
        plan = tx.connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {gauges._ACTIVE}").all()
    wf.close()
    assert "stepwell_instances_active" in plan[0].detail


@on_both_databases
def test_the_outbox_shows_what_is_due_and_what_fails(wf, harness):
    wf.on("instance.completed")(lambda event: 1 / 0)
    run = wf.start(publish(wf, "flow", chain())).id
    run_as_a_pool_would(wf, run)
    harness.jump(timedelta(seconds=5))
    names = ("outbox_backlog", "outbox_age_seconds", "outbox_failing")
    assert [total(wf.metrics(), name) for name in names] == [1, 5, 0]
    harness.drain()
    assert [total(wf.metrics(), name) for name in names] == [0, 0, 1]


def test_codes_and_definitions_past_their_limits_share_a_label(wf, harness, monkeypatch):
    monkeypatch.setattr(counting, "MOST_CODES", 2)
    monkeypatch.setattr(counting, "MOST_DEFINITIONS", 1)
    monkeypatch.setattr(counting, "_FOLD_EVERY", 3)
    for key in ("first", "second"):
        publish(wf, key, chain(node("a", "t.decline"), trigger=with_inputs(code="string")))
    for key, code in zip(
        ["first"] * 5 + ["second"], ['z"\\', "y", "x", "w", "y", "v"], strict=True
    ):
        wf.start(key, input={"code": code})
        harness.drain()

    text = wf.metrics()
    failures = [
        total(text, "step_failures_total", definition="first", code=code)
        for code in ('z"\\', "y", "(other)")
    ]
    assert failures == [1, 2, 2]
    assert total(text, "instances_started_total", definition="(other)") == 1


@on_both_databases
def test_writers_and_folds_that_overlap_lose_nothing_and_never_show_less(wf):
    one = defaultdict(int, {(counting.STARTED, "flow"): 1})

    def write():
        for _ in range(70):
            with wf.runtime.database.open() as tx:
                counting.store(wf.runtime.database, tx, one)

    with ThreadPoolExecutor() as pool:
        writers, seen = [pool.submit(write) for _ in range(3)], []
        while not all(each.done() for each in writers):
            seen.append(total(wf.metrics(), "instances_started_total"))
    assert seen == sorted(seen)
    assert total(wf.metrics(), "instances_started_total") == 210
    with wf.runtime.database.open() as tx:
        assert len(counts.read(tx)) < 64


@on_both_databases
def test_counts_that_could_not_be_stored_are_stored_later(wf, harness, monkeypatch):
    def add_and_fail(tx, increments, add=counts.add):
        add(tx, increments)
        raise StepwellError("database_unavailable", "gone")

    wf.start(publish(wf, "flow", chain()))
    with monkeypatch.context() as outage:
        outage.setattr(counts, "add", add_and_fail)
        harness.drain()
        assert total(wf.metrics(), "instances_ended_total") == 0
    assert total(wf.metrics(), "instances_ended_total") == 1


def test_a_fold_that_fails_does_not_undo_a_cancel(wf, harness, monkeypatch):
    run = wf.start(publish(wf, "flow", chain(WAIT))).id
    monkeypatch.setattr(counting, "_FOLD_EVERY", 1)
    monkeypatch.setattr(counts, "take", lambda tx: 1 / 0)
    wf.instances.cancel(run)
    assert total(wf.metrics(), "instances_ended_total", result="cancelled") == 1


def test_rows_written_in_a_hosts_transactions_are_folded(wf, harness, monkeypatch):
    monkeypatch.setattr(counting, "_FOLD_EVERY", 1)
    publish(wf, "flow", chain(WAIT))
    for _ in range(2):
        with Session(wf.runtime.database.engine(own=False)) as session, session.begin():
            wf.instances.cancel(wf.start("flow", session=session).id, session=session)
    with wf.runtime.database.open() as tx:
        assert len(counts.read(tx)) == 1


def test_a_fold_leaves_the_rows_to_one_that_is_under_way(postgres_url):
    """Without the oldest row it could not tell which labels have kept their names."""
    with closing(Workflows(database_url=postgres_url)) as wf:
        database = wf.runtime.database
        with database.open() as tx:
            counts.add(tx, ["old"])
        with database.open() as first:
            assert counts.take(first) == [["old"]]
            with database.open() as tx:
                counts.add(tx, ["new"])
            with database.open() as second:
                assert not counts.take(second)


def test_a_worker_that_can_start_no_thread_goes_on_and_stores_its_counts_later(
    wf, harness, monkeypatch
):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    wf.runtime.observer.in_worker = True
    wf.start(publish(wf, "flow", chain(node("a", "t.nothing"))))
    monkeypatch.setattr(pending_counts, "Thread", type("Refused", (Thread,), {"start": refuse}))
    harness.drain()
    assert total(wf.metrics(), "instances_ended_total", result="completed") == 1


def test_a_collector_reports_an_unreadable_database_and_the_call_raises(tmp_path):
    wf = Workflows(database_url=f"sqlite:///{tmp_path / 'unmigrated.db'}")
    registry = CollectorRegistry(auto_describe=True)
    registry.register(wf.metrics_collector())
    assert registry.get_sample_value("stepwell_up") == 0
    with pytest.raises(StepwellError, match="not_migrated"):
        wf.metrics()
    wf.close()


def test_the_command_prints_what_another_process_counted(sqlite_url, monkeypatch, capfd):
    wf = Workflows(database_url=sqlite_url, dispatch="inline")
    wf.start(publish(wf, "flow", chain()))
    wf.close()
    monkeypatch.setenv("STEPWELL_DATABASE_URL", sqlite_url)

    assert main(["metrics"]) == 0
    assert total(capfd.readouterr().out, "steps_total") == 2
    assert main(["metrics", "--json"]) == 0
    sample = {"name": "stepwell_instances_started_total", "labels": {"definition": "flow"}}
    assert sample | {"value": 1} in json.loads(capfd.readouterr().out)


def test_the_manual_lists_every_metric_and_its_example_runs():
    page, names = PAGES["observability.md"], {}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], names)
    served = set(re.findall(r"^# TYPE (\w+)", names["wf"].metrics(), re.MULTILINE))
    names["wf"].close()
    assert set(re.findall(r"^\| `(stepwell_\w+)`", page, re.MULTILINE)) == served
