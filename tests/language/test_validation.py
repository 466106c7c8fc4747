import json
import pickle

import pytest

from stepwell.workflows.language.graph import blank_graph, compile_graph
from stepwell.workflows.language.validation import ChildDefinition, InvalidGraph, check_structure

from .support import LIMITS, App, clause, codes, graph_of, refused

NEEDS_SIZE = graph_of(trigger={"inputs": [{"name": "size", "type": "integer", "required": True}]})
APP = App(
    definitions={
        "helper": ChildDefinition(None, blank_graph()),
        "sized": ChildDefinition(None, NEEDS_SIZE),
        "listener": ChildDefinition(None, graph_of(trigger={"trigger": "event", "event": "a"})),
        "billing": ChildDefinition("invoice", None),
    }
)
WEBHOOK = {"trigger": "webhook", "idempotency": {"from": "payload:id"}}


def when(condition):
    return graph_of("condition", {"when": condition}, ["true", "false"])


def child(**config):
    return graph_of("start_workflow", config, ["started"])


def escalating(after="PT1H", **action):
    levels = [{"after": after, "actions": [action]}]
    return graph_of("wait", {"event": "a"}, ["received"], escalations=levels)


def write(field, value):
    return graph_of("set_field", {"field": field, "value": value})


def changed(document, **keys):
    return {**document, **keys}


# The code and place of a graph's only fault, a part of its message, and the graph.
FAULTS = [
    ("invalid_structure", None, "a graph is an object", []),
    ("invalid_structure", "/nodes/1/ui/x", "is nan", graph_of("loop", ui={"x": float("nan")})),
    ("invalid_structure", "/nodes/1/ui/x", "NUL", graph_of("loop", ui={"x": "\x00"})),
    ("invalid_structure", "/edges", "is of type tuple", changed(graph_of(), edges=())),
    ("invalid_structure", "/setings", 'mean "settings"?', changed(graph_of(), setings={})),
    ("invalid_schema_version", "/schema", "not 1", changed(graph_of(), schema=1)),
    ("graph_too_large", None, "the limit is 524288", graph_of("loop", ui={"x": "x" * 600_000})),
    (
        "invalid_node_id",
        "/nodes/1/id",
        "not a node id",
        changed(graph_of("loop", id="a\n"), edges=[]),
    ),
    (
        "dangling_edge",
        "/edges/0/to",
        'mean "done"?',
        changed(graph_of(), edges=[{"from": "start", "to": "don"}]),
    ),
    ("unknown_node_type", None, 'mean "delay"?', graph_of("dealy")),
    (
        "adapter_missing",
        None,
        "lifecycle",
        graph_of("transition", {"transition": "a"}, ["transitioned"]),
    ),
    (
        "adapter_missing",
        "/endpoint",
        "adapter",
        graph_of(trigger={"trigger": "webhook", "endpoint": 1}),
    ),
    (
        "invalid_config",
        "/settings/timezone",
        'mean "Europe/Prague"?',
        graph_of(settings={"timezone": "europe/prag"}),
    ),
    (
        "invalid_config",
        "/settings/timezone",
        "not an IANA",
        graph_of(settings={"timezone": "localtime"}),
    ),
    ("invalid_config", "/settings/limits", "must be an object", graph_of(settings={"limits": [1]})),
    (
        "invalid_config",
        "/retry/backoff/0",
        "at most",
        graph_of("delay", {"for": "PT1S"}, retry={"backoff": [10**30]}),
    ),
    (
        "invalid_config",
        "/for/unit",
        'mean "hours"?',
        graph_of("delay", {"for": {"amount": 1, "unit": "hour"}}),
    ),
    ("invalid_config", "/for", "not a duration", graph_of("delay", {"for": "2 days"})),
    ("invalid_config", "/for", "must not be negative", graph_of("delay", {"for": "-P1D"})),
    (
        "invalid_config",
        "/until",
        "not a date and time",
        graph_of("delay", {"until": "2030-02-30T10:00"}),
    ),
    (
        "invalid_config",
        "/event",
        "joined by dots",
        graph_of("wait", {"event": "paid\n"}, ["received"]),
    ),
    (
        "invalid_config",
        "/when/case",
        "insensitive",
        when(clause("subject.code", "contains", "a", case="i")),
    ),
    ("invalid_config", "/when/op", 'mean "equals"?', when(clause("subject.code", "equal", "a"))),
    (
        "invalid_config",
        None,
        'needs "for_each"',
        graph_of(trigger={"trigger": "schedule", "cron": "@daily"}),
    ),
    (
        "invalid_config",
        "/cron",
        "never fires",
        graph_of(trigger={"trigger": "schedule", "cron": "0 0 31 2 *", "for_each": []}),
    ),
    (
        "invalid_cron",
        "/preset",
        "interval",
        graph_of(trigger={"trigger": "schedule", "preset": {"every": "minutes"}, "for_each": {}}),
    ),
    (
        "invalid_config",
        "/subject/value",
        "payload.<path>",
        graph_of(trigger={**WEBHOOK, "subject": {"lookup": "code", "value": 1}}),
    ),
    (
        "unknown_field",
        "/subject/lookup",
        'mean "code"?',
        graph_of(trigger={**WEBHOOK, "subject": {"lookup": "cod", "value": {"ref": "payload.c"}}}),
    ),
    (
        "actor_requires_user",
        "/settings/actor",
        "webhook",
        graph_of(trigger=WEBHOOK, settings={"actor": "on_behalf_of"}),
    ),
    (
        "unknown_field",
        "/when/all/0/field",
        'mean "total"?',
        when({"all": [clause("subject.totl", "gt", 1)]}),
    ),
    ("unknown_field", "/when/field", "has an owner", when(clause("owner.plan", "empty"))),
    (
        "invalid_reference",
        "/when/field",
        "no path leads from done",
        when(clause("steps.done.output.a", "empty")),
    ),
    (
        "operator_not_allowed",
        "/when/op",
        "use equals, empty",
        when(clause("subject.rush", "gt", 1)),
    ),
    (
        "invalid_value",
        "/when/value",
        "ISO date",
        when(clause("subject.due_on", "after", "tomorrow")),
    ),
    (
        "invalid_value",
        "/when/value/1",
        'mean "done"?',
        when(clause("subject.state", "in", ["new", "don"])),
    ),
    (
        "unknown_input",
        "/when/value/ref",
        "no input",
        when(clause("subject.count", "in", {"ref": "input.a"})),
    ),
    (
        "unknown_calendar",
        "/value/relative/calendar",
        "lunar",
        write("subject.due_on", {"relative": {"amount": 1, "unit": "days", "calendar": "lunar"}}),
    ),
    ("invalid_value", "/value", "relative", write("subject.count", {"relative": "P1D"})),
    ("field_not_writable", "/field", "relation", write("subject.city", "Brno")),
    (
        "invalid_value",
        "/until_field",
        "not date or datetime",
        graph_of("delay", {"until_field": "subject.code"}),
    ),
    ("unknown_definition", "/definition", 'mean "helper"?', child(definition="helpr")),
    ("child_trigger_not_manual", "/definition", "event", child(definition="listener")),
    ("missing_child_input", "/input", '"size"', child(definition="sized", input=[])),
    ("invalid_config", "/definition", "type invoice", child(definition="billing")),
    (
        "unknown_field",
        "/subject/field",
        "no field",
        child(definition="billing", subject={"field": "subject.x"}),
    ),
    (
        "unknown_input",
        "/input/a/0/b/ref",
        "no input",
        child(definition="helper", input={"a": [{"b": {"ref": "input.x"}}]}),
    ),
    (
        "invalid_config",
        "/escalations/0/after",
        "negative",
        escalating("-PT1H", type="start_workflow", definition="helper"),
    ),
    (
        "invalid_config",
        "/escalations/0/actions/0/type",
        'mean "start_workflow"?',
        escalating(type="start_flow"),
    ),
    (
        "missing_child_input",
        "/escalations/0/actions/0/input",
        "size",
        escalating(type="start_workflow", definition="sized"),
    ),
    (
        "invalid_config",
        "/escalations",
        "takes no escalations",
        graph_of("delay", {"for": "P1D"}, escalations=[{}]),
    ),
    (
        "unknown_outcome",
        None,
        'mean "true"?',
        graph_of("condition", {"when": clause("now", "empty")}, ["true", "false", "True"]),
    ),
]


@pytest.mark.parametrize(("code", "path", "words", "document"), FAULTS, ids=lambda x: str(x)[:30])
def test_a_fault_is_reported_once_with_its_place_and_cause(code, path, words, document):
    report = APP.validate(document)

    assert [(issue.code, issue.path) for issue in report.errors] == [(code, path)]
    assert words in report.errors[0].message


@pytest.mark.parametrize(
    "document",
    [
        changed(blank_graph(), settings=[]),
        graph_of("delay", {"for": "PT0S"}, settings={"limits": [], "retry": []}, retry=[], ui=[]),
        graph_of(settings={"timezone": "US/Pacific", "one_per_subject": "queue"}),
        write("subject.rush", False),
        write("subject.due_on", {"relative": "P1D"}),
        child(definition="billing", subject={"field": "subject.code"}),
        child(definition="sized", input={"ref": "trigger.payload"}),
        when(clause("trigger.payload.at", "before", {"relative": "-P1D"})),
        escalating(type="start_workflow", definition="helper"),
    ],
)
def test_a_sound_graph_publishes(document):
    assert APP.validate(document).issues == []


def test_a_draft_may_be_unfinished_and_keep_unknown_keys():
    draft = changed(graph_of("teleport", note="later"), author="me")
    del draft["edges"]

    assert check_structure(draft, LIMITS).valid
    assert codes(APP.validate(draft)).count("invalid_structure") == 3


def test_an_unknown_subject_type_is_not_blamed_on_each_field():
    report = APP.validate(when(clause("subject.total", "gt", 1)), "ordr")

    assert [str(issue) for issue in report.errors] == [
        'unknown_subject_type: there is no subject type "ordr"; did you mean "order"?'
    ]


def test_one_per_subject_needs_a_subject_type():
    report = APP.validate(graph_of(settings={"one_per_subject": "skip"}), None)

    assert [issue.path for issue in report.errors] == ["/settings/one_per_subject"]


def test_the_owner_is_readable_through_the_definition_or_the_subject():
    document = when(clause("owner.plan", "equals", "pro"))

    assert APP.validate(document, None, owned=True).valid
    assert App(with_owner=("order",)).validate(document).valid
    assert codes(APP.validate(document, owned=True)) == ["subject_owner_unresolvable"]


def test_waiting_for_itself_is_only_a_warning():
    document = graph_of(
        "start_workflow", {"definition": "me", "wait": True}, ["completed", "failed"]
    )

    report = APP.validate(document, key="me")

    assert report.valid
    assert [issue.code for issue in report.warnings] == ["self_start"]


def test_a_refusal_lists_every_fault_and_survives_pickling():
    document = graph_of("loop", {"max": 0}, ["continue"])
    document["edges"].append({"from": "work", "to": "work", "outcome": "exhausted"})
    document["edges"].append({"from": "done", "to": "work"})

    with refused("invalid_graph") as caught:
        raise InvalidGraph(APP.validate(document))

    assert caught.value.message.splitlines() == [
        "the graph has 2 faults:",
        "  invalid_config at node work, /max: must be at least 1",
        "  end_has_outgoing at edge done -> work: no edge may leave an end",
    ]
    assert pickle.loads(pickle.dumps(caught.value)).report == caught.value.report
    assert json.loads(json.dumps(caught.value.report.to_dict()))["errors"][0]["node"] == "work"


def test_only_the_nodes_of_a_cycle_are_marked_as_on_one():
    document = graph_of("loop", {"max": 2}, ["exhausted"])
    document["nodes"].append({"id": "body", "type": "delay", "config": {"for": "PT0S"}})
    document["edges"].append({"from": "work", "to": "body", "outcome": "continue"})
    document["edges"].append({"from": "body", "to": "work"})

    nodes = compile_graph(document, "UTC").nodes

    assert APP.validate(document).valid
    assert [name for name, node in nodes.items() if node.on_cycle] == ["work", "body"]
    assert nodes["work"].edges == {"exhausted": "done", "continue": "body"}


def test_a_cycle_without_a_breaker_names_its_nodes():
    document = when(clause("now", "empty"))
    document["edges"][1]["to"] = "work"

    [issue] = APP.validate(document).errors

    assert (issue.code, issue.params) == ("cycle_without_breaker", {"nodes": ["work"]})
