"""A burst of events gives one instance."""

from datetime import timedelta

from tests.engine.conftest import MONDAY
from tests.engine.steering import at_once
from tests.support.graphs import chain, node, publish

from .support import HOUR, SECOND, SQLITE, WAIT, flow, standing

CHANGED = {"trigger": "event", "event": "changed"}


def runs(wf):
    """The second at which each instance ended, and its payload's number."""
    found = wf.instances.list()
    return sorted(((e.ended_at - MONDAY) // SECOND, e.trigger["payload"]["n"]) for e in found)


def test_a_burst_starts_once_with_its_last_payload_when_it_has_gone_quiet(wf, harness):
    flow(wf, trigger=CHANGED, debounce="PT30S", deadline="PT10S")
    started = set()
    for n in range(3):
        started.update(wf.emit("changed", {"n": n}).started)
        harness.travel(20 * SECOND)
    (run,) = started
    assert "by its debounce, until Mon 2027-01-04 09:01:10 UTC" in wf.instances.get(run).summary
    harness.travel(40 * SECOND)
    wf.emit("changed", {"n": 3})
    harness.travel(HOUR)
    assert (runs(wf), standing(wf, [run])) == ([(70, 2), (130, 3)], ["completed"])


@SQLITE
def test_a_burst_that_never_ends_is_cut_at_the_longest_wait(wf, harness):
    flow(wf, trigger=CHANGED, debounce={"period": "PT30S", "max_wait": "PT50S"})
    for n in range(5):
        wf.emit("changed", {"n": n})
        harness.travel(20 * SECOND)
    harness.travel(HOUR)
    assert runs(wf) == [(50, 2), (110, 4)]


@SQLITE
def test_keys_and_owners_have_their_own_bursts(wf, harness):
    flow(wf, trigger=CHANGED, debounce={"period": "PT30S", "key": "trigger.payload.id"})
    for n, (owner, key) in enumerate([("acme", 7), ("acme", "7"), ("acme", 8), ("bolt", 7)]):
        wf.emit("changed", {"n": n, "id": key}, owner=owner)
    harness.travel(HOUR)
    assert runs(wf) == [(30, 1), (30, 2), (30, 3)]


@SQLITE
def test_a_burst_is_not_skipped_for_its_own_instance_nor_taken_by_its_wait(wf, harness):
    again = WAIT | {"config": {"event": "changed"}}
    options = {"debounce": "PT30S", "one_per_subject": "skip"}
    flow(wf, again, trigger=CHANGED, subject_type="ticket", **options)
    wf.subjects.put("ticket", "a", {})
    for n in range(2):
        (run,) = wf.emit("changed", {"n": n}, ("ticket", "a")).started
    harness.travel(HOUR)
    instance = wf.instances.get(run)
    assert (instance.status, instance.trigger["payload"]) == ("waiting", {"n": 1})


def test_emitters_that_race_share_one_instance_and_a_cancel_ends_the_burst(wf, harness):
    flow(wf, trigger=CHANGED, debounce="PT30S")
    (run,) = {each.started[0] for each in at_once(*[lambda: wf.emit("changed")] * 6)}
    wf.instances.cancel(run)
    later = wf.emit("changed").started
    harness.travel(HOUR)
    assert standing(wf, [run, *later]) == ["cancelled", "completed"]


def test_a_burst_keeps_the_deadline_of_the_version_that_will_run(wf, harness):
    trigger, hold = {"trigger": "event", "event": "changed"}, node("w", "wait", {"event": "never"})
    settings = {"debounce": "PT30S"}
    publish(wf, "flow", chain(hold, trigger=trigger, settings=settings | {"deadline": "PT1M"}))
    (run,) = wf.emit("changed").started
    publish(wf, "flow", chain(hold, trigger=trigger, settings=settings))
    assert wf.emit("changed").started == [run]
    harness.travel(timedelta(hours=1))
    assert wf.instances.get(run).failure.code == "deadline_exceeded"
