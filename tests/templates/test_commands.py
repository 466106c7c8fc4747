import json
from pathlib import Path

from stepwell.cli.dev import _stamps
from stepwell.workflows.language import yamltext
from tests.cli.conftest import _own_folder, cli, wf
from tests.support.graphs import chain, node, publish, template
from tests.templates.support import WAIT, audited, starts

__all__ = ["_own_folder", "cli", "wf"]

PACK = chain(node("pack", "shop.pack", {"label": "křehké"}))


def test_a_definition_is_published_compared_and_rolled_back(cli, wf):
    wf.start(publish(wf, "flow", chain(WAIT)))
    wf.definitions.save_draft("flow", PACK)
    assert cli("overlay", "flow").lines[1:] == ["NODE RUNNING WAITING FAILED", "wait 0 1 0"]
    assert cli("diff", "flow").lines[:3] == [
        "From version 1 to version 2:",
        "+ node pack",
        "- node wait",
    ]
    assert cli("diff", "flow", "draft", 1, "--json").json["from"] == 2
    assert "draft_conflict" in cli("publish", "flow", "--checksum", "stale").err
    by = ("--user", "ada", "--reason", "why")

    assert cli("publish", "flow", *by).out == "Published version 2 of flow.\n"
    assert (
        cli("rollback", "flow", *by).out
        == "Published the graph of version 1 as version 3 of flow.\n"
    )
    assert cli("retire", "flow", *by, "--json").json["status"] == "retired"
    assert cli("activate", "flow", *by, "--json").json["status"] == "active"
    assert cli("fork", "flow", *by, "--owner", "acme", "--json").json["owner"] == "acme"
    assert cli("delete", "flow", *by).status == 0
    assert cli("definitions", "--deleted").lines[1] == "flow deleted 3 flow"
    assert cli("restore", "flow", *by).out == "Restored flow, as active.\n"

    assert [line.split()[1] for line in cli("versions", "flow").lines[2:]] == [
        "superseded",
        "published",
    ]
    actions = ["published", "rolled_back", "retired", "activated", "forked", "deleted", "restored"]
    assert audited(wf, "flow")[1:] == [(action, "ada", "why") for action in actions]


def test_an_export_is_the_same_in_either_format_and_a_file_is_compared_with_the_stored(cli, wf):
    publish(wf, "flow", PACK)
    Path("printed.yml").write_text(cli("export", "flow", "--yaml").out, "utf-8")
    for name in ("a.json", "a.yaml"):
        assert cli("export", "flow", "--version", 1, "-o", name).out == f"Wrote {name}.\n"
    for name in ("a.json", "a.yaml", "printed.yml"):
        assert cli("diff", name, "--exit-code")[:2] == (
            0,
            f"No difference between version 1 and {name}.\n",
        )
    assert cli("export", "flow").json["graph"] == PACK

    publish(wf, "flow", chain(node("pack", "shop.pack")))
    result = cli("diff", "a.yaml", "--exit-code")
    assert (result.status, result.lines[1:]) == (1, ["~ node pack: /label"])
    assert "unwritable_file" in cli("export", "flow", "-o", "nowhere/a.json").err
    assert cli("export", "flow", "--yaml", "-o", "a.json").status == 2


def test_an_import_lists_its_flags_and_they_are_resolved(cli, wf):
    post = node("post", "webhook", {"endpoint": "erp", "event": "e"})
    Path("a.yaml").write_text(yamltext.dump(template("flow", chain(post, starts("absent")))))
    lines = cli("import", "a.yaml", "--owner", "acme").lines
    first, second = cli("flags", "flow", "--owner", "acme", "--json").json

    assert lines[0] == "Imported a.yaml as the draft flow."
    assert lines[-1] == f"{second['node']} /config/definition definition"
    refusal = cli("publish", "flow", "--owner", "acme")
    assert refusal.status == 1
    assert refusal.err.splitlines()[-1].startswith("  unresolved_import_reference at node")
    assert cli("resolve", "flow", "--owner", "acme").status == 2
    assert cli("resolve", "flow", first["node"], "--owner", "acme", "--json").json == [second]
    assert cli("resolve", "flow", "--all", "--owner", "acme").out == "No open flags.\n"


def test_faults_are_shown_by_file_and_line_and_a_dry_sync_stores_nothing(cli, wf):
    Path("flows").mkdir()
    Path("flows/a.yml").write_text(yamltext.dump(template("a", PACK)), "utf-8")
    Path("flows/b.json").write_text('{"a": 1,\n "a": 2}')
    Path("flows/c.yaml").write_text("")
    Path("bare.json").write_text(json.dumps({"$schema": "x"} | chain(node("a", "dealy")), indent=1))

    result = cli("sync", "flows", "--publish", "--dry")

    assert (result.status, result.lines[0]) == (1, "a: published from flows/a.yml")
    assert result.lines[2].startswith("flows/b.json:2: error: invalid_json")
    assert result.lines[4].startswith("flows/c.yaml:1: error: invalid_template")
    assert wf.definitions.list() == []
    assert (
        cli("validate", "bare.json").lines[1].startswith("bare.json:15: error: unknown_node_type")
    )
    assert cli("validate", "bare.json", "--json").json[0]["errors"][0]["line"] == 15
    assert len(_stamps(Path("flows"))) == 3
