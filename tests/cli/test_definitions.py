import json
from pathlib import Path

import pytest

from tests.support.graphs import chain, node, publish, template

PAUSE = node("pause", "delay", {"for": "PT1H"})
PARENT = chain(node("call", "start_workflow", {"definition": "child"}))
TWO_FAULTS = chain(node("a", "dealy"), node("b", "delay", {"for": "soon"}))


def write(name, document, encoding="utf-8"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps(document), encoding)
    return name


def test_migrate_makes_a_database_usable(cli, monkeypatch):
    monkeypatch.setenv("STEPWELL_DATABASE_URL", "sqlite:///new.db")
    assert "has no stepwell tables; run `stepwell migrate`" in cli("list").err
    assert cli("migrate") == (0, "sqlite:///new.db is up to date.\n", "")
    assert cli("migrate", "--json").json == {"database": "sqlite:///new.db"}
    assert cli("list") == (0, "No instances.\n", "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_validate_needs_no_database_and_creates_none(cli, tmp_path, encoding):
    write("a.json", template("a", chain(PAUSE)), encoding)
    assert cli("validate", "a.json") == (0, "a.json: valid\n", "")
    assert not (tmp_path / "home").exists()


def test_validate_reports_every_fault_of_every_path(cli):
    write("flows/bad.json", template("bad", TWO_FAULTS))
    write("flows/good.json", template("good", chain()))
    Path("broken.json").write_text('{\n  "a": }')
    Path("empty").mkdir()
    paths = ["flows", "missing.json", "broken.json", "empty"]

    result = cli("validate", *paths, "--json")

    assert result.status == 1
    assert {each["file"]: [e["code"] for e in each["errors"]] for each in result.json} == {
        "flows/bad.json": ["unknown_node_type", "invalid_config"],
        "flows/good.json": [],
        "missing.json": ["source_missing"],
        "broken.json": ["invalid_json"],
        "empty": ["source_missing"],
    }
    text = cli("validate", *paths).out
    assert 'did you mean "delay"?' in text
    assert "line 2, column 8" in text


def test_validate_takes_a_bare_graph_and_its_subject_type(cli, wf):
    when = {"field": "subject.total", "op": "gt", "value": 1}
    write("graph.json", chain(node("big", "condition", {"when": when})))
    assert cli("validate", "graph.json", "--subject-type", "order").out == "graph.json: valid\n"
    assert cli("validate", "graph.json").status == 1


def test_validate_finds_a_child_among_the_files_of_a_glob(cli, tmp_path):
    parent = write("flows/a.json", template("parent", PARENT))
    child = write("flows/b.json", template("child", chain()))
    assert cli("validate", parent, child).lines == [f"{parent}: valid", f"{child}: valid"]
    assert not (tmp_path / "home").exists()
    assert cli("validate", parent).status == 1


def test_sync_saves_drafts_and_publishes_when_asked(cli, wf, database_url):
    write("flows/a.json", template("a", chain(), name="First"))
    assert cli("sync", "flows").out == "a: created from flows/a.json\n"
    assert cli("definitions").lines == ["KEY STATUS NAME", "a draft First"]
    assert cli("sync", "flows", "--publish").out == "a: published from flows/a.json\n"
    assert cli("definitions").lines == ["KEY STATUS VERSION NAME", "a active 1 First"]
    assert cli("sync", "flows", "--publish").out == "a: unchanged from flows/a.json\n"


def test_sync_tells_each_fault_once_and_carries_on(cli, wf, caplog):
    publish(wf, "old", chain())
    write("flows/bad.json", template("bad", TWO_FAULTS))
    write("flows/good.json", template("good", chain()))

    result = cli("sync", "flows", "--publish")

    assert (result.status, result.err, caplog.records) == (1, "", [])
    assert result.out.count("unknown_node_type") == 1
    assert result.lines[-2:] == [
        "good: published from flows/good.json",
        "old: untracked, as it has no file in flows",
    ]
    again = cli("sync", "flows", "--publish", "--json").json
    assert [(each["status"], len(each["errors"])) for each in again["results"]] == [
        ("invalid", 2),
        ("unchanged", 0),
    ]
    assert again["untracked"] == ["old"]


def test_an_owners_definitions_are_kept_apart(cli, wf):
    cli("sync", write("a.json", template("a", chain())), "--publish", "--owner", "acme")
    assert cli("definitions").out == "No definitions.\n"
    (listed,) = cli("definitions", "--owner", "acme", "--json").json
    assert (listed["key"], listed["owner"], listed["version"]) == ("a", "acme", 1)
