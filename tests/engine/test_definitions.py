"""Drafts, versions and syncing from files."""

import json

import pytest

from stepwell import InvalidGraph, StepwellError
from tests.engine.steering import rows
from tests.support.graphs import chain, node, publish, template


@pytest.fixture
def dispatch():
    return "run_on"


def numbers(wf, key="flow"):
    return [(version.number, version.status) for version in wf.definitions.versions(key)]


def statuses(results):
    return [(result.key, result.status) for result in results]


def save(folder, name, document):
    (folder / name).write_text(json.dumps(document))


def test_a_definition_goes_from_draft_to_active_to_retired_and_back(wf, harness):
    assert wf.definitions.create("flow", "A flow").status == "draft"
    with pytest.raises(StepwellError, match="definition_key_taken"):
        wf.definitions.create("flow")
    assert wf.definitions.publish("flow").published_at == harness.now
    with pytest.raises(StepwellError, match="nothing_to_publish"):
        wf.definitions.publish("flow")

    wf.definitions.save_draft("flow", chain(node("a", "t.nothing")))
    assert numbers(wf) == [(1, "published"), (2, "draft")]
    wf.definitions.discard_draft("flow")
    wf.definitions.save_draft("flow", chain(node("wait", "wait", {"event": "go"})))
    wf.definitions.publish("flow")
    assert numbers(wf) == [(1, "superseded"), (2, "published")]

    live = wf.start("flow").id
    wf.definitions.retire("flow")
    with pytest.raises(StepwellError, match="definition_not_active.*retired"):
        wf.start("flow")
    wf.emit("go")
    harness.drain()
    assert wf.instances.get(live).status == "completed"
    wf.definitions.activate("flow")
    assert [(each.name, each.status, each.version) for each in wf.definitions.list()] == [
        ("A flow", "active", 2)
    ]


def test_a_draft_needs_only_structure_and_publishing_reports_every_fault(wf):
    wf.definitions.create("flow")
    wf.definitions.save_draft(
        "flow", chain(node("a", "t.nothin"), node("b", "delay", {"for": "soon"}))
    )
    with pytest.raises(InvalidGraph, match='did you mean "t.nothing"') as refusal:
        wf.definitions.publish("flow")
    assert [(issue.code, issue.node) for issue in refusal.value.report.errors] == [
        ("unknown_node_type", "a"),
        ("invalid_config", "b"),
    ]
    with pytest.raises(InvalidGraph, match="duplicate_node"):
        wf.definitions.save_draft("flow", chain(node("a", "end"), node("a", "end")))
    assert numbers(wf) == [(1, "draft")]


def test_an_instance_keeps_its_version(wf, harness):
    a, wait = node("a", "t.nothing"), node("wait", "wait", {"event": "go"})
    old = wf.start(publish(wf, "flow", chain(a, wait, node("b", "t.nothing")))).id
    harness.drain()
    new = wf.start(publish(wf, "flow", chain(a, wait, node("c", "t.nothing")))).id
    wf.emit("go")
    harness.drain()
    assert [(each.version, each.path[3]) for each in map(wf.instances.get, (old, new))] == [
        (1, "b"),
        (2, "c"),
    ]


def test_sync_reports_what_it_did_to_each_definition(wf):
    first, second = (
        template("flow", chain()),
        template("flow", chain(node("a", "t.nothing")), name="New"),
    )
    done = [
        wf.definitions.sync(document, publish=publish)[0].status
        for document, publish in [
            (first, False),
            (first, False),
            (first, True),
            (first, True),
            (second, False),
            (second, True),
        ]
    ]
    assert done == ["created", "unchanged", "published", "unchanged", "drafted", "published"]
    assert wf.definitions.get("flow").name == "New"

    wf.definitions.save_draft("flow", chain(node("edited", "t.nothing")))
    assert wf.definitions.sync(first)[0].overwrote_draft
    (changed,) = wf.definitions.sync(template("flow", chain(), "ticket"))
    assert (changed.status, changed.report.errors[0].code) == ("failed", "subject_type_mismatch")


def test_a_folder_syncs_in_any_order_and_a_bad_file_stops_no_other(wf, tmp_path):
    folder = tmp_path / "flows"
    folder.mkdir()
    needs_n = {"trigger": "manual", "inputs": [{"name": "n", "type": "integer", "required": True}]}
    call = {"definition": "z-child"}
    save(
        folder,
        "a.json",
        template("a-parent", chain(node("call", "start_workflow", call | {"input": {"n": 1}}))),
    )
    save(folder, "b.json", template("b-forgetful", chain(node("call", "start_workflow", call))))
    (folder / "c.json").write_text('{"schema": \n oops}')
    save(folder, "d.json", template("a-parent", chain()))
    save(folder, "e.json", template("e-broken", {"schema": "v2"}))
    save(folder, "f.json", template("f-alien", chain(), "alien"))
    save(folder, "z.json", template("z-child", chain(trigger=needs_n)))
    (folder / "notes.txt").write_text("not a template")
    wf.definitions.create("by-hand")

    checked = wf.definitions.check(folder)
    assert rows(wf, "definitions") == 1
    results = wf.definitions.sync(folder, publish=True)
    assert statuses(results) == [
        ("a-parent", "published"),
        ("b-forgetful", "invalid"),
        ("c", "invalid"),
        ("a-parent", "failed"),
        ("e-broken", "invalid"),
        ("f-alien", "invalid"),
        ("z-child", "published"),
    ]
    faults = [
        None,
        "missing_child_input",
        "invalid_json",
        "definition_key_taken",
        "invalid_schema_version",
        "unknown_subject_type",
        None,
    ]
    for found in (results, checked):
        assert [
            each.report.errors[0].code if each.report.errors else None for each in found
        ] == faults
    assert "line 2" in results[2].report.errors[0].message
    assert results.untracked == ("by-hand",)
    assert {each.key: each.status for each in wf.definitions.list()} == {
        "a-parent": "active",
        "b-forgetful": "draft",
        "by-hand": "draft",
        "z-child": "active",
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_definition(wf, tmp_path, encoding):
    file = tmp_path / "flow.json"
    text = json.dumps(
        template("flow", chain(node("a", "t.echo", {"t": "žluť"})), name="Schválenie"),
        indent=2,
        ensure_ascii=False,
    )
    file.write_text(text, encoding="utf-8")
    wf.definitions.sync(file, publish=True)
    before = wf.definitions.versions("flow")
    file.write_text(text, encoding=encoding, newline="\r\n")
    assert statuses(wf.definitions.sync(str(file), publish=True)) == [("flow", "unchanged")]
    assert (wf.definitions.get("flow").name, wf.definitions.versions("flow")) == (
        "Schválenie",
        before,
    )


def test_a_missing_source_is_refused(wf, tmp_path):
    with pytest.raises(StepwellError, match="source_missing.*nowhere"):
        wf.definitions.sync(tmp_path / "nowhere")
