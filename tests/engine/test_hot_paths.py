"""The statements that starts, steps, events and sweeps send, and how PostgreSQL runs them."""

from datetime import timedelta

import psycopg
import pytest

from stepwell import Workflows
from stepwell.testing import Harness
from stepwell.workflows.worker.process import Worker
from tests.engine.steering import deliver, lose_messages
from tests.support.filling import copy_id, copy_instance
from tests.support.graphs import chain, node, publish
from tests.support.statements import statements

MINE = {"field": "trigger.n", "op": "equals", "value": {"ref": "input.n"}}
ROWS = 3000


class Shop:
    def __init__(self, wf, harness):
        self.wf, self.harness, self.worker = wf, harness, Worker(wf.runtime)
        wf.step("t.nothing")(lambda ctx: None)
        wait = node("wait", "wait", {"event": "go", "where": MINE, "timeout": "P300D"})
        pause = node("pause", "delay", {"for": "PT1S"})
        nodes = (node("a", "t.nothing"), wait, node("b", "t.nothing"), pause)
        trigger = {"trigger": "manual", "inputs": [{"name": "n", "type": "integer"}]}
        publish(wf, "flow", chain(*nodes, trigger=trigger))

    def start(self, n):
        return self.wf.start("flow", input={"n": n}, owner="acme").id

    def emit(self, n):
        self.wf.emit("go", {"n": n}, owner="acme")

    def answer(self):
        ids = [hint.instance_id for hint in self.wf.runtime.dispatcher.messages]
        lose_messages(self.wf)
        deliver(self.wf, ids, self.worker, "stepwell")

    def sweep(self):
        self.harness.jump(timedelta(seconds=1))
        self.wf.sweep()

    def run(self, *numbers):
        """Gives the last instance, and the statements of each stage."""
        counts = {}

        def stage(name, work):
            self.worker.lease.renew()
            with statements() as seen:
                done = work()
            counts[name] = len(seen)
            return done

        ids = stage("starts", lambda: [self.start(n) for n in numbers])
        stage("to the wait", self.answer)
        stage("emits", lambda: [self.emit(n) for n in numbers])
        stage("to the timer", self.answer)
        stage("sweep", self.sweep)
        stage("to the end", self.answer)
        stage("idle sweep", self.wf.sweep)
        assert self.wf.instances.get(ids[-1]).status == "completed"
        return ids[-1], counts


@pytest.fixture
def shop(postgres, monkeypatch, steady_counters):
    """On a database of its own, whose statistics no other test has touched."""
    monkeypatch.setattr(Worker, "is_in_demand", True)
    url = postgres.create_database()
    wf = Workflows(database_url=url)
    wf.migrate()
    with Harness(wf) as harness:
        yield Shop(wf, harness)
    wf.close()
    postgres.drop_database(url)


def test_the_statements_of_each_stage_alone_and_in_a_batch(shop):
    shop.run(0)
    alone, ten = shop.run(1)[1], shop.run(*range(10, 20))[1]
    assert {stage: (alone[stage], ten[stage]) for stage in alone} == {
        "starts": (2, 20),  # one of each two asks whether the owner is paused
        "to the wait": (9, 46),  # a handler's commit and a look at a wait are each instance's own
        "emits": (5, 50),
        "to the timer": (10, 47),
        "sweep": (12, 12),
        "to the end": (5, 15),
        "idle sweep": (10, 10),
    }


def rows_read(wf):
    """By each index, and by scans of each table, since the last call."""
    with wf.runtime.database.open() as tx:
        run = tx.connection.exec_driver_sql
        run("SELECT pg_stat_force_next_flush()")
        read = run(
            "SELECT indexrelname, idx_tup_read FROM pg_stat_user_indexes"
            " UNION ALL SELECT relname, seq_tup_read FROM pg_stat_user_tables"
        ).all()
        run("SELECT pg_stat_reset()")
    return dict(read)


@pytest.mark.parametrize("analysed", [True, False])
def test_plans_made_on_empty_tables_read_few_rows_of_full_ones(shop, analysed):
    wf = shop.wf
    with psycopg.connect(wf.settings.database_url, autocommit=True) as other:
        for table in ("instances", "step_runs", "waits", "events", "inbox", "definitions"):
            other.execute(f"ALTER TABLE stepwell_{table} SET (autovacuum_enabled = off)")
        if analysed:
            other.execute("VACUUM ANALYZE")
    for n in range(6):  # after which every statement is prepared
        ended, _ = shop.run(n, n + 100)
    waiting = shop.start(-1)
    shop.answer()
    for model in (ended, waiting):
        copy_instance(wf, model, ROWS)
    numbers = f"generate_series(1, {ROWS}) n"
    with wf.runtime.database.open() as tx:
        for statement in (
            "INSERT INTO stepwell_definitions (id, key, owner, name, subject_type, status,"
            f" created_at) SELECT n, 'flow', n, '', '', 'draft', now() FROM {numbers}",
            f"INSERT INTO stepwell_waits SELECT {copy_id(waiting)}, name, owner, subject, path,"
            f" 'other' || n FROM stepwell_waits, {numbers}",
            "INSERT INTO stepwell_events SELECT 'old' || n, name, owner, subject, NULL, payload,"
            " NULL, 0, created_at, matched, committed_by"
            f" FROM (SELECT * FROM stepwell_events LIMIT 1) model, {numbers}",
            f"INSERT INTO stepwell_inbox SELECT {copy_id(ended)}, 'old' || n, true FROM {numbers}",
        ):
            tx.connection.exec_driver_sql(statement)
    rows_read(wf)
    shop.run(50, 51)
    read = rows_read(wf)
    assert read["stepwell_instances_pkey"] > 10
    assert {name: count for name, count in read.items() if count > ROWS / 5} == {}


def test_a_list_by_a_rare_value_does_not_read_the_rows_of_a_common_one(shop):
    wf = shop.wf
    with wf.runtime.database.open() as tx:
        tx.connection.exec_driver_sql(
            "INSERT INTO stepwell_audit (id, at, action, owner, definition, details)"
            f" SELECT n, now(), 'pause', 'acme', 'flow', '{{}}' FROM generate_series(1, {ROWS}) n"
        )
        tx.connection.exec_driver_sql("ANALYZE stepwell_audit")
    rows_read(wf)
    assert wf.audit.list(owner="rare") == []
    assert max(rows_read(wf).values()) < 10
