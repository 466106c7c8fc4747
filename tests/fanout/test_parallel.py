from datetime import timedelta

import pytest

from tests.support.graphs import publish

from .support import fanning, left, statuses


@pytest.fixture
def run_branches(wf, harness):
    def run(items, **config):
        branches = {
            name: {"definition": "child", "input": {"item": item}} for name, item in items.items()
        }
        publish(wf, "parent", fanning("stepwell.parallel", branches=branches, **config))
        started = wf.start("parent", input={"n": 1}).id
        harness.drain()
        return started

    return run


def test_it_waits_for_all_and_gives_results_by_name(database_url, wf, harness, run_branches):
    run = run_branches({"slow": "wait", "relative": {"ref": "steps.start.output.input.n"}})
    harness.assert_waiting_at(run, "fan")

    wf.emit("go")
    harness.drain()

    outcome, output = left(wf, run)
    assert outcome == "completed"
    assert output["results"] == {
        "slow": {"got": {"item": "wait"}},
        "relative": {"got": {"item": 1}},
    }


def test_a_failed_branch_stops_the_others_unless_told_to_continue(wf, run_branches):
    stopped = run_branches({"a": "wait", "b": "bad"})
    assert statuses(wf, stopped) == ["cancelled", "failed"]
    assert left(wf, stopped)[1]["failures"][0]["name"] == "b"

    going_on = run_branches({"a": "wait", "b": "bad"}, on_failure="continue")
    assert statuses(wf, going_on) == ["running", "failed"]


def test_the_first_to_complete_wins_and_the_rest_are_cancelled(wf, run_branches):
    run = run_branches({"a": "wait", "b": "bad", "c": "ok"}, wait_for="first")

    outcome, output = left(wf, run)
    assert (outcome, output["first"]) == ("completed", "c")
    assert output["results"] == {"a": None, "b": None, "c": {"got": {"item": "ok"}}}
    assert wf.instances.get(wf.instances.results(run)[0].instance_id).cancel_reason == "sibling_won"


def test_the_first_is_the_first_however_late_the_parent_checks(wf, harness, run_branches):
    run = run_branches({"a": "wait", "b": "wait"}, wait_for="first")
    wf.instances.pause(run)
    for each in reversed(wf.instances.results(run)):
        wf.signal(each.instance_id, "go")
        harness.travel(timedelta(seconds=1))

    wf.instances.resume(run)

    harness.assert_completed(run)
    assert left(wf, run)[1]["first"] == "b"


def test_a_race_fails_if_all_do_or_with_stop_if_the_first_does(wf, run_branches):
    for items, config in [
        ({"a": "bad", "b": "bad"}, {}),
        ({"a": "bad", "b": "wait"}, {"on_failure": "stop"}),
    ]:
        outcome, output = left(wf, run_branches(items, wait_for="first", **config))
        assert (outcome, output["first"]) == ("failed", None)


def test_a_branch_that_is_retried_can_still_win(wf, harness, run_branches):
    run = run_branches({"a": "wait", "b": "bad"}, wait_for="first")
    wf.broken.clear()

    wf.instances.retry(wf.instances.results(run)[1].instance_id)

    harness.assert_completed(run)
    assert (left(wf, run)[1]["first"], statuses(wf, run)) == ("b", ["cancelled", "completed"])


def test_a_branch_that_is_retried_and_loses_is_cancelled(wf, harness, run_branches):
    wf.broken.append("wait-late")
    run = run_branches({"a": "wait", "b": "wait-late"}, wait_for="first")
    winner, loser = (each.instance_id for each in wf.instances.results(run))
    wf.broken.clear()
    wf.instances.retry(loser)

    wf.signal(winner, "go")

    harness.assert_completed(run)
    assert wf.instances.get(loser).cancel_reason == "sibling_won"
