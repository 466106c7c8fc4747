"""A prefork worker whose processes run several plain handlers at once."""

import os
import signal

import psutil
import pytest
from sqlalchemy import text

from tests.support.graphs import node

from .fleet import attempts
from .waiting import until


@pytest.fixture
def threaded(new_fleet, postgres):
    fleet = new_fleet(postgres, threads=4)
    fleet.staffed = fleet.staff()
    return fleet


def hold(fleet, count):
    flow = fleet.publish(node("hold", "t.pay_then_hold"), node("after", "t.note"))
    runs = fleet.start_many(flow, count)
    until(lambda: sum(bool(fleet.calls(run)) for run in runs) == min(count, 4))
    return runs


def test_a_killed_process_charges_only_its_slots_and_a_warm_shutdown_none(threaded):
    runs = hold(threaded, 6)
    begun = [run for run in runs if threaded.calls(run)]
    (pid,) = {call.pid for run in begun for call in threaded.calls(run)}
    os.kill(pid, signal.SIGKILL)
    until(lambda: sum(len(threaded.calls(run)) for run in runs) == 8)

    threaded.staffed.container.terminate()
    threaded.worker()
    for run in runs:
        threaded.journal.open(run)

    for run in runs:
        charged = ["lease_expired"] * (run in begun)
        assert attempts(threaded.completed(run), "hold") == [*charged, "completed"]
        assert (len(threaded.calls(run)), threaded.receipts(run)) == (2 + len(charged), [1])


def test_a_process_whose_handler_overruns_is_replaced_before_the_retry(threaded):
    (innocent,) = hold(threaded, 1)
    stuck = threaded.start(node("hang", "t.hang_once"))
    first = threaded.called(stuck)
    overdue = text("SELECT 1 FROM stepwell_instances WHERE deadline < now() - interval '1s'")
    with threaded.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        until(lambda: connection.scalar(overdue))
    assert len(threaded.calls(stuck)) == 1

    threaded.journal.open(innocent)

    assert attempts(threaded.completed(stuck), "hang") == ["worker_timeout", "completed"]
    assert not psutil.pid_exists(first.pid)
    assert [step.attempt for step in threaded.completed(innocent).steps] == [1] * 4
