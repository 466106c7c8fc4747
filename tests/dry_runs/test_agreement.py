"""On generated graphs, a dry run and a real run take the same path at the same times."""

import random
from collections import Counter
from datetime import timedelta

from tests.approvals.office import people
from tests.support.graphs import graph, node, publish

GRAPHS = 40
INPUTS = {"trigger": "manual", "inputs": [{"name": "n", "type": "integer"}]}
TELL = {"notification": "hello", "recipients": people("ada")}


def clause(chance, counters):
    return chance.choice(
        [
            {"field": "subject.total", "op": "gt", "value": chance.randrange(10)},
            {"field": "subject.state", "op": "equals", "value": "done"},
            {"field": "input.n", "op": "lt", "value": {"ref": "subject.total"}},
            {"field": "now", "op": "after", "value": {"ref": "subject.due"}},
            *(
                {"field": f"steps.{each}.output.iteration", "op": "gt", "value": 1}
                for each in counters
            ),
        ]
    )


def step(chance, counters):
    """A type, its config and its outcomes."""
    cases = [{"outcome": name, "when": clause(chance, counters)} for name in "ab"]
    span = chance.choice(["PT5H", "P2D", {"amount": 2, "unit": "business_days"}])
    return chance.choice(
        [
            ("condition", {"when": clause(chance, counters)}, ["true", "false"]),
            ("branch", {"cases": cases, "default": "c"}, ["a", "b", "c"]),
            ("delay", {"for": span}, ["next"]),
            ("delay", {"until_field": "subject.due", "offset": "-PT3H"}, ["next"]),
            ("set_field", {"field": "subject.state", "value": "done"}, ["next"]),
            ("set_field", {"field": "subject.due", "value": {"relative": span}}, ["next"]),
            ("notify", TELL, ["next"]),
            ("wait", {"event": "go", "timeout": span}, ["received", "timed_out"]),
            (
                "approval",
                {"approvers": people("ada"), "expires_in": span},
                ["approved", "rejected", "expired"],
            ),
            ("start_workflow", {"definition": "child"}, ["started"]),
            ("t.pick", {}, ["left", "right"]),
        ]
    )


def generate(chance):
    """Each node leads to the next and to any later ones. A loop may lead back over all before."""
    names = [f"n{index}" for index in range(chance.randint(3, 9))]
    nodes, edges, counters = [], ["start n0"], []
    for index, name in enumerate(names):
        later = [*names[index + 1 :], "done"]
        if index and chance.random() < 0.2:
            nodes.append(node(name, "loop", {"max": chance.randint(1, 3)}))
            edges += [
                f"{name} continue {chance.choice(names[:index])}",
                f"{name} exhausted {later[0]}",
            ]
            counters.append(name)
            continue
        kind, config, outcomes = step(chance, counters)
        nodes.append(node(name, kind, config))
        targets = [later[0], *(chance.choice(later) for _ in outcomes[1:])]
        chance.shuffle(targets)
        edges += [f"{name} {outcome} {to}" for outcome, to in zip(outcomes, targets, strict=True)]
    limits = {"limits": {"max_steps": chance.choice([8, 200])}}
    return graph(nodes, edges, trigger=INPUTS, settings=limits)


def choices(chance, document):
    """For each visit of the steps that the world decides."""
    assume = {}
    for each in document["nodes"]:
        if each["type"] in ("wait", "approval", "t.pick"):
            outcomes = [edge["outcome"] for edge in document["edges"] if edge["from"] == each["id"]]
            assume[each["id"]] = chance.choices(outcomes, k=40)
    return assume


def play(wf, harness, instance_id, assume):
    """Be the world that the dry run assumed."""
    harness.drain()
    while not (instance := wf.instances.get(instance_id)).ended_at:
        wait, live = instance.waiting_for, instance.steps[-1]
        outcome = assume[live.node][live.visit - 1] if live.node in assume else None
        if outcome == "received":
            wf.signal(instance_id, "go")
        elif outcome in ("approved", "rejected"):
            approval = wf.approvals.of_instance(instance_id)[-1]
            decision = "approve" if outcome == "approved" else "reject"
            wf.approvals.decide(approval.id, user="ada", decision=decision)
        else:
            harness.travel(wait.timeout_at or wait.until)
        harness.drain()
    return instance


def test_a_dry_run_and_a_real_run_take_the_same_path(wf, harness):
    chance, assume, seen = random.Random(2027), {}, Counter()

    @wf.step("t.pick", outcomes=["left", "right"])
    def pick(ctx):
        return ctx.complete(assume[ctx.node][ctx.visit - 1])

    publish(wf, "child", graph([], ["start done"]))
    for number in range(GRAPHS):
        document = generate(chance)
        assume = choices(chance, document)
        due = chance.choice([None, *[(harness.now + timedelta(days=3)).date()] * 3])
        wf.subjects.put(
            "ticket", number, {"state": "new", "total": chance.randrange(10), "due": due}
        )
        start = publish(wf, f"flow{number}", document, "ticket"), ("ticket", number), {"n": 5}

        dry = wf.dry_run(*start, assume=assume)
        real = play(wf, harness, wf.start(*start).id, assume)

        assert [(each.node, each.outcome, each.at) for each in dry.path] == [
            (each.node, None if each.type == "end" else each.outcome, each.finished_at)
            for each in real.steps
        ], document
        assert dry.failure == real.failure
        seen.update([dry.ended_by, *(each.outcome for each in dry.path)])
    wanted = "end limit failure continue true false a c timed_out received expired rejected right"
    assert set(wanted.split()) <= set(seen)
