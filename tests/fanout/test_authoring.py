"""Publish checks, dry runs, pictures, and what else has to know a graph's children."""

import json

import pytest

from stepwell import StepwellError
from stepwell.workflows.authoring.pictures.summaries import of_node
from tests.support.graphs import chain, graph, node, publish, template

from .conftest import child
from .support import fanning

BOTH = {"a": {"definition": "child"}, "b": {"definition": "other"}}


def required(*names):
    return [{"name": name, "type": "string", "required": True} for name in names]


def faults(wf, graph):
    (result,) = wf.definitions.sync(template("parent", graph, "ticket"), publish=True)
    return [each.code for each in result.report.errors]


def test_publishing_checks_a_map_and_each_branch(wf, harness):
    publish(wf, "needy", child(inputs=required("item", "index", "order")))
    parallel = "stepwell.parallel"
    for written, expected in [
        (fanning(definition="needy", input={"order": "A"}), []),
        (fanning(definition="needy"), ["missing_child_input"]),
        (fanning(definition="absent"), ["unknown_definition"]),
        (fanning(items="abc"), ["invalid_config"]),
        (fanning(items={"ref": "subject.title"}), ["invalid_value"]),
        (fanning(items=[{"ref": "subject.absent"}]), ["unknown_field"]),
        (fanning(input={"item": 1}), ["invalid_config"]),
        (fanning(concurrency=0), ["invalid_config"]),
        (fanning(subject="item"), ["invalid_config"]),
        (fanning(parallel, branches={}), ["invalid_config"]),
        (fanning(parallel, branches={"No Name": BOTH["a"]}), ["invalid_config"]),
        (fanning(parallel, branches=BOTH), ["unknown_definition"]),
        (fanning(parallel, branches={"a": {"definition": "needy"}}), ["missing_child_input"] * 3),
    ]:
        assert faults(wf, written) == expected, written["nodes"][1]


def test_sync_delete_and_import_know_the_children(wf, harness, tmp_path):
    templates = [
        template("a-branches", fanning("stepwell.parallel", branches=BOTH)),
        template("a-map", fanning(definition="zebra")),
        template("other", chain()),
        template("zebra", chain()),
    ]
    (folder := tmp_path / "flows").mkdir()
    for each in templates:
        (folder / f"{each['definition']['key']}.json").write_text(json.dumps(each))
    assert {each.status for each in wf.definitions.sync(folder, publish=True)} == {"published"}

    for key, parent in [("other", "a-branches"), ("zebra", "a-map")]:
        with pytest.raises(StepwellError, match=parent):
            wf.definitions.delete(key)
    imported = [wf.definitions.import_(each, owner="acme") for each in templates[:2]]
    assert [[flag.reason for flag in each.review_flags] for each in imported] == [
        ["definition"] * 2,
        ["definition"],
    ]


def test_a_dry_run_checks_the_starts_and_makes_none(wf, harness):
    publish(wf, "needy", child(inputs=required("item")))
    publish(wf, "other", chain())
    publish(wf, "parent", fanning(definition="needy"))

    good, bad = (wf.dry_run("parent", input={"items": each}) for each in (["a", "b"], ["a", 2]))
    both = wf.dry_run(fanning("stepwell.parallel", branches=BOTH, wait_for="first"))

    assert good.actions[0].description == "Starts needy for each item, 10 at a time and 2 in all"
    assert both.actions[0].description == "Starts child, other, and waits for the first"
    assert [[w.code for w in each.report.issues] for each in (good, bad, both)] == [
        [],
        ["invalid_trigger_input"],
        [],
    ]
    assert wf.instances.count() == 0


def test_a_dry_run_goes_on_past_items_that_it_cannot_know(wf, harness):
    config = {"definition": "child", "items": {"ref": "steps.work.output.rows"}}
    edges = ["start work", "work fan", "fan completed done", "fan failed done"]
    dry = wf.dry_run(graph([node("work", "t.work"), node("fan", "stepwell.map", config)], edges))
    assert ([each.outcome for each in dry.path][2], dry.report.issues) == ("completed", [])


def test_pictures_say_what_is_started(wf):
    config = {"definition": "ship", "items": {"ref": "input.parcels"}, "concurrency": 5}
    assert of_node(wf.runtime.catalogue, "stepwell.map", config) == [
        "start ship for each of input.parcels",
        "at most 5 at a time",
    ]
    assert of_node(wf.runtime.catalogue, "stepwell.parallel", {"branches": BOTH}) == [
        "wait for all of",
        "a: child",
        "b: other",
    ]
