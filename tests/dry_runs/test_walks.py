import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from pydantic import BaseModel

from stepwell import Field, StepwellError
from tests.approvals.office import asking, people
from tests.engine.conftest import MONDAY
from tests.support.graphs import chain, graph, node, publish, template
from tests.test_tenancy import all_rows

DAY = timedelta(days=1)
TELL = {"notification": "hello", "recipients": people("ada bob")}


def route(run):
    return [(each.node, each.outcome) for each in run.path]


def when(field, op, value=None):
    return {"when": {"field": field, "op": op, "value": value}}


def test_nothing_is_written_and_later_steps_see_what_would_have_been(wf):
    class Tickets:
        def load(self, id):
            return {"state": "new"}

        def write(self, *arguments):
            pytest.fail("written")

    wf.subject("far", Tickets(), fields={"state": Field("string", writable=True)})
    wf.lifecycle("far", field="state", transitions={"close": ("new", "shut")})
    wf.subjects.put("ticket", 1, {"state": "new"})
    publish(wf, "child", chain())
    nodes = [
        node("mark", "set_field", {"field": "subject.state", "value": "done"}),
        node("check", "condition", when("subject.state", "equals", "done")),
        node("tell", "notify", TELL),
        node("call", "start_workflow", {"definition": "child", "wait": True}),
    ]
    publish(wf, "flow", chain(*nodes), "ticket")
    close = [node(name, "transition", {"transition": "close"}) for name in "ab"]
    publish(wf, "far", graph(close, ["start a", "a transitioned b", "b transitioned done"]), "far")
    before = all_rows(wf)

    run, twice = wf.dry_run("flow", subject=("ticket", 1)), wf.dry_run("far", ("far", 1))

    assert all_rows(wf) == before
    assert route(run)[1:] == [
        ("mark", "next"),
        ("check", "true"),
        ("tell", "next"),
        ("call", "completed"),
        ("done", None),
    ]
    assert [each.assumed for each in run.path] == [False] * 4 + [True, False]
    assert [(each.status, each.description) for each in run.actions] == [
        ("simulated", 'Sets state to "done"'),
        ("simulated", "Sends hello to ada, bob"),
        ("simulated", "Starts child, and waits for its end"),
    ]
    assert (run.valid, run.started, run.ended_at, run.ended_by) == (True, True, "done", "end")
    assert (twice.ended_by, twice.failure.node) == ("failure", "b")
    assert twice.failure.code == "transition_denied:wrong_state"


def test_the_clock_moves_with_delays_and_deadlines_and_never_back(wf):
    friday = datetime(2027, 1, 8, 9, tzinfo=UTC)
    level = {"after": "P1D", "actions": [{"type": "notify", **TELL}]}
    nodes = [
        node("nap", "delay", {"for": {"amount": 1, "unit": "business_days"}}),
        node("past", "delay", {"until": "2020-01-01T00:00:00Z"}),
        node("hold", "wait", {"event": "go", "timeout": "P5D"}, escalations=[level, level]),
    ]
    run = wf.dry_run(chain(*nodes), now=friday, assume={"hold": "timed_out"})

    assert [(each.at - friday).days for each in run.path] == [0, 3, 3, 8, 8]
    assert [(each.type, each.details["due_at"]) for each in run.actions] == [
        ("escalation", "2027-01-12T09:00:00+00:00"),
        ("escalation", "2027-01-13T09:00:00+00:00"),
    ]


def test_a_condition_wait_is_assumed_only_if_it_is_false(wf):
    hold = node("hold", "wait", {"condition": when("subject.total", "gt", 5)["when"]})
    flow = template("flow", chain(hold), "ticket")
    visits = [wf.dry_run(flow, fields={"total": total}).path[1] for total in (1, 9)]
    assert [(each.outcome, each.assumed) for each in visits] == [("met", True), ("met", False)]


def test_assumptions_go_visit_by_visit_and_outputs_reach_conditions(wf):
    nodes = [
        node("again", "loop", {"max": 3}),
        node("pick", "t.never"),
        node("big", "condition", when("steps.pick.output.n", "gt", 5)),
    ]
    edges = ["start again", "again continue pick", "again exhausted done", "pick left again"]
    flow = graph(nodes, [*edges, "pick right big", "big true done", "big false done"])

    assert route(wf.dry_run(flow))[-2:] == [("again", "exhausted"), ("done", None)]
    run = wf.dry_run(flow, assume={"pick": ["left", "right"]}, outputs={"pick": {"n": 9}})
    assert route(run)[-4:-1] == [("again", "continue"), ("pick", "right"), ("big", "true")]
    assert {each.status for each in run.actions} == {"would_run"}


@pytest.mark.parametrize("is_async", [False, True])
def test_a_simulate_hook_stands_in_for_the_handler_and_once_does_nothing(wf, is_async):
    class Quote:
        outcomes = ("cheap", "dear")

        def handle(self, ctx):
            pytest.fail("handled")

        def simulate(self, ctx):
            assert (ctx.simulating, ctx.once("x", pytest.fail)) == (True, None)
            return ctx.complete("dear", {"price": ctx.config["n"] * 2})

    class AsyncQuote(Quote):
        async def simulate(self, ctx):
            assert await ctx.once("x", pytest.fail) is None
            return ctx.complete("dear", {"price": ctx.config["n"] * 2})

    wf.step("t.quote")(AsyncQuote if is_async else Quote)
    flow = graph([node("q", "t.quote", {"n": 4})], ["start q", "q cheap done", "q dear done"])
    visit = wf.dry_run(flow).path[1]
    assert (visit.outcome, visit.assumed, visit.output) == ("dear", False, {"price": 8})


def test_what_would_stop_an_assumed_step_is_a_warning(wf):
    wf.roles(lambda role, owner: [])
    wf.authorize(lambda actor, ability, ctx: False)
    run = wf.dry_run(asking({"approvers": people("@finance")}))
    assert route(run)[1] == ("ask", "approved")
    assert [each.code for each in run.report.warnings] == ["authorization_denied", "no_approvers"]


def test_each_way_of_not_starting_or_not_ending_has_its_reason(wf):
    needs = {"trigger": "manual", "inputs": [{"name": "n", "type": "integer", "required": True}]}
    picky = {
        "trigger": "event",
        "event": "go",
        "condition": when("trigger.payload.n", "gt", 1)["when"],
    }
    wf.subjects.put("ticket", 1, {}, owner="acme")
    late = template("late", chain(node("nap", "delay", {"until_field": "subject.due"})), "ticket")
    forever = graph(
        [node("nap", "delay", {"for": "P1D"}), node("p", "t.never")],
        ["start nap", "nap p", "p left nap", "p right done"],
    )
    lacking = asking({"approvers": people("ada")}, outcomes=("approved", "rejected", "expired"))
    runs = [
        wf.dry_run(chain(node("x", "t.unknown"))),
        wf.dry_run(chain(trigger=needs), input={"n": "many"}),
        wf.dry_run(chain(trigger=picky), event="go", payload={"n": 1}),
        wf.dry_run(chain(trigger=picky), payload={"n": 2}),
        wf.dry_run(late, ("ticket", 1), owner="beta"),
        wf.dry_run(late),
        wf.dry_run(forever),
        wf.dry_run(lacking, assume={"ask": "cancelled"}),
    ]
    assert [(run.started, run.ended_by, run.reason) for run in runs] == [
        (False, "invalid", "invalid_graph"),
        (False, "not_started", "invalid_input"),
        (False, "not_started", "condition_false"),
        (True, "end", None),
        (False, "not_started", "owner_mismatch"),
        (True, "failure", None),
        (True, "limit", None),
        (True, "invalid", "missing_edge"),
    ]
    assert (runs[0].valid, runs[0].report.errors[0].code) == (False, "unknown_node_type")
    assert (runs[5].failure.code, len(runs[6].path)) == ("delay_field_empty", 200)


def test_a_schedule_runs_at_its_next_slot(wf):
    run = wf.dry_run(chain(trigger={"trigger": "schedule", "cron": "30 2 * * *"}), now=MONDAY)
    assert run.path[0].input["trigger"]["slot"] == "2027-01-05T02:30"


def test_the_published_version_the_draft_or_a_file_with_its_unsynced_child(wf, tmp_path):
    publish(wf, "flow", chain(node("old", "t.nothing")))
    wf.definitions.save_draft("flow", chain(node("new", "t.nothing")))
    (tmp_path / "child.json").write_text(json.dumps(template("child", chain())))
    calls = template("flow", chain(node("call", "start_workflow", {"definition": "child"})))
    (tmp_path / "flow.json").write_text(json.dumps(calls))
    runs = [wf.dry_run("flow", version=each) for each in (None, "draft", 1)]
    runs.append(wf.dry_run(tmp_path / "flow.json"))
    assert [run.path[1].node for run in runs] == ["old", "new", "old", "call"]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"assume": {"pik": "left"}}, 'invalid_argument.*did you mean "pick"'),
        ({"assume": {"pick": "rite"}}, "unknown_outcome.*pick has no outcome"),
        ({"outputs": {"pick": 3}}, "invalid_argument.*outputs.pick"),
        ({"fields": {"totl": 1}}, 'unknown_field.*did you mean "total"'),
        ({"fields": {"total": "lots"}}, "invalid_value"),
        ({"event": "go"}, "trigger_mismatch"),
        ({"version": 7}, "unknown_version"),
        ({"now": datetime(2027, 1, 1)}, "now must be a datetime with a time zone"),  # noqa: DTZ001
        ({"asume": {}}, "takes no"),
        ({"definition": Path("absent.json")}, "unreadable_file"),
    ],
)
def test_a_faulty_request_is_refused(wf, arguments, error):
    flow = graph([node("pick", "t.never")], ["start pick", "pick left done", "pick right done"])
    publish(wf, "flow", flow, "ticket")
    with pytest.raises(StepwellError, match=error):
        wf.dry_run(**{"definition": "flow"} | arguments)


def test_exploring_branches_where_it_must_assume_and_lists_what_it_missed(wf):
    nodes = [
        node("big", "condition", when("subject.total", "gt", 100)),
        node("pick", "t.never"),
        node("good", "condition", when("steps.pick.output.ok", "equals", True)),
        *(node(name, "t.nothing") for name in ("boss", "ship")),
    ]
    edges = ["start big", "big true boss", "boss done", "big false pick", "pick left done"]
    edges += ["pick right good", "good true ship", "ship done", "good false done"]
    found = wf.explore(template("flow", graph(nodes, edges), "ticket"), fields={"total": 5})

    assert (found.unreached, found.complete, len(found.runs)) == (["boss"], True, 3)
    assert (found.branches_at, sorted(found.branches)) == ("pick", ["left", "right"])
    assert found.branches["left"].result is found.result
    deeper = found.branches["right"]
    assert deeper.branches_at == "good"
    assert route(deeper.branches["true"].result)[-2] == ("ship", "next")


def test_exploring_goes_on_past_what_hangs_on_an_unknown_output(wf):
    copy = {"field": "subject.state", "value": {"ref": "steps.a.output.state"}}
    nodes = [
        node("a", "t.nothing"),
        node("nap", "delay", {"until_field": "steps.a.output.eta"}),
        node("put", "set_field", copy),
        node("check", "condition", when("subject.state", "equals", "done")),
        node("b", "t.nothing"),
    ]
    edges = [
        "start a",
        "a nap",
        "nap put",
        "put check",
        "check true b",
        "check false done",
        "b done",
    ]
    found = wf.explore(graph(nodes, edges), subject_type="ticket", fields={"state": "new"})
    assert (found.unreached, found.result.path[2].assumed) == ([], True)


def test_a_config_that_its_model_refuses_and_a_late_escalation_are_told(wf):
    class Label(BaseModel):
        text: str

    wf.step("t.label", config=Label)(lambda ctx: None)
    late = {"after": "P3D", "actions": [{"type": "notify", **TELL}]}
    hold = node("hold", "wait", {"event": "go", "timeout": "P1D"}, escalations=[late])
    label = node("label", "t.label", {"text": {"ref": "subject.due"}})
    run = wf.dry_run(chain(hold, label), subject_type="ticket")
    assert run.actions[0].description.endswith("but the step's deadline comes first")
    assert [(each.code, each.node) for each in run.report.warnings] == [("invalid_config", "label")]


def test_a_child_that_would_not_start_is_a_warning(wf):
    never = {"trigger": "manual", "condition": {"field": "now", "op": "empty"}}
    publish(wf, "child", chain(trigger=never))
    run = wf.dry_run(chain(node("call", "start_workflow", {"definition": "child"})))
    assert [each.code for each in run.report.warnings] == ["child_not_started"]


def test_a_tenant_walks_what_it_would_run_but_no_draft_of_the_applications(wf):
    publish(wf, "flow", chain())
    wf.definitions.save_draft("flow", chain(node("unreleased", "t.nothing")))
    assert wf.for_owner("acme").dry_run("flow").ended_at == "done"
    with pytest.raises(StepwellError, match="unknown_definition"):
        wf.for_owner("acme").dry_run("flow", version="draft")


def test_past_its_limit_exploring_has_still_taken_every_outcome(wf):
    nodes, edges = [], ["start p0"]
    for n in range(12):
        after = f"p{n + 1}" if n < 11 else "done"
        nodes += [node(f"p{n}", "t.never"), node(f"r{n}", "t.nothing")]
        edges += [f"p{n} left {after}", f"p{n} right r{n}", f"r{n} {after}"]
    found = wf.explore(graph(nodes, edges))
    assert (len(found.runs), found.complete, found.unreached) == (500, False, [])
    assert len({tuple(route(run)) for run in found.runs}) == 500
