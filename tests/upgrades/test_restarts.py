"""A rolling restart under load."""

from collections import Counter

from tests.fleet.waiting import until
from tests.support.graphs import node

from .load import NODES, finished, load

HANDLERS = 4


def test_a_rolling_restart_loses_nothing_and_charges_no_attempt(new_fleet, server):
    fleet = new_fleet(server, redis=True, max_attempts=1)
    flow, beat, workers = fleet.publish(*NODES), fleet.beat(), [fleet.worker(), fleet.worker()]
    for worker in workers:
        worker.ready()
    with load(fleet, flow) as keys:
        for worker in workers:
            # A handler is in flight when the signal comes: it holds until the shutdown has begun.
            held = hold_a_step(fleet, worker)
            worker.container.terminate()
            until(lambda worker=worker: "Warm shutdown" in worker.logs())
            fleet.journal.open(held)
            assert worker.container.wait() == 0
            assert [step.attempt for step in fleet.completed(held).steps] == [1, 1, 1]
            fleet.worker().ready()
        beat.terminate()
        assert beat.wait() == 0
        fleet.beat()

    instances = finished(fleet, flow, len(keys))
    assert sorted(each.key for each in instances) == sorted(keys)
    assert {step.attempt for each in instances for step in each.steps} == {1}
    calls = Counter(call.key for call in fleet.journal.find("call") if call.node != "hold")
    assert list(calls.values()) == [1] * HANDLERS * len(keys)


def hold_a_step(fleet, worker):
    """The other worker may take it. That one is kept busy until this one has its own."""
    flow, others = fleet.publish(node("hold", "t.hold")), []
    while fleet.called(held := fleet.wf.start(flow).id).group != worker.pid:
        others.append(held)
    for other in others:
        fleet.journal.open(other)
    return held
