"""A claim lasts as long as its process works, and no longer."""

import sqlite3
from contextlib import closing

import psutil
import pytest

from tests.support.graphs import node

from .fleet import attempts
from .waiting import until

LEASE = 3


def test_another_worker_retries_a_killed_ones_step_and_its_effect_stays_single(new_fleet, server):
    fleet = new_fleet(server, lease=LEASE)
    doomed = fleet.staff()
    run = fleet.start(node("pay", "t.pay_then_hold"))
    fleet.called(run)
    heir = fleet.worker()

    doomed.kill()
    fleet.journal.open(run)

    instance = fleet.completed(run)
    assert attempts(instance, "pay") == ["lease_expired", "completed"]
    assert [(call.group, call.key) for call in fleet.calls(run)] == [
        (doomed.pid, f"wf:{run}:pay:1"),
        (heir.pid, f"wf:{run}:pay:1"),
    ]
    assert fleet.receipts(run) == [1]
    assert instance.steps[2].output == {"paid_by": 1}


def test_a_handler_keeps_its_claim_past_the_lease_even_if_it_holds_the_gil(new_fleet, server):
    fleet = new_fleet(server, lease=LEASE)
    fleet.staff("-c2")
    runs = [
        fleet.start(node("work", "t.slow", {"gil": gil, "seconds": 2 * LEASE}))
        for gil in (False, True)
    ]

    for run in runs:
        assert attempts(fleet.completed(run), "work") == ["completed"]
        assert len(fleet.calls(run)) == 1


@pytest.mark.parametrize("gil", [False, True], ids=["asleep", "holding the GIL"])
def test_a_hung_handler_times_out_and_its_process_is_replaced(fleet, celery_setup, gil):
    members = celery_setup.worker.container.members
    size = len(members())
    run = fleet.start(node("work", "t.hang", {"gil": gil}))
    hung = fleet.called(run).pid

    assert fleet.ended(run).failure.code == "worker_timeout"
    until(lambda: hung not in members() and len(members()) == size, "a new pool process")
    celery_setup.worker.assert_log_exists(" in hang\n")
    fleet.completed(fleet.start(node("note", "t.note")))


def test_a_frozen_worker_loses_its_claim_and_its_late_work_is_discarded(new_fleet, server):
    fleet = new_fleet(server, lease=LEASE)
    frozen = fleet.staff()
    run = fleet.start(node("pay", "t.hold_then_pay"), node("tell", "t.note"))
    fleet.called(run)
    heir = fleet.worker()

    until(lambda: freeze(fleet, frozen))
    assert fleet.called(run, attempt=2).group == heir.pid
    fleet.journal.open(f"{run}-1")
    frozen.kill("SIGCONT")

    assert fleet.journal.wait("refusal", instance=run, attempt=1).code == "claim_lost"
    until(lambda: fleet.journal.find("signal", group=frozen.pid)[-1].id.startswith("wake:"))
    assert fleet.receipts(run) == []
    assert attempts(fleet.wf.instances.get(run), "pay") == ["lease_expired", "running"]

    fleet.journal.open(f"{run}-2")
    instance = fleet.completed(run)
    assert instance.steps[2].output == {"attempt": 2}
    assert fleet.receipts(run) == [2]
    assert len(fleet.calls(run, node="tell")) == 1


def freeze(fleet, worker):
    """Not in the middle of a write to SQLite, whose one lock would stop every other process."""
    worker.kill("SIGSTOP")
    processes = [psutil.Process(pid) for pid in worker.container.members()]
    until(lambda: all(each.status() == psutil.STATUS_STOPPED for each in processes))
    if fleet.engine.name == "sqlite":
        with closing(sqlite3.connect(fleet.engine.url.database, timeout=1)) as connection:
            try:
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                worker.kill("SIGCONT")
                return False
    return True
