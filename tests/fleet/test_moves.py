"""Moving instances while real workers wake and run them."""

import random
from collections import Counter

from tests.engine.steering import in_thread
from tests.support.graphs import chain, node, publish

from .waiting import until

COUNT = 1000


def test_a_thousand_waiting_instances_move_under_load_with_none_lost_or_run_twice(
    new_fleet, postgres
):
    fleet = new_fleet(postgres)
    fleet.staff("-c2")
    wf = fleet.wf

    def version(first, last):
        waits = [node(first, "wait", {"event": "first"}), node("then", "wait", {"event": "last"})]
        steps = [node(name, "t.note") for name in ("a", "b", last)]
        return chain(steps[0], waits[0], steps[1], waits[1], steps[2])

    runs = fleet.start_many(publish(wf, "flow", version("hold", "old")), COUNT)
    until(lambda: wf.instances.count(node="hold", status="waiting") == COUNT, "all waiting")
    publish(wf, "flow", version("pause", "new"))

    woken = random.Random(1).sample(runs, COUNT // 2)
    load = in_thread(lambda: [wf.signal(run, "first") for run in woken])
    result = wf.instances.bulk.move(definition="flow", mapping={"hold": "pause"}, partial=True)
    load.result()
    assert (sorted(result.done), result.refused) == (runs, {})
    assert {"hold", "then"} <= {each.from_node for each in result.moves}

    wf.emit("first")
    wf.emit("last")
    until(lambda: wf.instances.count(status="completed") == COUNT, "all completed")
    calls = Counter(each.key for each in fleet.journal.find("call"))
    assert calls == {f"wf:{run}:{name}:1": 1 for run in runs for name in ("a", "b", "new")}
