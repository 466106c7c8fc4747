"""Every pool runs plain and async steps."""

import os
import signal

import psutil
import pytest

from tests.support.graphs import node

from .fleet import attempts
from .waiting import until


@pytest.mark.parametrize("pool", ["prefork", "threads", "solo", "gevent"])
def test_a_pool_runs_steps_of_every_kind_and_shuts_down_warmly(new_fleet, server, pool):
    fleet = new_fleet(server)
    worker = fleet.staff(f"--pool={pool}", "-c4" if pool in ("threads", "gevent") else "-c1")
    held = fleet.publish(node("pay", "t.async_pay", {"hold": True}), node("tell", "t.note"))
    overlapping = fleet.start_many(held, 8)
    calls = [fleet.called(run) for run in overlapping]
    assert len({(call.pid, call.loop) for call in calls}) == 1

    mixed = fleet.publish(
        node("pay", "t.pay"), node("retry", "t.flaky"), node("pause", "delay", {"for": "PT1S"})
    )
    for run in fleet.start_many(mixed, 8):
        assert attempts(fleet.completed(run), "retry") == ["exception", "completed"]
        assert fleet.receipts(run) == [1]

    worker.container.terminate()
    worker.assert_log_exists("Warm shutdown")
    for run in overlapping:
        fleet.journal.open(run)
    assert worker.container.wait() == 0
    for run in overlapping:
        pay = fleet.wf.instances.get(run).steps[1]
        assert (pay.status, pay.output) == ("completed", {"paid_by": 1})
        assert fleet.receipts(run) == [1]
    until(lambda: not worker.container.members(), "an empty process group")


def test_a_pool_goes_on_after_an_idle_process_is_killed(new_fleet, server):
    fleet = new_fleet(server)
    fleet.staff()
    idle = fleet.called(run := fleet.start(node("note", "t.note"))).pid
    fleet.completed(run)
    fleet.journal.wait("signal", name="postrun", task="stepwell.wake")
    until(lambda: psutil.Process(idle).status() == psutil.STATUS_SLEEPING)

    os.kill(idle, signal.SIGKILL)
    assert fleet.called(fleet.completed(fleet.start(node("note", "t.note"))).id).pid != idle


def test_an_async_step_that_overruns_is_cancelled_and_its_process_lives_on(fleet):
    run = fleet.start(node("work", "t.async_hang"))

    assert fleet.ended(run).failure.code == "worker_timeout"
    assert fleet.journal.wait("cancelled", instance=run).pid in (
        fleet.shared_worker.container.members()
    )


def test_a_handler_that_overruns_in_a_thread_fails_while_the_worker_goes_on(new_fleet, server):
    fleet = new_fleet(server)
    worker = fleet.staff("--pool=threads", "-c2")

    assert fleet.ended(fleet.start(node("work", "t.hang", {"gil": False}))).failure.code == (
        "worker_timeout"
    )
    run = fleet.completed(fleet.start(node("note", "t.note"))).id
    assert fleet.called(run).pid == worker.pid


def test_an_app_may_use_its_database_at_import_before_the_pool_forks(new_fleet, server):
    fleet = new_fleet(server, app="eager")
    fleet.staff("-c2", "--max-tasks-per-child=5")

    first = fleet.only_instance("at-import")
    for run in [first, *fleet.start_many("at-import", 20)]:
        assert attempts(fleet.completed(run), "pay") == ["completed"]
        assert fleet.receipts(run) == [1]
    if fleet.engine.name == "sqlite":
        with fleet.engine.connect() as connection:
            assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"


def test_the_pool_forks_also_where_billiard_would_spawn(new_fleet):
    fleet = new_fleet(None, app="spawning", env={"FLEET_SPAWN": "default"})
    fleet.worker()

    fleet.completed(fleet.start(node("note", "t.note")))


def test_a_worker_that_is_told_to_spawn_says_why_it_cannot(new_fleet):
    worker = new_fleet(None, app="spawning", env={"FLEET_SPAWN": "setting"}).worker()

    assert worker.container.wait() == 1
    assert "worker_pool_start_method" in worker.logs()
