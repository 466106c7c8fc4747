import pytest

from stepwell import StepwellError
from stepwell.workflows.operations.repair import bulk
from tests.engine.conftest import MONDAY
from tests.engine.steering import Gate, deliver, in_thread
from tests.support.graphs import chain, node, publish

from .support import DAY, start, wait, work


def statuses(wf, runs):
    return [wf.instances.get(run).status for run in runs]


def test_a_retry_takes_what_fits_and_reports_progress(wf, harness, broken):
    broken.add("a")
    early = start(wf, harness, chain(work("a")))
    harness.travel(DAY)
    late = [wf.start("flow").id for _ in range(3)]
    other = start(wf, harness, chain(work("a")), "other")
    broken.clear()
    filters = {"definition": "flow", "failure": "broken", "version": 1, "since": MONDAY + DAY}

    assert wf.instances.bulk.retry(dry=True, **filters).done == late
    harness.drain()
    assert (statuses(wf, late), wf.audit.list(action="instance.retried")) == (["failed"] * 3, [])

    seen = []
    result = wf.instances.bulk.retry(progress=lambda *each: seen.append(each), user=7, **filters)
    harness.drain()
    assert (result.matched, result.done, seen) == (3, late, [(1, 3), (2, 3), (3, 3)])
    assert statuses(wf, [early, other, *late]) == ["failed"] * 2 + ["completed"] * 3
    assert [each.instance_id for each in wf.audit.list(user=7)] == late[::-1]


def test_pause_resume_skip_and_cancel_by_filter(wf, harness, broken):
    broken.add("a")
    failed = start(wf, harness, chain(work("a"), wait()))
    broken.clear()
    waiting = wf.start("flow").id
    harness.drain()
    queued = wf.start("flow").id
    repairs = wf.instances.bulk

    assert repairs.pause(definition="flow").done == [waiting, queued]
    assert repairs.pause(definition="flow").done == []
    assert repairs.skip(definition="flow", node="a").done == [failed]
    assert repairs.resume(definition="flow").done == [waiting, queued]
    harness.drain()
    assert repairs.cancel(node="hold", reason="obsolete").done == [failed, waiting, queued]
    assert {each.cancel_reason for each in wf.instances.list()} == {"obsolete"}


def test_an_instance_that_stops_fitting_meanwhile_is_left_alone(wf, harness):
    first = start(wf, harness, chain(wait(), wait("later", "end")))
    second = wf.start("flow").id
    harness.drain()

    def overtake(done, total):
        if done == 1:
            wf.signal(second, "go")
            harness.drain()

    result = wf.instances.bulk.cancel(node="hold", progress=overtake)
    assert (result.matched, result.done, result.refused) == (2, [first], {})
    assert wf.instances.get(second).status == "waiting"


def test_one_stranded_instance_stops_the_whole_move_unless_it_is_partial(wf, harness):
    ahead = start(wf, harness, chain(wait(), wait("gone", "end")))
    behind = wf.start("flow").id
    wf.signal(ahead, "go")
    harness.drain()
    publish(wf, "flow", chain(wait()))

    with pytest.raises(StepwellError, match="1 of 2 instances cannot move.*it is at gone"):
        wf.instances.bulk.move(definition="flow")
    assert wf.instances.count(definition="flow", version=1) == 2
    result = wf.instances.bulk.move(definition="flow", partial=True)
    assert (result.done, list(result.refused)) == ([behind], [ahead])


@pytest.mark.parametrize("patience", [0, 30])
def test_a_move_comes_back_to_an_instance_whose_handler_runs(wf, harness, monkeypatch, patience):
    monkeypatch.setattr(bulk, "PATIENCE", patience)
    gate, passes = Gate(), []
    wf.step("t.slow")(lambda ctx: gate())
    run = wf.start(publish(wf, "flow", chain(node("a", "t.slow"), wait()))).id
    publish(wf, "flow", chain(node("a", "t.slow"), wait(), work("b")))
    worker = in_thread(lambda: deliver(wf, run))
    gate.wait()

    def finish_later(done, total):
        passes.append(done)
        if len(passes) == 3:
            gate.open()

    result = wf.instances.bulk.move(definition="flow", partial=True, progress=finish_later)
    gate.open()
    worker.result()
    refused = [error.code for error in result.refused.values()]
    assert (result.done, refused) == (([run], []) if patience else ([], ["instance_busy"]))


def test_a_tenant_repairs_only_its_own(wf, harness):
    theirs = start(wf, harness, chain(wait()), owner="acme")
    mine = wf.start("flow", owner="beta").id
    assert wf.for_owner("beta").instances.bulk.cancel(definition="flow").done == [mine]
    assert (statuses(wf, [theirs]), wf.for_owner("acme").audit.list()) == (["waiting"], [])


@pytest.mark.parametrize(
    ("repair", "arguments", "words"),
    [
        ("cancel", {}, "at least one filter"),
        ("cancel", {"definition": None, "reason": "why"}, "at least one filter"),
        ("cancel", {"defnition": "flow"}, 'did you mean "definition"'),
        ("skip", {"definition": "flow"}, "needs a definition and a node"),
        ("move", {"node": "hold"}, "needs a definition"),
        ("retry", {"version": 1}, "needs a definition"),
        ("retry", {"since": "yesterday"}, "since must be a datetime"),
    ],
)
def test_a_loose_request_is_refused(wf, repair, arguments, words):
    with pytest.raises(StepwellError, match=f"invalid_argument.*{words}"):
        getattr(wf.instances.bulk, repair)(**arguments)


def test_a_move_leaves_the_instances_of_an_owners_fork_alone(wf, harness):
    for name in "xyz":
        publish(wf, "flow", chain(wait(), work(name)), owner="acme")
    ours = start(wf, harness, chain(wait()), owner="bolt")
    theirs = wf.start("flow", owner="acme").id
    publish(wf, "flow", chain(wait("pause")))
    assert wf.instances.bulk.move(definition="flow", to=2, mapping={"hold": "pause"}).done == [ours]
    assert wf.instances.get(theirs).version == 3


def test_a_misspelt_definition_or_node_is_not_taken_for_nothing_to_do(wf, harness):
    publish(wf, "flow", chain(wait()))
    with pytest.raises(StepwellError, match='unknown_definition.*did you mean "flow"'):
        wf.instances.bulk.retry(definition="flw")
    with pytest.raises(StepwellError, match='did you mean "hold"'):
        wf.instances.bulk.skip(definition="flow", node="hld")


def test_filters_by_when_instances_ended_and_by_overdue(wf, harness):
    early = start(wf, harness, chain(work("a")))
    harness.travel(DAY)
    late = wf.start("flow").id
    harness.drain()
    stuck, paused = wf.start("flow").id, wf.start("flow").id
    wf.instances.pause(paused)

    def found(**filters):
        return [each.id for each in wf.instances.list(**filters)]

    assert found(ended_since=MONDAY + DAY) == [late]
    assert found(ended_until=MONDAY + DAY) == [early]
    assert found(overdue=True) == []
    harness.jump(DAY)
    assert found(overdue=True) == [stuck]
    assert wf.instances.count(overdue=True) == wf.overview().overdue == 1
    assert wf.instances.bulk.cancel(overdue=True).done == [stuck]
