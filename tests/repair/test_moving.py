import random

import pytest

from stepwell import StepwellError
from tests.approvals.office import OUTCOMES, people
from tests.engine.conftest import MONDAY
from tests.engine.steering import rows
from tests.support.graphs import chain, graph, node, publish

from .support import DAY, HOUR, start, wait, work


def test_a_moved_instance_follows_the_new_version_and_reads_renamed_outputs(wf, harness, calls):
    run = start(wf, harness, chain(work("a"), wait(), work("b")))
    reader = work("c", got={"ref": "steps.first.output.from"})
    publish(wf, "flow", chain(work("first"), wait("pause"), reader))
    mapping = {"a": "first", "hold": "pause"}

    preview = wf.instances.move(run, mapping=mapping, dry=True)
    assert wf.instances.get(run).version == 1
    assert wf.instances.move(run, mapping=mapping, user="ada") == preview
    assert (preview.to_version, preview.to_node, preview.waits_anew) == (2, "pause", False)
    assert wf.instances.move(run) is None
    wf.emit("go")
    harness.drain()

    ended = wf.instances.get(run)
    assert (ended.version, ended.path) == (2, ["start", "a", "pause", "c", "done"])
    assert (calls, ended.steps[3].output["got"]) == (["a:1", "c:1"], "a")
    (entry,) = wf.audit.list(instance=run)
    assert entry.details == {"node": "hold", "to_node": "pause", "from_version": 1, "to_version": 2}


def test_a_changed_wait_is_worked_out_again_from_its_entry(wf, harness):
    waiting = start(wf, harness, chain(wait(event="old", timeout="P9D")))
    sleeping = start(wf, harness, chain(node("nap", "delay", {"for": "P9D"})), "nap")
    harness.travel(DAY)
    publish(wf, "flow", chain(wait(event="new", timeout="P3D")))
    publish(wf, "nap", chain(node("nap", "delay", {"for": "P3D"})))
    assert [wf.instances.move(each).waits_anew for each in (waiting, sleeping)] == [True, True]
    wf.emit("old")
    harness.drain()

    wait_now = wf.instances.get(waiting).waiting_for
    assert (wait_now.event, wait_now.timeout_at) == ("new", MONDAY + 3 * DAY)
    assert wf.instances.get(sleeping).waiting_for.until == MONDAY + 3 * DAY
    assert wf.emit("new").resumed == 1


def test_a_changed_wait_is_not_moved_from_under_an_event_that_it_holds(wf, harness):
    run = start(wf, harness, chain(wait(event="old")))
    wf.instances.pause(run)
    wf.signal(run, "old")
    harness.drain()
    publish(wf, "flow", chain(wait(event="new")))
    with pytest.raises(StepwellError, match="instance_busy.*has an event"):
        wf.instances.move(run)


def test_a_renamed_approval_keeps_its_votes_and_takes_the_new_escalation(wf, harness):
    wf.notification("nudge", title="Well?", body="")
    tell = {"type": "notify", "notification": "nudge", "recipients": people("bob")}

    def asking(name, *levels):
        config = {"approvers": people("ada bob"), "rule": "unanimous"}
        ask = node(name, "approval", config, escalations=list(levels))
        return graph([ask], [f"start {name}", *(f"{name} {each} done" for each in OUTCOMES)])

    run = start(wf, harness, asking("ask"))
    (approval,) = wf.approvals.of_instance(run)
    wf.approvals.decide(approval.id, user="ada", decision="approve")
    harness.travel(HOUR)
    for name, mapping in (("sign", {"ask": "sign"}), ("agree", {"sign": "agree"})):
        publish(wf, "flow", asking(name, {"after": "P1D", "actions": [tell]}))
        wf.instances.move(run, mapping=mapping)
    harness.travel(2 * DAY)
    wf.approvals.decide(approval.id, user="bob", decision="approve")
    harness.drain()

    ended = wf.instances.get(run)
    assert (ended.status, ended.steps[1].node, ended.steps[1].outcome) == (
        "completed",
        "agree",
        "approved",
    )
    assert [each.at for each in ended.escalations] == [MONDAY + DAY]
    assert len(wf.approvals.of_instance(run)) == 1


def test_an_escalation_that_the_new_version_lacks_does_not_fire(wf, harness):
    publish(wf, "child", chain())
    level = {"after": "P1D", "actions": [{"type": "start_workflow", "definition": "child"}]}
    run = start(wf, harness, chain(wait() | {"escalations": [level, level]}))
    harness.travel(DAY)
    publish(wf, "flow", chain(wait() | {"escalations": [level]}))
    wf.instances.move(run)
    harness.travel(9 * DAY)
    instance = wf.instances.get(run)
    assert (instance.status, len(instance.escalations)) == ("waiting", 1)


def test_a_level_added_to_a_spent_chain_counts_from_the_move(wf, harness):
    publish(wf, "child", chain())
    level = {"after": "P1D", "actions": [{"type": "start_workflow", "definition": "child"}]}
    run = start(wf, harness, chain(wait() | {"escalations": [level]}))
    harness.travel(2 * DAY)
    publish(wf, "flow", chain(wait() | {"escalations": [level, level]}))
    wf.instances.move(run)
    harness.travel(9 * DAY)
    assert [(each.at - MONDAY).days for each in wf.instances.get(run).escalations] == [1, 3]


def test_mapping_a_removed_node_bars_none_that_are_past_it(wf, harness, broken):
    past = start(wf, harness, chain(work("a"), wait()))
    broken.add("a")
    failed = wf.start("flow").id
    harness.drain()
    publish(wf, "flow", chain(wait()))
    assert [wf.instances.move(run, mapping={"a": "hold"}).to_node for run in (past, failed)] == [
        "hold"
    ] * 2


def test_a_failed_step_keeps_its_key_and_its_effects_under_a_new_name(wf, harness):
    keys, effects = [], []

    @wf.step("t.charge")
    def charge(ctx):
        keys.append(ctx.idempotency_key)
        ctx.once("charge", lambda session: effects.append(1))
        return None if ctx.config else ctx.fail("misconfigured", "no")

    run = start(wf, harness, chain(node("pay", "t.charge")))
    publish(wf, "flow", chain(node("charge", "t.charge", {"fixed": True})))
    wf.instances.move(run, mapping={"pay": "charge"})
    assert wf.instances.get(run).failure.node == "charge"
    wf.instances.retry(run)
    harness.drain()
    assert wf.instances.get(run).path == ["start", "charge", "done"]
    assert (wf.instances.get(run).status, keys, effects) == (
        "completed",
        [f"wf:{run}:pay:1"] * 2,
        [1],
    )


def test_a_node_that_comes_onto_a_cycle_counts_on_from_its_history(wf, harness, calls):
    check = node("check", "condition", {"when": {"field": "now", "op": "empty"}})
    run = start(wf, harness, chain(check, wait()))
    again = node("again", "loop", {"max": 1})
    edges = ["start check", "check true hold", "check false hold", "hold received again"]
    edges += ["again continue check", "again exhausted done"]
    publish(wf, "flow", graph([check, wait(), again], edges))
    wf.instances.move(run)
    for _ in range(2):
        wf.emit("go")
        harness.drain()
    ended = wf.instances.get(run)
    assert ended.status == "completed"
    assert [step.visit for step in ended.steps if step.node in ("check", "hold")] == [1, 1, 2, 2]


NEEDS_INPUT = {"trigger": "manual", "inputs": [{"name": "x", "type": "string", "required": True}]}
ON_EVENT = {"trigger": "event", "event": "sold"}
READS_EVENT = work("b", got={"ref": "trigger.payload.n"})
READS_NEW = work("b", got={"ref": "steps.new.output"})


@pytest.mark.parametrize(
    ("new", "mapping", "why"),
    [
        (chain(work("a"), work("b")), None, "it is at hold, which that version lacks"),
        (chain(work("a"), work("b")), {"hold": "b"}, r"waits in hold \(wait\), which b \(t.work\)"),
        (chain(wait(), work("a")), None, "it has run a, and would run it again"),
        (chain(wait(), work("z")), {"a": "z"}, "it has run z, and would run it again"),
        (chain(work("new"), wait(), READS_NEW), None, "b reads the output of new"),
        (chain(work("z"), work("a"), wait()), {"a": "z"}, "has another a"),
        (chain(wait(), trigger=NEEDS_INPUT), None, 'requires the input "x"'),
        (chain(wait(), settings={"limits": {"max_steps": 3}}), None, "allows no more"),
        (chain(wait(), settings={"actor": "on_behalf_of"}), None, "on behalf of the starter"),
        (chain(wait(), READS_EVENT, trigger=ON_EVENT), None, "b reads the data of another trigger"),
        (chain(wait()), {"hold": "start"}, "hold is mapped to the trigger"),
    ],
)
def test_a_move_that_would_strand_an_instance_is_refused_with_the_reason(
    wf, harness, new, mapping, why
):
    run = start(wf, harness, chain(work("a"), wait(), work("b")))
    publish(wf, "flow", new)
    with pytest.raises(StepwellError, match=f"instance_would_strand.*{run}.*{why}"):
        wf.instances.move(run, mapping=mapping)
    wf.emit("go")
    harness.drain()
    assert wf.instances.get(run).path == ["start", "a", "hold", "b", "done"]


def test_a_child_that_the_new_version_does_not_await_bars_the_move(wf, harness):
    publish(wf, "child", chain(wait()))
    call = {"definition": "child", "wait": True}
    run = start(wf, harness, chain(node("call", "start_workflow", call)))
    publish(wf, "flow", chain(node("call", "start_workflow", call | {"wait": False})))
    with pytest.raises(StepwellError, match="instance_would_strand.*has no such edge"):
        wf.instances.move(run)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"to": 9}, "unknown_version"),
        ({"mapping": {"hld": "hold"}}, 'invalid_mapping.*did you mean "hold"'),
        ({"mapping": {"hold": "gone"}}, 'invalid_mapping.*has no node "gone"'),
        ({"mapping": ["hold"]}, "invalid_argument"),
    ],
)
def test_a_faulty_request_is_refused(wf, harness, arguments, error):
    run = start(wf, harness, chain(wait()))
    publish(wf, "flow", chain(wait(), work("b")))
    with pytest.raises(StepwellError, match=error):
        wf.instances.move(run, **arguments)


def test_a_paused_instance_is_moved_and_still_wakes_with_its_definition(wf, harness, calls):
    run = wf.start(publish(wf, "flow", chain(work("a")))).id
    wf.definitions.pause("flow")
    harness.drain()
    publish(wf, "flow", chain(work("b")))
    wf.instances.move(run)
    harness.drain()
    assert calls == []
    wf.definitions.resume("flow")
    harness.drain()
    assert calls == ["b:1"]


def test_any_accepted_moves_let_an_instance_finish_with_no_key_used_twice(wf, harness, calls):
    chance, moves = random.Random(4), 0
    for trial in range(12):

        def version():
            names = chance.sample("abcdef", 5)
            return chain(*(chance.choice([work, wait, wait])(name) for name in names))

        calls.clear()
        key, old = f"flow{trial}", version()
        run = start(wf, harness, old, key)
        for _ in range(6):
            new = version()
            wf.definitions.save_draft(key, new)
            wf.definitions.publish(key)
            live = wf.instances.get(run).node
            try:
                target = chance.choice(new["nodes"][1:-1])["id"]
                moves += bool(wf.instances.move(run, mapping={live: target}))
            except StepwellError as refusal:
                assert refusal.code in ("instance_would_strand", "instance_ended")  # noqa: PT017
            if chance.random() < 0.3:
                wf.emit("go")
            harness.drain()
        for _ in range(5):
            wf.emit("go")
            harness.drain()
        assert (wf.instances.get(run).status, len(calls)) == ("completed", len(set(calls)))
    assert (moves > 10, rows(wf, "waits")) == (True, 0)
