"""A map on real workers, one of which is killed."""

from itertools import accumulate

from sqlalchemy import func, select

from tests.fleet.apps.steps import Receipt
from tests.fleet.conftest import new_fleet  # noqa: F401
from tests.fleet.fleet import attempts
from tests.support.graphs import node, publish

from .support import fanning, left

ITEMS, CONCURRENCY = 200, 8


def test_a_map_survives_a_killed_worker_within_its_concurrency(new_fleet, postgres):  # noqa: F811
    fleet = new_fleet(postgres, lease=2, max_attempts=5)
    wf, child = fleet.wf, fleet.publish(node("pay", "t.pay"))
    publish(wf, "parent", fanning(definition=child, concurrency=CONCURRENCY))
    heir = fleet.worker()
    doomed = fleet.staff("-c2")
    heir.ready()
    run = wf.start("parent", input={"items": list(range(ITEMS))}).id

    fleet.journal.wait("call", 20, group=doomed.pid)
    doomed.kill()
    assert wf.instances.get(run).ended_at is None

    assert attempts(fleet.completed(run), "fan") == ["completed"]
    assert left(wf, run)[1]["completed"] == ITEMS
    children = wf.instances.list(parent=run, limit=2 * ITEMS)
    assert sorted(each.input["item"] for each in children) == list(range(ITEMS))
    assert {each.instance_id for each in wf.instances.results(run, limit=ITEMS)} == {
        c.id for c in children
    }
    with fleet.engine.connect() as connection:
        paid = select(func.count(Receipt.id)).group_by(Receipt.instance)
        assert connection.scalars(paid).all() == [1] * ITEMS
    moments = [(each.created_at, 1) for each in children] + [(c.ended_at, -1) for c in children]
    assert 1 < max(accumulate(change for _, change in sorted(moments))) <= CONCURRENCY
