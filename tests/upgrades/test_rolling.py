"""A migration and a rolling restart under load, with two releases running side by side."""

from collections import Counter
from contextlib import contextmanager

from tests.fleet.processes import LocalProcess
from tests.fleet.waiting import until
from tests.support.graphs import node

from .load import NODES, finished, load
from .releases import LATER, ask, later_release

HANDLERS = 4
PREPARED = 12  # instances, after which every hot statement has a prepared plan


def test_a_rolling_upgrade_refuses_no_call_loses_nothing_and_charges_no_attempt(new_fleet, server):
    fleet = new_fleet(server, redis=True, max_attempts=1)
    later = later_release(fleet.folder)
    flow, beat, workers = fleet.publish(*NODES), fleet.beat(), [fleet.worker(), fleet.worker()]
    for worker in workers:
        worker.ready()

    def replace(worker):
        """A handler is in flight when the signal comes: it holds until the shutdown has begun."""
        held = hold_a_step(fleet, worker)
        worker.container.terminate()
        until(lambda: "Warm shutdown" in worker.logs())
        fleet.journal.open(held)
        assert worker.container.wait() == 0
        assert [step.attempt for step in fleet.completed(held).steps] == [1, 1, 1]
        (new := fleet.worker(env=later)).ready()
        return new

    def share_an_instance(*both):
        calls = {(call.instance, call.group) for call in fleet.journal.find("call")}
        return any(all((run, worker.pid) in calls for worker in both) for run, _ in calls)

    with load(fleet, flow) as keys:
        fleet.journal.wait("call", PREPARED, node="pay")
        held = hold_a_step(fleet, workers[0])  # across the migration
        with running(fleet, later, "stepwell", "migrate") as migration:
            assert migration.wait() == 0, migration.logs()
        assert ask(fleet.wf, "SELECT version_num FROM stepwell_version") == [LATER]
        fleet.journal.open(held)
        assert [step.attempt for step in fleet.completed(held).steps] == [1, 1, 1]
        fleet.wf.migrate()  # as a replica of the older release does when it starts

        with running(fleet, later, "tests.upgrades.producer", flow) as producer:
            first = replace(workers[0])
            until(lambda: share_an_instance(first, workers[1]), "both releases in one instance")
            until(lambda: fleet.wf.instances.count(key="later-1"), "the later release's starts")
            replace(workers[1])
            beat.terminate()
            assert beat.wait() == 0
            fleet.celery("-A", "stepwell", "beat", name="beat", env=later)
            producer.terminate()
            assert producer.wait() == 0, producer.logs()

    keys += producer.logs().splitlines()[-1].split()
    instances = finished(fleet, flow, len(keys))
    assert sorted(each.key for each in instances) == sorted(keys)
    assert {step.attempt for each in instances for step in each.steps} == {1}
    calls = Counter(call.key for call in fleet.journal.find("call") if call.node != "hold")
    assert list(calls.values()) == [1] * HANDLERS * len(keys)
    assert fleet.wf.refused.list() == []
    for process in fleet.processes:
        assert "Traceback" not in process.logs()
        assert "schema_too_new" not in process.logs()


@contextmanager
def running(fleet, release, module, *arguments):
    process = LocalProcess(module, arguments, fleet.folder, fleet.environment | release, module)
    try:
        yield process
    finally:
        process.teardown()


def hold_a_step(fleet, worker):
    """The other worker may take it. That one is kept busy until this one has its own."""
    flow, others = fleet.publish(node("hold", "t.hold")), []
    while fleet.called(held := fleet.wf.start(flow).id).group != worker.pid:
        others.append(held)
    for other in others:
        fleet.journal.open(other)
    return held
