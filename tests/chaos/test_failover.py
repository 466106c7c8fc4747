"""The primary turns read-only and keeps its connections, and its address leads to a new one."""

from contextlib import closing

from sqlalchemy import select

from tests.fleet.waiting import until

from . import steps
from .site import WORKERS, Site


def test_running_instances_complete_on_the_new_primary_with_no_restart(tmp_path):
    with closing(Site("redis", tmp_path, WORKERS[1:2])) as site, site.calls() as file:
        cluster, wf, called = site.cluster, site.wf, set()
        cluster.add_standby()
        site.wait_until_staffed()
        runs = [wf.start("async-hold").id for _ in range(20)]
        until(lambda: called.update(c.instance for c in steps.calls(file)) or called >= set(runs))

        cluster.read_only(True)
        for run in runs:
            site.open_gate(run)
        until(lambda: "read-only transaction" in site.processes[WORKERS[1]].logs())
        old = cluster.promote()

        until(site.is_idle, "the end of all twenty")  # as seen by a process that only reads
        for run in runs:
            instance = wf.instances.get(run)
            done = [step.node for step in instance.steps if step.status == "completed"]
            assert done == ["start", "hold", "done"], (instance.status, instance.failure)
        paid = site.read(select(steps.effects.c.instance).where(steps.effects.c.node == "hold"))
        assert sorted(run for (run,) in paid) == sorted(runs)

        timer = wf.start("timer").id  # which only beat and the sweep can end
        assert wf.instances.wait(timer, timeout=60).status == "completed"
        assert all(each.ready() for each in site.processes.values())
        assert "shutdown request" not in old.log()
