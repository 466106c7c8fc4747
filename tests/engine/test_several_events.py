import itertools
from datetime import timedelta

import pytest

from stepwell.workflows.engine.execute import waits
from tests.engine.conftest import MONDAY
from tests.engine.steering import rows, step
from tests.support.graphs import graph, node, publish

HOUR = timedelta(hours=1)
BIG = {"event": "b", "where": {"field": "trigger.n", "op": "gt", "value": 5}}


@pytest.fixture
def dispatch():
    return "run_on"


def waiting(events, **config):
    wait = node("hold", "stepwell.events", {"events": events, "timeout": "PT3H", **config})
    return graph([wait], ["start hold", "hold received done", "hold timed_out done"])


@pytest.mark.parametrize("at_once", [False, True])
def test_all_must_come_in_any_order(wf, harness, at_once):
    publish(wf, "flow", waiting(["order.paid", BIG, "c"]))
    for order in itertools.permutations(["order.paid", "b", "c"]):
        run = wf.start("flow").id
        for name in order:
            assert wf.instances.get(run).ended_at is None
            wf.emit(name, {"n": 1})
            wf.emit(name, {"n": 9})
            if not at_once:
                harness.drain()
        harness.drain()
        held = step(wf.instances.get(run), "hold")
        assert (held.outcome, held.output["received"]) == ("received", list(order))
        assert held.output["payloads"] == {"order_paid": {"n": 1}, "b": {"n": 9}, "c": {"n": 1}}
    assert rows(wf, "waits") == 0


def test_any_takes_the_oldest_and_leaves_the_rest(wf, harness):
    run = wf.start(publish(wf, "flow", waiting(["a", "b"], wait_for="any"))).id
    harness.drain()
    instance = wf.instances.get(run)
    assert instance.waiting_for.events == ("a", "b")
    assert instance.summary.startswith("Waits at hold for the event a or b, until")
    wf.signal(run, "b", {"n": 1})
    wf.emit("a", {"n": 2})
    harness.drain()
    output = step(wf.instances.get(run), "hold").output
    assert (output["event"], output["payload"], output["received"]) == ("b", {"n": 1}, ["b"])


def test_the_timeout_counts_from_the_entry_and_keeps_what_came(wf, harness):
    run = wf.start(publish(wf, "flow", waiting(["a", "b"]))).id
    harness.travel(2 * HOUR)
    wf.emit("a")
    harness.travel(5 * HOUR)
    held = step(wf.instances.get(run), "hold")
    assert (held.outcome, held.finished_at, held.output["received"]) == (
        "timed_out",
        MONDAY + 3 * HOUR,
        ["a"],
    )


def test_a_move_to_other_events_keeps_those_that_came(wf, harness):
    run = wf.start(publish(wf, "flow", waiting(["a", "b"]))).id
    wf.emit("a")
    harness.drain()
    publish(wf, "flow", waiting(["a", "c"]))
    wf.instances.move(run)
    wf.emit("c")
    harness.drain()
    held = step(wf.instances.get(run), "hold")
    assert (held.outcome, held.output["received"]) == ("received", ["a", "c"])


def test_faulty_lists_are_refused(wf):
    unknown = {"event": "a", "where": {"field": "subject.x", "op": "empty"}}
    lists = [[], ["a.b", "a_b"], ["Not a key"], [unknown]]
    codes = [wf.validate(waiting(each)).errors[0].code for each in lists]
    assert codes == ["invalid_config"] * 3 + ["unknown_field"]
    assert wf.dry_run(waiting(["a", "b"])).path[1].outcome == "received"


def test_two_events_that_come_between_the_looks_for_each_are_both_taken(wf, harness, monkeypatch):
    run = wf.start(publish(wf, "flow", waiting(["a", "b"]))).id
    look, late = waits._event, ["a", "b"]

    def and_emit(*arguments):
        found = look(*arguments)
        while late:
            wf.emit(late.pop(0))
        return found

    monkeypatch.setattr(waits, "_event", and_emit)
    harness.drain()
    assert step(wf.instances.get(run), "hold").output["received"] == ["a", "b"]
