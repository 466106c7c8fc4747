import asyncio
from enum import Enum
from types import SimpleNamespace

import pytest

from stepwell import Field
from stepwell.testing import Harness
from tests.language.support import refused
from tests.support.graphs import chain, graph, node, publish

FLOW = {"submit": ("draft", "review")}


class Level(Enum):
    LOW = 1
    HIGH = 2


@pytest.fixture
def app(app):
    fields = {
        "state": Field("enum", options=["draft", "review"], writable=True),
        "alias": Field("string", path="state", writable=True),
        "level": Field("enum", options=Level),
        "city": Field("string", path="address.city"),
        "total": "decimal",
    }
    app.record = {"level": Level.LOW}
    adapter = SimpleNamespace(
        load=lambda id: app.record, write=lambda id, name, value: app.record.update({name: value})
    )
    app.subject("order", adapter, fields)
    app.subject("note", fields={"state": Field("string", writable=True)})
    return app


def move(**config):
    return graph([node("move", "transition", config)], ["start move", "move transitioned done"])


def errors(app, document, subject_type="order"):
    return [(issue.code, issue.path) for issue in app.validate(document, subject_type).errors]


def test_a_transition_is_available_once_a_lifecycle_is_registered(app):
    def available():
        return {each["key"]: each["available"] for each in app.catalogue.export()["types"]}

    assert errors(app, move(transition="submit"))[0][0] == "adapter_missing"
    assert not available()["transition"]

    app.lifecycle("order", "state", FLOW)

    assert errors(app, move(transition="submit")) == []
    assert available()["transition"]


@pytest.mark.parametrize(
    ("config", "subject_type", "words"),
    [
        ({"transition": "sumbit"}, "order", 'did you mean "submit"'),
        ({"transition": "submit", "lifecycle": "stat"}, "order", 'did you mean "state"'),
        ({"transition": "raise", "lifecycle": "state"}, "order", "has no transition"),
        ({"transition": "submit"}, "order", 'choose one with "lifecycle"'),
        ({"transition": "submit"}, "note", "note has no lifecycle"),
        ({"transition": "submit"}, None, "subject type"),
    ],
)
def test_publishing_names_an_unknown_transition(app, config, subject_type, words):
    app.lifecycle("order", "state", FLOW)
    app.lifecycle("order", "level", {"submit": (1, 2), "raise": (1, 2)})

    (issue,) = app.validate(move(**config), subject_type).errors

    assert (issue.code, issue.node) == ("unknown_transition", "move")
    assert words in issue.message


def test_a_node_reaches_the_lifecycle_that_it_names(app):
    app.lifecycle("order", "state", FLOW)
    app.lifecycle("order", "level", {"submit": (Level.LOW, Level.HIGH)}, name="urgency")
    publish(app, "move", move(transition="submit", lifecycle="urgency"), "order")

    with Harness(app) as harness:
        app.start("move", subject=("order", 1))
        harness.drain()

    assert app.record == {"level": 2}


@pytest.mark.parametrize("field", ["state", "alias"])
def test_set_field_may_not_write_a_state_under_any_name(app, field):
    def write(name):
        return chain(node("write", "set_field", {"field": f"subject.{name}", "value": "draft"}))

    app.lifecycle("order", "state", FLOW)

    assert errors(app, write(field)) == [("field_not_writable", "/field")]
    assert errors(app, write("state"), "note") == []


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"transitions": None}, "either"),
        ({"field": None}, "field="),
        ({"field": "stat"}, 'did you mean "state"'),
        ({"field": "total"}, "types"),
        ({"field": "city"}, "subject's own"),
        ({"transitions": {}}, "write transitions as"),
        ({"transitions": {"submit": "review"}}, "(from, to)"),
        ({"transitions": {"submit": ([], "review")}}, "no state to move from"),
        ({"transitions": {"submit": ("draft", "reveiw")}}, 'did you mean "review"'),
        ({"transitions": {"": ("draft", "review")}}, "a name"),
        ({"guard": asyncio.sleep}, "plain function"),
        ({"transitions": None, "adapter": object()}, "an adapter needs"),
        ({"name": "level"}, "already registered"),
        ({"field": "level", "name": "other", "transitions": {"a": (1, 2)}}, "already the state"),
    ],
)
def test_a_bad_lifecycle_is_refused(app, given, words):
    app.lifecycle("order", "level", {"raise": (1, 2)})

    with refused("invalid_lifecycle", words):
        app.lifecycle("order", **{"field": "state", "transitions": FLOW} | given)

    assert errors(app, move(transition="submit")) == [("unknown_transition", "/transition")]
