"""Diff, overlay, rollback and the checksum."""

import hashlib

import pytest

from stepwell.workflows.language.jsondata import checksum
from tests.support.graphs import chain, graph, node, publish, template
from tests.templates.support import WAIT, audited, refused, starts


def step(name):
    return chain(node(name, "t.any"))


def history(wf):
    found = wf.definitions.versions("flow")
    return [(each.number, each.status, each.graph["nodes"][1]["id"]) for each in found]


def test_a_diff_names_each_kind_of_change(app):
    same = node("same", "t.any")
    old = graph(
        [same, node("gone", "t.any"), node("a", "t.any", {"n": 1, "l": [1, 2], "x/y": {"z": 1}})],
        ["start a", "a yes done", "a no done", "a gone"],
    )
    new = graph(
        [
            same | {"config": [], "ui": {"x": 1}},
            node("a", "t.fail", {"n": True, "l": [1, 3, {"k": 1}]}, retry={"max_attempts": 1}),
            node("new", "t.any"),
        ],
        ["start next a", "a no done", "a maybe done", "new done"],
        trigger={"trigger": "event", "event": "e"},
        settings={"limits": {"max_steps": 9}},
    )
    app.definitions.create("flow", graph=old)
    flags = {"type_changed": False, "retry_changed": False, "escalations_changed": False}

    assert app.definitions.diff("flow", after=template("flow", new)).to_dict() == {
        "from": 1,
        "to": None,
        "identical": False,
        "nodes": {
            "added": ["new"],
            "removed": ["gone"],
            "changed": [
                {"node": "start", "config_changes": ["/event", "/trigger"], **flags},
                {"node": "a", "config_changes": ["/l/1", "/l/2", "/n", "/x~1y"], **flags}
                | {"type_changed": True, "retry_changed": True},
            ],
            "moved": ["same"],
        },
        "edges": {
            "added": [{"from": "new", "to": "done", "outcome": "next"}],
            "removed": [{"from": "a", "to": "gone", "outcome": "next"}],
            "relabelled": [{"from": "a", "to": "done", "before": "yes", "after": "maybe"}],
        },
        "trigger": ["/event", "/trigger"],
        "settings": ["/limits"],
    }


def test_a_diff_is_by_default_of_the_latest_change(wf):
    def compared(*sides):
        diff = wf.definitions.diff("flow", *sides)
        return diff.from_, diff.to, diff.identical, diff.nodes.added

    publish(wf, "flow", step("a"))
    assert compared() == (1, 1, True, [])
    publish(wf, "flow", step("b"))
    assert compared() == (1, 2, False, ["b"])
    with refused("unknown_version", "no draft"):
        compared(1, "draft")
    wf.definitions.save_draft("flow", step("a"))
    assert (compared(), compared("draft", 1)) == ((2, 3, False, ["a"]), (3, 1, True, []))
    for number in (0, 4, 10**30):
        with refused("unknown_version", "latest version is 3"):
            compared(number)
    for other in (True, "flows/a.json"):
        with refused("invalid_argument"):
            compared(other)


def test_an_overlay_counts_one_versions_unfinished_instances_by_node(wf, harness):
    nodes = [WAIT, node("fail", "t.fail")]
    publish(wf, "flow", chain(*nodes))
    publish(wf, "flow", chain(*nodes), owner="acme")
    wf.start("flow")
    harness.drain()
    wf.emit("go")
    harness.drain()
    for owner in (None, "other", "acme"):
        wf.start("flow", owner=owner)
    wf.instances.cancel(wf.start("flow").id)
    harness.drain()
    wf.start("flow")
    publish(wf, "flow", step("a"))

    overlay = wf.definitions.overlay("flow", 1)
    counts = [(each.node, each.running, each.waiting, each.failed) for each in overlay.nodes]
    assert (overlay.total, counts) == (
        4,
        [("fail", 0, 0, 1), ("start", 1, 0, 0), ("wait", 0, 2, 0)],
    )
    assert (wf.definitions.overlay("flow").version, wf.definitions.overlay("flow").total) == (2, 0)
    assert wf.for_owner("acme").definitions.overlay("flow").total == 1


def test_a_rollback_publishes_an_old_graph_anew_and_keeps_the_draft(wf, harness):
    publish(wf, "flow", step("a"))
    with refused("nothing_to_roll_back"):
        wf.definitions.rollback("flow")
    publish(wf, "flow", step("b"))
    wf.definitions.save_draft("flow", step("c"))
    for number in (2, 3):
        with refused("nothing_to_roll_back", "name an earlier one"):
            wf.definitions.rollback("flow", number)

    assert wf.definitions.rollback("flow", user="ada", reason="b is wrong").number == 3

    assert history(wf)[1:] == [(2, "superseded", "b"), (3, "published", "a"), (4, "draft", "c")]
    run = wf.start("flow")
    harness.drain()
    assert wf.instances.get(run.id).path == ["start", "a", "done"]
    assert audited(wf, "flow")[-1] == ("rolled_back", "ada", "b is wrong")


def test_a_rollback_to_a_graph_that_is_no_longer_valid_changes_nothing(app):
    publish(app, "flow", chain(starts(publish(app, "helper", chain()))))
    publish(app, "flow", step("b"))
    app.definitions.delete("helper")
    before = history(app)
    with refused("invalid_graph", "unknown_definition"):
        app.definitions.rollback("flow", 1)
    assert history(app) == before


def test_only_changes_are_audited(app):
    by = {"user": "ada", "reason": "why"}
    app.definitions.sync(template("flow", chain()), publish=True, **by)
    for call in (app.definitions.retire, app.definitions.activate):
        call("flow", **by)
        call("flow", **by)
    assert audited(app, "flow") == [
        (each, "ada", "why") for each in ("published", "retired", "activated")
    ]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"b": {}, "a": "é/"}, '{"a":"é/","b":[]}'),
        ([1.0, 1e16, 1e25, -1.5e-7, 1e-4], "[1.0,10000000000000000.0,1.0e+25,-1.5e-7,0.0001]"),
        (['"1e+25\u2028'], r'["\"1e+25\u2028"]'),
        ([{"1": "b", "0": "a"}, {"0": 1, "2": 2}], '[["a","b"],{"0":1,"2":2}]'),
    ],
)
def test_the_checksum_is_of_the_formats_spelling(value, text):
    assert checksum(value) == hashlib.sha256(text.encode()).hexdigest()
