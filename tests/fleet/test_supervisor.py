"""The process beside the pool that answers sweeps and vouches for the others."""

import os
import signal

from sqlalchemy import text

from tests.support.graphs import node

from .fleet import attempts
from .waiting import until


def supervisor_of(fleet, worker):
    """For a worker with one pool process."""
    run = fleet.start(node("note", "t.note"))
    fleet.completed(run)
    (supervisor,) = worker.container.members() - {worker.pid, fleet.called(run).pid}
    return supervisor


def test_the_sweep_goes_on_while_every_pool_process_is_busy(fleet):
    blockers = [fleet.start(node("block", "t.hold")) for _ in range(2)]
    try:
        for run in blockers:
            fleet.called(run)
        flow = fleet.publish(node("note", "t.note"))
        with fleet.engine.begin() as connection:  # only a sweep sends this one
            unsent = fleet.wf.start(flow, session=connection).id

        def is_sent():
            query = text("SELECT sent_at FROM stepwell_instances WHERE id = :id")
            with fleet.engine.connect() as connection:
                return connection.scalar(query, {"id": unsent})

        until(is_sent)
        assert fleet.calls(unsent) == []
    finally:
        for run in blockers:
            fleet.journal.open(run)
    fleet.completed(unsent)


def test_a_killed_supervisor_comes_back_and_sweeps_again(new_fleet, server):
    fleet = new_fleet(server)
    worker = fleet.staff()

    os.kill(supervisor_of(fleet, worker), signal.SIGKILL)

    worker.assert_log_exists("The supervisor ended with code -9")
    timed = fleet.start(node("pause", "delay", {"for": "PT1S"}))
    assert fleet.completed(timed).path == ["start", "pause", "done"]
    assert len(worker.container.members()) == 3


def test_the_supervisor_ends_with_a_main_process_that_was_killed_alone(new_fleet):
    fleet = new_fleet(None)
    worker = fleet.worker()
    worker.ready()
    supervisor = supervisor_of(fleet, worker)

    os.kill(worker.pid, signal.SIGKILL)

    until(lambda: supervisor not in worker.container.members(), "the supervisor's end")
    assert worker.container.wait() == -signal.SIGKILL


def test_the_supervisor_vouches_for_a_handler_throughout_a_warm_shutdown(new_fleet, postgres):
    fleet = new_fleet(postgres, lease=3)
    fleet.worker("-Qfar")  # sweeps, and would end a lease that nobody renews
    leaving = fleet.staff("-Qstepwell")
    run = fleet.start(node("work", "t.slow", {"gil": True, "seconds": 7}))
    fleet.called(run)

    leaving.container.terminate()

    assert leaving.container.wait() == 0
    assert attempts(fleet.wf.instances.get(run), "work") == ["completed"]
    until(lambda: not leaving.container.members(), "an empty process group")
