"""No window holds more beginnings than the rate allows."""

from tests.engine.conftest import MONDAY
from tests.engine.steering import rows
from tests.support.graphs import node
from tests.upkeep.support import call

from .support import HOUR, MINUTE, SECOND, SQLITE, WAIT, flow, standing, start

TWO_A_MINUTE = {"limit": 2, "per": MINUTE}


def noting(wf, harness, **options):
    """Registers t.note. Gives the seconds at which it has run."""
    times = []
    wf.step("t.note", **options)(lambda ctx: times.append((harness.now - MONDAY) // SECOND))
    return times


def test_a_child_start_that_a_rate_defers_happens_later_and_once(wf, harness):
    times = noting(wf, harness)
    flow(wf, node("note", "t.note"), key="child", rate={"limit": 1, "per": "PT1M"})
    parents = start(wf, 2, flow(wf, call("child", wait=True)))
    harness.travel(59 * SECOND)
    child = wf.instances.get(parents[1]).waiting_for.child
    assert wf.instances.get(child).held_by == "child's rate of 1 in PT1M"

    harness.travel(HOUR)
    assert (times, standing(wf, parents)) == ([0, 60], ["completed"] * 2)
    assert (len(wf.instances.list(definition="child")), rows(wf, "permits")) == (2, 0)


def test_the_window_slides_and_an_outage_saves_nothing_up(wf, harness):
    times = noting(wf, harness, rate=TWO_A_MINUTE)
    start(wf, 1, flow(wf, node("note", "t.note")))
    harness.travel(40 * SECOND)
    start(wf, 7)
    harness.travel(30 * SECOND)
    harness.jump(MONDAY + HOUR)
    harness.travel(HOUR)
    assert times == [0, 40, 60, 3600, 3600, 3660, 3660, 3720]


@SQLITE
def test_room_granted_before_an_outage_counts_from_its_use(wf, harness):
    times = noting(wf, harness)
    ids = start(wf, 4, flow(wf, node("note", "t.note"), rate={"limit": 1, "per": "PT1M"}))
    harness.drain()
    harness.jump(MINUTE)
    for duty in wf.runtime.duties:
        duty(wf.runtime)
    assert standing(wf, ids) == ["completed", "running", "held", "held"]
    harness.jump(MONDAY + HOUR)
    harness.travel(HOUR)
    assert times == [0, 3600, 3660, 3720]


@SQLITE
def test_each_attempt_counts_and_being_held_costs_none(wf, harness):
    @wf.step("t.fails", rate=1, retry={"max_attempts": 3, "backoff": [0]})
    async def fails(ctx):
        raise ValueError

    (run,) = start(wf, 1, flow(wf, node("work", "t.fails")))
    harness.travel(MINUTE)
    attempts = wf.instances.get(run).steps[1:]
    assert [(each.started_at - MONDAY) // SECOND for each in attempts] == [0, 1, 2]


@SQLITE
def test_one_keys_backlog_takes_no_slot_from_another_key(wf, harness):
    rate = {"limit": 1, "per": "PT1M", "key": "subject.twin"}
    flow(wf, WAIT, subject_type="ticket", concurrency=2, rate=rate)
    for name in "ab":
        wf.subjects.put("ticket", name, {"twin": name})
    ids = [wf.start("flow", ("ticket", name)).id for name in "aaab"]
    harness.drain()
    assert standing(wf, ids) == ["waiting", "held", "held", "waiting"]


@SQLITE
def test_erasing_an_instance_does_not_give_its_use_back(wf, harness):
    flow(wf, rate={"limit": 1, "per": "PT1M"})
    start(wf, 1, owner="acme")
    harness.drain()
    wf.erase(owner="acme")
    ids = start(wf, 1)
    harness.drain()
    assert standing(wf, ids) == ["held"]
