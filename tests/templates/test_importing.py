"""Export, import and review flags."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from stepwell import InvalidGraph
from stepwell.workflows.authoring.definitions.review import Flag
from tests.support.graphs import chain, node, publish, template
from tests.templates.conftest import REVIEW
from tests.templates.support import WAIT, audited, refused, starts

ADA = [{"kind": "triggered_by"}, {"kind": "user", "id": "ada"}]


def listed(flags):
    return [(flag.node, flag.path, flag.reason) for flag in flags]


def draft(own, key):
    return own.definitions.versions(key)[-1].graph


def config(graph, name):
    return next(each["config"] for each in graph["nodes"] if each["id"] == name)


def test_the_formats_sample_syncs_exports_and_imports_under_another_owner(wf, harness):
    found = (folder / "shared/recipes/template.json" for folder in Path(__file__).parents)
    file = next(filter(Path.exists, found), None) or pytest.skip("shared/recipes is absent")
    sample = json.loads(file.read_bytes())
    wf.step("acme.create_task")(lambda ctx: {"task_id": 1})
    outcomes = ["approved", "rejected", "expired"]
    wf.step("acme.review", config=REVIEW, outcomes=outcomes)(lambda ctx: ctx.complete("approved"))
    first, second = wf.for_owner("first"), wf.for_owner("second")
    publish(first, "helper", chain())

    assert first.definitions.sync(file, publish=True)[0].status == "published"
    exported = first.definitions.export("review")
    assert exported == sample | {"exported_at": "2027-01-04T09:00:00+00:00"}

    imported = second.definitions.import_(exported)
    ids, graph = imported.node_ids, draft(second, "review")
    assert listed(imported.review_flags) == [
        (ids["review"], "/config/reviewer", "owner_specific"),
        (ids["child"], "/config/definition", "definition"),
    ]
    assert config(graph, ids["review"]) == {"reviewer": None, "after": ids["task"]}
    with refused("invalid_graph", "unresolved_import_reference"):
        second.definitions.publish("review")

    config(graph, ids["review"])["reviewer"] = 8
    config(graph, ids["child"])["definition"] = publish(second, "own-helper", chain())
    second.definitions.save_draft("review", graph)
    second.definitions.publish("review")
    second.subjects.put("document", 1, {})
    run = second.start("review", ("document", 1))
    harness.drain()
    assert wf.instances.get(run.id).path == [ids[name] for name in list(ids)[:-1]]


def test_every_kind_of_value_is_listed_on_export_and_cleared_on_import(app):
    actions = [
        {"type": "notify", "notification": "hello", "recipients": ADA},
        {"type": "start_workflow", "definition": "absent"},
    ]
    after = {"amount": 1, "unit": "business_days", "calendar": "opening_hours:desk"}
    graph = chain(
        WAIT | {"escalations": [{"after": after, "actions": actions}], "ui": ADA[1]},
        node("post", "webhook", {"endpoint": "erp", "event": "e"}),
        node("by_ref", "t.review", {"reviewer": {"ref": "input.who"}}),
        node("unset", "t.review", {"reviewer": None}),
        starts(publish(app, "present", chain())),
        settings={"calendar": "opening_hours:office"},
    )
    app.definitions.create("flow", graph=graph)
    expected = [
        ("*", "/settings/calendar", "calendar"),
        ("wait", "/escalations/0/after/calendar", "calendar"),
        ("wait", "/escalations/0/actions/0/recipients/1/id", "user"),
        ("wait", "/escalations/0/actions/1/definition", "definition"),
        ("post", "/config/endpoint", "owner_specific"),
    ]
    exported = app.definitions.export("flow")
    assert (listed(Flag(**each) for each in exported["review"]), exported["graph"]) == (
        expected,
        graph,
    )

    imported = app.definitions.import_(exported | {"review": [], "source": {"checksum": "x"}})
    names = imported.node_ids | {"*": "*"}
    assert listed(imported.review_flags) == [(names[name], *rest) for name, *rest in expected]
    left = re.findall("opening_hours|absent|erp|ada|present", json.dumps(draft(app, "flow-2")))
    assert left == ["ada", "present"]  # in `ui`, and a child that the owner has
    assert exported["graph"] == graph


def test_a_mark_is_found_through_references_alternatives_and_lists(app):
    account = {"type": "object", "x-workflows-owner-specific": True}
    tree = {
        "properties": {
            "to": {"anyOf": [{"$ref": "#/$defs/account"}]},
            "more": {"items": {"$ref": "#"}},
        }
    }
    app.step("t.pay", config={"type": "object", **tree, "$defs": {"account": account}})(print)
    given = {"more": [{"to": {"holder": ADA[1]}, "kept": 1}]}

    imported = app.definitions.import_(template("pay", chain(node("pay", "t.pay", given))))

    assert [flag.path for flag in imported.review_flags] == ["/config/more/0/to"]
    assert draft(app, "pay")["nodes"][1]["config"] == {"more": [{"to": None, "kept": 1}]}


def test_nodes_are_renamed_wherever_they_are_named(app):
    texts = {"a": {"ref": "steps.a.output.x"}, "b": ["steps.ab.output"], "c": "a", "d": "steps.z"}
    graph = chain(node("a", "t.any"), node("ab", "t.any"), node("c", "t.any", texts))

    ids = app.definitions.import_(template("flow", graph)).node_ids

    assert all(re.fullmatch("n_[a-z2-7]{10}", name) for name in ids.values())
    assert config(draft(app, "flow"), ids["c"]) == texts | {
        "a": {"ref": f"steps.{ids['a']}.output.x"},
        "b": [f"steps.{ids['ab']}.output"],
    }
    assert app.definitions.publish("flow").number == 1


def test_a_taken_key_is_numbered_and_a_recursion_follows_it(wf):
    key = "k" * 100
    document = template(key, chain(starts(key)))
    wf.definitions.import_(document, user="ada", reason="a copy")
    wf.definitions.delete(key)

    with ThreadPoolExecutor(3) as pool:
        keys = sorted(each.key for each in pool.map(wf.definitions.import_, [document] * 3))

    assert keys == [f"{'k' * 95}-{number}" for number in (2, 3, 4)]
    assert [draft(wf, each)["nodes"][1]["config"]["definition"] for each in keys] == keys
    assert audited(wf, key)[0] == ("imported", "ada", "a copy")


def test_a_flag_lasts_until_its_value_is_set_its_node_goes_or_it_is_resolved(wf):
    reviews = [node(name, "t.review", {"reviewer": 7}) for name in "abcd"]
    ids = wf.definitions.import_(template("flow", chain(*reviews))).node_ids
    graph = draft(wf, "flow")

    def still_open():
        flagged = {flag.node for flag in wf.definitions.flags("flow")}
        return "".join(name for name in "abcd" if ids[name] in flagged)

    del config(graph, ids["d"])["reviewer"]
    assert len(wf.definitions.save_draft("flow", graph).review_flags) == 4
    config(graph, ids["a"])["reviewer"] = 0
    wf.definitions.save_draft("flow", graph)
    assert still_open() == "bcd"
    rest = chain(*(each for each in graph["nodes"][1:-1] if each["id"] != ids["b"]))
    for dry in (True, False):
        (synced,) = wf.definitions.sync(template("flow", rest), publish=True, dry=dry)
        assert [(issue.code, issue.node, issue.params) for issue in synced.report.errors] == [
            ("unresolved_import_reference", ids[name], {"reason": "owner_specific"})
            for name in "cd"
        ]

    with refused("unknown_flag", ids["c"]):
        wf.definitions.resolve("flow", ids["c"], "/config/other")
    wf.definitions.resolve("flow", ids["c"], "/config/reviewer", user="ada")
    assert still_open() == "d"
    with pytest.raises(InvalidGraph):
        wf.definitions.publish("flow")
    assert wf.definitions.resolve("flow") == []
    assert wf.definitions.publish("flow").review_flags == []
    assert ("flags_resolved", "ada", None) in audited(wf, "flow")


def test_discarding_the_draft_drops_its_flags(app):
    app.definitions.import_(template("flow", chain(settings={"calendar": "opening_hours:x"})))
    app.definitions.discard_draft("flow")
    assert app.definitions.publish("flow").number == 1


def test_a_config_that_the_importer_cannot_read_waits_for_a_review(app):
    graph = chain(node("pay", "t.later", {"account": 7}))
    (flag,) = app.definitions.import_(template("flow", graph)).review_flags
    app.step("t.later")(print)
    edited = draft(app, "flow")
    config(edited, flag.node)["note"] = "still the other owner's account"
    app.definitions.save_draft("flow", edited)
    with refused("invalid_graph", "did not know this step type"):
        app.definitions.publish("flow")


@pytest.mark.parametrize(
    ("document", "code", "cause"),
    [
        (chain(), "invalid_template", "bare graph"),
        (template("flow", chain(), "alien"), "invalid_graph", "unknown_subject_type"),
        (template("flow", chain(WAIT, WAIT)), "invalid_graph", "duplicate_node"),
        (Path("nowhere.json"), "unreadable_file", "nowhere.json"),
        ("a.json", "invalid_template", "Path"),
    ],
)
def test_an_unsound_template_is_not_imported(app, document, code, cause):
    with refused(code, cause):
        app.definitions.import_(document)
    assert app.definitions.list() == []


@pytest.mark.parametrize(
    "escalations", [[1], [{"actions": 1}], [{"actions": [None, {"type": []}, ["id"]]}]]
)
def test_a_half_finished_draft_is_exported_and_imported(app, escalations):
    graph = chain(WAIT | {"escalations": escalations, "config": []} | {"type": "t.any"})
    del graph["edges"]
    app.definitions.create("flow", graph=graph | {"settings": []})
    assert app.definitions.import_(app.definitions.export("flow")).review_flags == []


class Cat(BaseModel):
    kind: Literal["cat"]
    account: str = Field(json_schema_extra={"x-workflows-owner-specific": True})


class Dog(BaseModel):
    kind: Literal["dog", "puppy"]
    account: str


class Pets(BaseModel):
    pets: list[Cat | Dog | None]


def test_a_mark_in_a_union_counts_unless_a_tag_picks_another_branch(app):
    app.step("t.pets", config=Pets)(lambda ctx: None)
    kinds = ["dog", "puppy", "cat", "misspelt", {"ref": "input.kind"}]
    pets = [{"kind": kind, "account": "A"} for kind in kinds]

    app.definitions.import_(template("pets", chain(node("a", "t.pets", {"pets": pets}))))

    config = app.definitions.export("pets")["graph"]["nodes"][1]["config"]
    assert [pet["account"] for pet in config["pets"]] == ["A", "A", None, None, None]
