from datetime import date

import pytest

from stepwell.workflows.steps.catalogue import Catalogue
from stepwell.workflows.steps.results import Complete, End, SetField, Signal, StartChild, Wait

from .support import LIMITS, clause, context_of, graph_of, instant, refused

CATALOGUE = Catalogue(LIMITS)
BIG = clause("subject.total", "gt", 100)


def run(type, config, **data):
    step, ctx = CATALOGUE.get(type), context_of(graph_of(type, config), **data)
    return step.resume(ctx) if "signal" in data else step.handle(ctx)


def test_a_trigger_waits_its_turn_only_if_instances_queue():
    trigger = CATALOGUE.get("trigger")
    queueing = context_of(graph_of(settings={"one_per_subject": "queue"}), "start")

    assert trigger.handle(context_of(graph_of(), "start")) == Complete("next")
    assert trigger.handle(queueing) == Wait(turn=True)
    assert trigger.resume(queueing) == Complete("next")


def test_an_end_completes_unless_it_says_failed():
    assert run("end", {}) == End()
    assert run("end", {"status": "failed", "reason": "No stock"}) == End(True, "No stock")


def test_a_condition_leaves_by_its_value():
    assert run("condition", {"when": BIG}, subject={"total": 101}) == Complete("true")
    assert run("condition", {"when": BIG}, subject={"total": 100}) == Complete("false")


@pytest.mark.parametrize(("total", "outcome"), [(101, "big"), (1, "some"), (None, "other")])
def test_a_branch_takes_the_first_true_case(total, outcome):
    some = clause("subject.total", "gt", 0)
    cases = [{"outcome": "big", "when": BIG}, {"outcome": "some", "when": some}]

    result = run("branch", {"cases": cases, "default": "other"}, subject={"total": total})

    assert result == Complete(outcome)


def test_a_loop_continues_for_max_visits():
    assert run("loop", {"max": 2}, visit=2) == Complete("continue", {"iteration": 2})
    assert run("loop", {"max": 2}, visit=3) == Complete("exhausted", {"iteration": 3})


@pytest.mark.parametrize(
    ("config", "due"),
    [
        ({"for": "PT90M"}, "2027-01-08T15:30:00+00:00"),
        ({"until": "2027-02-01 09:00"}, "2027-02-01T00:00:00+00:00"),
        ({"until": "2027-02-01T09:00:00Z"}, "2027-02-01T09:00:00+00:00"),
        ({"until_field": "subject.due_on", "offset": "-P1D"}, "2027-01-30T15:00:00+00:00"),
        ({"until_field": "trigger.at"}, "2027-03-01T10:00:00+00:00"),
    ],
)
def test_a_delay_waits_until_its_due_time(config, due):
    data = {"subject": {"due_on": "2027-02-01"}, "trigger": {"at": "2027-03-01T10:00"}}

    result = run("delay", config, zone="Asia/Seoul", **data)

    assert result == Wait(until=instant(due), output={"due_at": due})
    assert run("delay", config, signal=Signal("timer")) == Complete("next")


def test_a_delay_that_is_already_due_goes_straight_on():
    assert run("delay", {"for": "PT0S"}) == Complete(
        "next", {"due_at": "2027-01-08T14:00:00+00:00"}
    )


def test_a_delay_fails_on_a_field_that_holds_no_time():
    with refused("delay_field_empty", "subject.due_on"):
        run("delay", {"until_field": "subject.due_on"}, subject={})
    with refused("invalid_value", 'trigger.at is "soon"'):
        run("delay", {"until_field": "trigger.at"}, trigger={"at": "soon"})


def test_an_event_wait_keeps_its_filter_unresolved_and_times_out_from_entry():
    where = clause("trigger.id", "equals", {"ref": "subject.code"})

    result = run("wait", {"event": "paid", "match": "any", "where": where, "timeout": "PT1H"})

    assert result == Wait("paid", "any", where, timeout_at=instant("2027-01-08T15:00Z"))


def test_a_condition_wait_is_tested_on_entry():
    config = {"condition": BIG, "poll": "PT5M"}

    assert run("wait", config, subject={"total": 101}) == Complete("met")
    assert run("wait", config, subject={"total": 1}) == Wait(condition=BIG, poll="PT5M")


@pytest.mark.parametrize(
    ("signal", "expected"),
    [
        (Signal("event", "paid", {"id": 7}), Complete("received", {"payload": {"id": 7}})),
        (Signal("condition"), Complete("met")),
        (Signal("timeout"), Complete("timed_out")),
    ],
)
def test_a_wait_leaves_by_what_ended_it(signal, expected):
    assert run("wait", {"event": "paid"}, signal=signal) == expected


def test_set_field_converts_the_value_and_outputs_it_as_text():
    result = run("set_field", {"field": "subject.due_on", "value": {"relative": "P1D"}}, subject={})

    output = {"field": "subject.due_on", "value": "2027-01-09"}
    assert result == SetField("due_on", date(2027, 1, 9), output)


@pytest.mark.parametrize("field", ["subject.tags", "subject.removed"])
def test_set_field_respects_a_declaration_that_changed_after_publishing(field):
    result = run("set_field", {"field": field, "value": None}, subject={})

    assert result.code == "field_write_refused"


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"input": [], "wait": True}, StartChild("kid", wait=True)),
        ({"subject": None}, StartChild("kid", "none")),
        ({"subject": {"field": "subject.count"}}, StartChild("kid", "field", "7")),
        ({"input": {"a": [{"ref": "subject.total"}]}}, StartChild("kid", input={"a": ["1.50"]})),
    ],
)
def test_a_child_gets_its_subject_and_input(config, expected):
    subject = {"count": 7, "total": "1.50"}

    assert run("start_workflow", {"definition": "kid", **config}, subject=subject) == expected


def test_a_null_subject_field_starts_no_child():
    result = run("start_workflow", {"definition": "kid", "subject": {"field": "subject.count"}})

    assert (result.code, result.retryable) == ("subject_missing", False)


@pytest.mark.parametrize("status", ["completed", "failed", "cancelled"])
def test_a_parent_leaves_as_its_child_ended(status):
    signal = Signal("child", payload={"status": status})

    assert run("start_workflow", {"definition": "kid"}, signal=signal) == Complete(status)


def test_an_escalation_starts_a_child_on_the_same_subject():
    action = {"type": "start_workflow", "definition": "chase"}

    assert CATALOGUE.action("start_workflow").effect(action, None) == StartChild("chase")
    with refused("unknown_escalation_action"):
        CATALOGUE.action("notify")
