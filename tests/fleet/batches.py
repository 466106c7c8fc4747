"""Getting a worker to run a visit in a batch."""

from typing import NamedTuple

from tests.support.graphs import node

from .waiting import until


class Batch(NamedTuple):
    odd_one: str
    mates: list[str]  # those that its process held at the time


def queue_up(fleet, starts):
    """Have the starts ready together when a worker's only process next looks."""
    fleet.called(blocker := fleet.start(node("block", "t.hold")))
    runs = [each.id for each in fleet.wf.start_many(starts)]
    fleet.journal.open(blocker)
    return runs


def run_in_a_batch(fleet, mischief):
    """Round after round, since on a busy machine the others may have been handed back first."""
    plain = {"definition": fleet.publish(node("a", "t.quick"), node("b", "t.quick"))}
    odd = {"definition": fleet.publish(node("a", "t.quick")), "input": {"mischief": mischief}}

    def round():
        runs = queue_up(fleet, [*[plain] * 10, odd, *[plain] * 5])
        odd_one = runs[10]

        def batches():
            return fleet.journal.find("batch", instance=odd_one)

        until(lambda: batches() or fleet.wf.instances.get(odd_one).ended_at)
        return batches() and Batch(odd_one, batches()[0].mates)

    return until(round, "a batch")
