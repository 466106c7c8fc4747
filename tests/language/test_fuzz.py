"""Validation never raises, and what it passes can run."""

import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from stepwell.workflows.language.conditions import holds
from stepwell.workflows.language.correlation import wait_correlations
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.graph import blank_graph, compile_graph
from stepwell.workflows.language.inputs import check_input
from stepwell.workflows.language.jsondata import checksum, clone, encode, loggable
from stepwell.workflows.language.schedule import schedule_of
from stepwell.workflows.language.validation import ChildDefinition, InvalidGraph
from stepwell.workflows.steps.host import host_step

from .support import NOW, ORDER, App, clause, context_of, graph_of, quick

APP = App(definitions={"kid": ChildDefinition(None, blank_graph())})
SHARED = ("field", "duration", "condition", "parties", "value")
HOST_SCHEMA = {"properties": {name: {"$ref": f"#/$defs/{name}"} for name in SHARED}}
APP.catalogue.add(host_step("shop.charge", lambda ctx: ctx.config, config=HOST_SCHEMA))

DAYS = {"amount": 2, "unit": "business_days", "calendar": "weekdays"}
WHEN = {
    "all": [
        clause("trigger.x", "equals", {"ref": "subject.code"}),
        {"not": clause("subject.paid_at", "between", ["2027-01-01", {"relative": DAYS}])},
        {"any": [clause("trigger.x", "contains", "a", case="insensitive")]},
        clause("subject.buyer", "in", [1, {"kind": "triggered_by"}]),
    ]
}
INPUTS = [{"name": "x", "type": "enum", "required": True, "options": [1], "rules": ["min:1"]}]
LEVELS = [{"after": DAYS, "actions": [{"type": "start_workflow", "definition": "kid"}]}]
RETRY = {"max_attempts": 2, "backoff": [1]}
SETTINGS = {"timezone": "Asia/Seoul", "calendar": "weekdays", "limits": {"max_steps": 9}}
PRESET = {"every": "week", "at": "09:00", "day": 1, "interval": 5}
LOOKUP = {"lookup": "code", "value": {"ref": "payload.code"}}
HOST = {"field": "now", "duration": DAYS, "condition": WHEN, "parties": [{"kind": "user", "id": 1}]}
SEEDS = [
    graph_of(trigger={"inputs": INPUTS}, settings={**SETTINGS, "retry": RETRY}),
    graph_of(trigger={"trigger": "event", "event": "a", "condition": WHEN}),
    graph_of(trigger={"trigger": "schedule", "cron": "0 2 * * *", "for_each": {"where": WHEN}}),
    graph_of(trigger={"trigger": "schedule", "preset": PRESET, "timezone": "UTC", "for_each": {}}),
    graph_of(
        trigger={"trigger": "webhook", "idempotency": {"from": "header:A"}, "subject": LOOKUP}
    ),
    graph_of("branch", {"cases": [{"outcome": "a", "when": WHEN}], "default": "b"}, "ab"),
    graph_of("condition", {"when": clause("trigger.x", "gt", 1)}, ["true", "false"]),
    graph_of("loop", {"max": 2}, ["continue", "exhausted"], retry=RETRY, ui={"x": 1}),
    graph_of("delay", {"for": DAYS}),
    graph_of("delay", {"until": "2030-01-01T00:00"}),
    graph_of("delay", {"until_field": "trigger.x", "offset": "-P1D"}),
    graph_of("wait", {"event": "a", "where": WHEN}, ["received"], escalations=LEVELS),
    graph_of("wait", {"condition": WHEN, "poll": "PT1M", "timeout": DAYS}, ["met", "timed_out"]),
    graph_of("set_field", {"field": "subject.paid_at", "value": {"ref": "trigger.x"}}),
    graph_of(
        "start_workflow",
        {"definition": "kid", "subject": {"field": "trigger.x"}, "input": {"a": {"ref": "now"}}},
        ["started"],
    ),
    graph_of("shop.charge", HOST),
]
ODD = [None, True, 0, -1, 2.0, 1e308, 10**40, "", "\n", "a.b", "%s {}", [], {}, [[]], [{}], [None]]
ODD += ["P9999Y", "-P2026Y", "9999-12-31T23:59:59-12:00", "0001-01-01T00:00+12:00", "0001-01-01"]
ODD += [{"ref": "trigger.x"}, {"ref": ""}, {"relative": None}, {"relative": "P9000Y"}, "me"]


def places(value, place=()):
    yield place, value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(item, (*place, key))


PARTS = [value for seed in SEEDS for _, value in places(seed)]
KEYS = sorted({key for part in PARTS if isinstance(part, dict) for key in part})
PATHS = [f"subject.{name}" for name in ORDER] + ["steps.start.output", "input.x", "before", "empty"]
ANYTHING = st.recursive(
    st.none() | st.floats() | st.integers() | st.text() | st.binary() | st.decimals() | st.dates(),
    lambda inner: (
        st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text() | st.none(), inner)
    ),
    max_leaves=5,
)
VALUES = st.sampled_from(ODD) | st.sampled_from(PARTS) | st.sampled_from(PATHS) | ANYTHING


def parent_of(document, place):
    for key in place[:-1]:
        document = document[key]
    return document


def check(document, data):
    report = APP.validate(document, key="me")
    encode(InvalidGraph(report).message)
    json.dumps(report.to_dict())
    if not report.valid:
        return
    checksum(document)
    graph = compile_graph(document, "UTC")
    if graph.trigger_kind == "schedule":
        schedule = schedule_of(graph)
        assert schedule.latest(NOW) <= NOW < schedule.after(NOW)
    for value in data:
        with suppress(StepwellError):
            check_input(graph, {"x": value})
        for node in graph.nodes.values():
            state = {"trigger": {"x": value}, "subject": dict.fromkeys(ORDER, value)}
            ctx = context_of(document, node.id, zone="Pacific/Auckland", **state)
            loggable(ctx.logged_input(), 1000)
            with suppress(StepwellError):
                result = APP.catalogue.get(node.type).handle(ctx)
                if where := getattr(result, "where", None):
                    wait_correlations(where, ctx.scope)
                    holds(where, ctx.scope.with_event({"x": value}))


def test_the_seeds_are_valid_and_run_on_any_data():
    for seed in SEEDS:
        assert APP.validate(seed).errors == []
        check(seed, ODD)


@quick(1500)
@given(st.sampled_from(SEEDS), st.data())
def test_a_mutated_graph_is_reported_or_runs(seed, data):
    document = clone(seed)
    for _ in range(data.draw(st.integers(1, 2))):
        place = data.draw(st.sampled_from([place for place, _ in places(document) if place]))
        parent, change = parent_of(document, place), data.draw(st.sampled_from("sssda"))
        if change == "d":
            del parent[place[-1]]
        else:
            adding = change == "a" and isinstance(parent, dict)
            key = data.draw(st.sampled_from(KEYS)) if adding else place[-1]
            parent[key] = clone(data.draw(VALUES))

    check(document, [data.draw(st.sampled_from(ODD))])


@quick(100)
@given(ANYTHING)
def test_any_python_value_gets_a_report(value):
    assert not APP.validate(value).valid
