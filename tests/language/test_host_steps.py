import asyncio
from datetime import timedelta
from decimal import Decimal

import pytest

from stepwell.workflows.steps.host import host_step
from stepwell.workflows.steps.results import Complete, Fail, Signal, Wait

from .support import NOW, App, clause, context_of, graph_of, refused

KEY = "shop.charge"
HOUR = timedelta(hours=1)


def nothing(ctx):
    return None


def ctx_of(config=None, **data):
    return context_of(graph_of(KEY, config), **data)


def faults(schema, config):
    app = App()
    app.catalogue.add(host_step(KEY, nothing, config=schema))
    return [(issue.code, issue.path) for issue in app.validate(graph_of(KEY, config)).errors]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"key": "charge"}, "joined by dots"),
        ({"key": nothing}, '@wf.step("shop.charge")'),
        ({"target": lambda: None}, "callable with (ctx)"),
        ({"target": type("Empty", (), {})}, "needs handle(self, ctx)"),
        ({"target": type("Bad", (), {"handle": nothing})}, "Bad.handle must be callable with"),
        ({"config": {"type": "objekt"}}, "config.type"),
        ({"config": {"items": {"$ref": "other.json"}}}, "only references inside it"),
        ({"config": {"items": {"$ref": "#/$defs/valeu"}}}, 'mean "#/$defs/value"?'),
        ({"config": {"$ref": "#"}}, "back to itself"),
        ({"outcomes": "paid"}, "a list of names"),
        ({"outcomes": ["Paid"]}, "not an outcome"),
        ({"outcomes": ["a", "a"]}, "distinct"),
        ({"queue": ""}, "queue must be"),
        ({"timeout": 0}, "above zero"),
        ({"timeout": "PT1M"}, "seconds or a timedelta"),
        ({"retry": {"attempts": 2}}, 'mean "max_attempts"?'),
    ],
)
def test_a_bad_registration_says_what_to_change(arguments, reason):
    with refused("invalid_step_type", reason):
        host_step(**{"key": KEY, "target": nothing, **arguments})


def test_the_options_are_kept_and_a_key_is_taken_once():
    step = host_step(KEY, nothing, queue="cards", timeout=HOUR, retry={"max_attempts": 5})
    catalogue = App().catalogue
    catalogue.add(step)

    assert (step.queue, step.timeout, step.retry) == ("cards", 3600, {"max_attempts": 5})
    with refused("step_type_taken", KEY):
        catalogue.add(step)


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        ({"type": "string"}, {"ref": "subject.code"}, []),
        ({"items": {"anyOf": [{"const": 1}, {"const": 2}]}}, [1, {"ref": "subject.count"}], []),
        ({"type": "string"}, {"ref": "subject.cod"}, [("unknown_field", "/x/ref")]),
        ({"type": "string"}, 5, [("invalid_config", "/x")]),
        ({"type": "object"}, [], []),
        ({"type": "object", "required": ["a"]}, [], [("invalid_config", "/x")]),
        ({"multipleOf": 0.01}, 19.99, []),
        ({"$ref": "#/$defs/field"}, "input.a", [("unknown_input", "/x")]),
        ({"$ref": "#/$defs/condition"}, {"all": []}, [("invalid_config", "/x/all")]),
        ({"$ref": "#/$defs/parties"}, [{"kind": "user"}], [("invalid_config", "/x/0")]),
        (
            {"$ref": "#/$defs/parties"},
            [{"kind": "field", "field": "now"}],
            [("invalid_value", "/x/0/field")],
        ),
    ],
)
def test_a_config_is_held_to_its_schema_and_a_reference_fits_anywhere(schema, value, expected):
    assert faults({"properties": {"x": schema}}, {"x": value}) == expected


def test_a_config_whose_only_key_is_ref_is_not_a_reference():
    assert faults(None, {"ref": "main"}) == []
    assert ctx_of({"ref": "main"}).config == {"ref": "main"}


@pytest.mark.parametrize(
    ("returned", "expected"),
    [(None, Complete()), ({"a": 1}, Complete("next", {"a": 1})), (Fail("x", "y"), Fail("x", "y"))],
)
def test_plain_and_async_handlers_give_the_same_results(returned, expected):
    async def later(ctx):
        return returned

    assert host_step(KEY, lambda ctx: returned).handle(ctx_of()) == expected
    assert asyncio.run(host_step(KEY, later).handle(ctx_of())) == expected


def test_any_other_return_value_is_invalid_output():
    with refused("invalid_output", 'shop.charge returned "paid"'):
        host_step(KEY, lambda ctx: "paid").handle(ctx_of())


def test_a_function_that_ignores_its_signal_does_not_wait_for_ever():
    step = host_step(KEY, lambda ctx: ctx.wait("paid", timeout=60), outcomes=["received"])
    paid = Signal("event", "paid", {"id": 7})

    assert step.resume(ctx_of(signal=paid)) == Complete("received", {"payload": {"id": 7}})
    assert step.resume(ctx_of(signal=Signal("timeout"))) == Complete("timed_out")


def test_a_function_that_reads_its_signal_may_wait_again():
    step = host_step(KEY, lambda ctx: ctx.wait("second" if ctx.signal else "first"))

    assert step.resume(ctx_of(signal=Signal("event", "first"))) == Wait("second")


def test_a_class_without_resume_gets_the_default():
    class Charge:
        outcomes = ("next", "declined")

        def handle(self, ctx):
            raise AssertionError

    step = host_step(KEY, Charge)

    assert (step.outcomes({}), step.has_cancel) == (("next", "declined"), False)
    assert step.resume(ctx_of(signal=Signal("timer"))) == Complete("next")
    assert step.resume(ctx_of(signal=Signal("event", "a"))).code == "resume_unsupported"


def test_the_config_is_resolved_to_python_values():
    ctx = ctx_of(
        {"sum": {"ref": "subject.total"}, "at": {"relative": "PT1H"}}, subject={"total": 2}
    )

    assert ctx.config == {"sum": Decimal(2), "at": NOW + HOUR}
    assert ctx.idempotency_key == "wf:01arz3ndektsv4rrffq69g5fav:work:1"


@pytest.mark.parametrize("items", [[1], {"ref": "trigger.items"}])
def test_what_a_handler_changes_stays_with_the_handler(items):
    state = {
        "input": {"items": [1]},
        "trigger": {"items": [1]},
        "outputs": {"start": {"items": [1]}},
    }
    signal = Signal("event", "a", {"items": [1]})
    ctx = ctx_of({"items": items}, signal=signal, **state)

    for data in (ctx.config, ctx.input, ctx.trigger, ctx.output("start"), ctx.signal.payload):
        data["items"].append(2)
    ctx.field("trigger.items").append(2)

    kept = [state["input"], state["trigger"], state["outputs"]["start"], signal.payload]
    assert [*kept, ctx.logged_input()] == [{"items": [1]}] * 5
    assert ctx.graph_node.config == {"items": items}


@pytest.mark.parametrize("timeout", [HOUR, 3600, 3600.0, "PT1H", {"amount": 1, "unit": "hours"}])
def test_a_timeout_may_be_written_in_any_of_its_forms(timeout):
    assert ctx_of().wait(timeout=timeout) == Wait(timeout_at=NOW + HOUR)


@pytest.mark.parametrize(
    ("arguments", "code", "reason"),
    [
        ({}, "invalid_wait", "nothing to wait for"),
        ({"until": NOW.replace(tzinfo=None)}, "invalid_wait", "with a time zone"),
        ({"timeout": -1}, "invalid_wait", "negative"),
        ({"timeout": float("nan")}, "invalid_wait", "a timedelta, seconds"),
        ({"timeout": 1e30}, "duration_out_of_range", "9999"),
        ({"event": "Paid!"}, "invalid_event_key", "Paid!"),
        ({"event": "a", "match": "all"}, "invalid_wait", '"subject" or "any"'),
        ({"event": "a", "where": clause("trigger.id", "is", 1)}, "invalid_wait", "where.op"),
    ],
)
def test_an_impossible_wait_is_refused_in_the_handler(arguments, code, reason):
    with refused(code, reason):
        ctx_of().wait(**arguments)


def test_results_are_checked_as_they_are_made():
    ctx = ctx_of()

    assert ctx.fail("busy", "Later", True, not_before=NOW) == Fail("busy", "Later", True, {}, NOW)
    with refused("invalid_output", "ctx.fail takes a code"):
        ctx.fail("", "Later")
    with refused("invalid_output", "an outcome's name"):
        ctx.complete({"a": 1})
