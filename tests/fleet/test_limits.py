"""A limit holds across processes, and through the death of one."""

import os
import signal
from itertools import accumulate

from tests.support.graphs import node

from .apps import limited
from .fleet import attempts
from .waiting import until


def test_four_processes_never_exceed_a_limit_of_two_and_a_killed_holder_frees_its_slot(
    new_fleet, postgres
):
    fleet = new_fleet(postgres, app="limited", lease=3)
    wf, journal = fleet.wf, fleet.journal
    limited.register(wf, journal)
    fleet.staff("-c4")
    runs = fleet.start_many(fleet.publish(node("work", "t.limited")), 30)
    until(lambda: sum(bool(each.held_by) for each in wf.instances.list()) == 28, "28 held")
    doomed = journal.wait("enter", 2)
    assert len(journal.find("enter")) == 2

    journal.write("leave", instance=doomed.instance)
    os.kill(doomed.pid, signal.SIGKILL)
    assert journal.wait("enter", 3).instance != doomed.instance  # while the other still holds
    journal.open("limited")

    assert {run: attempts(fleet.completed(run), "work") for run in runs} == {
        run: ["lease_expired"] * (run == doomed.instance) + ["completed"] for run in runs
    }
    lines = (fleet.folder / "journal").read_text().splitlines()
    assert max(accumulate(1 if '"enter"' in line else -1 for line in lines)) == 2
    assert len({each.pid for each in journal.find("enter")}) > 2
