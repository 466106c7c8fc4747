"""Definitions, templates, trials and what an editor is offered."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.graphs import chain, node, publish, template

from .support import FAILING, HOURLY, WAITING, each


def placed(x):
    return chain(node("pay", "wait", {"event": "paid"}, ui={"x": x, "y": 0}))


def test_a_definition_from_creation_to_deletion(api):
    def status():
        found = api.ok("GET /definitions/new")
        return found["status"], found["paused"]

    assert api.ok("POST /definitions", {"key": "new"})["status"] == "draft"
    for graph in (WAITING, FAILING):
        seen = api.ok("GET /definitions/new")["latest"]["checksum"]
        saved = api.ok("PUT /definitions/new/draft", {"graph": graph, "expected_checksum": seen})
        api.ok("POST /definitions/new/publish", {"expected_checksum": saved["checksum"]})
    assert api.ok("GET /definitions/new/diff")["nodes"]["added"] == ["work"]
    assert api.ok("POST /definitions/new/rollback")["graph"] == WAITING
    assert each(api.all("/definitions/new/versions"), "number") == [3, 2, 1]
    assert api.ok("GET /definitions/new/versions/2")["graph"] == FAILING
    for action, after in {
        "retire": ("retired", False),
        "activate": ("active", False),
        "pause": ("active", True),
        "resume": ("active", False),
    }.items():
        api.ok(f"POST /definitions/new/{action}")
        assert status() == after
    assert api.ok("POST /definitions/new/fork", owner="acme")["owner"] == "acme"
    api.ok("DELETE /definitions/new")
    assert each(api.all("/definitions", deleted=True), "key") == ["new"]
    api.ok("POST /definitions/new/restore")
    assert each(api.all("/definitions"), "key") == ["fails", "new", "waits"]


def test_a_stale_write_is_refused_though_only_a_position_changed(api):
    def save(x, seen):
        return api.call("PUT /definitions/waits/draft", {"graph": placed(x)} | seen)

    published = api.ok("GET /definitions/waits")["published"]["checksum"]
    stale = {"expected_checksum": save(1, {"expected_checksum": published}).json()["checksum"]}
    current = save(2, stale).json()["checksum"]
    assert (save(3, stale).status_code, save(3, {}).status_code) == (409, 422)
    assert api.refused("POST /definitions/waits/publish", stale) == (409, "draft_conflict")
    assert api.refused("DELETE /definitions/waits/draft", **stale) == (409, "draft_conflict")
    assert api.ok("GET /definitions/waits/versions/draft")["graph"] == placed(2)
    api.ok("DELETE /definitions/waits/draft", expected_checksum=current)
    assert api.ok("GET /definitions/waits")["latest"]["status"] == "published"


def test_an_unsaved_graph_is_tried_with_no_effect(api, wf):
    before = len(wf.audit.list())
    report = api.ok("POST /graphs/validate", {"graph": chain(node("x", "nothing"))})
    assert (report["valid"], report["errors"][0]["node"]) == (False, "x")
    run = api.ok("POST /graphs/dry-run", {"graph": FAILING})
    assert each(run["path"], "node") == ["start", "work", "done"]
    timed = chain(node("pay", "wait", {"event": "paid", "timeout": "PT1H"}))
    explored = api.ok("POST /graphs/explore", {"graph": timed})
    assert (explored["branches_at"], len(explored["runs"])) == ("pay", 2)
    assert api.ok("POST /graphs/dry-run", {"definition": "waits"})["ended_by"] == "end"
    diff = api.ok("POST /definitions/waits/diff", {"graph": FAILING})
    assert (diff["from"], diff["to"], diff["nodes"]["removed"]) == (1, None, ["pay"])
    assert "work" in api.ok("POST /graphs/draw", {"graph": FAILING})["text"]
    assert api.ok("GET /pictures/waits", format="dot")["text"].startswith("digraph")
    assert (wf.calls, wf.instances.count(), len(wf.audit.list())) == ([], 0, before)


def test_the_overlay_counts_each_node(api):
    api.start(), api.start()
    nodes = api.ok("GET /definitions/waits/overlay")["nodes"]
    assert nodes == [{"node": "pay", "running": 0, "waiting": 2, "failed": 0}]


def test_templates_go_out_and_come_in(api):
    exported = api.ok("GET /definitions/waits/export")
    yaml = {"text": api.call("GET /definitions/waits/export.yaml").text, "format": "yaml"}
    parsed = api.ok("POST /templates/parse", yaml)
    assert parsed.pop("exported_at") >= exported.pop("exported_at")
    assert parsed == exported
    assert api.ok("POST /templates/check", yaml)["report"]["valid"]
    assert api.ok("POST /templates/import", yaml)["key"] == "waits-2"
    synced = api.ok("POST /templates/sync", {"template": template("a", WAITING), "publish": True})
    assert (synced["status"], "file" in synced) == ("published", False)
    assert api.refused("POST /templates/parse", yaml | {"text": "a: ["}) == (422, "invalid_yaml")


def test_a_sync_with_a_checksum_replaces_only_the_draft_that_was_read(api):
    api.ok("POST /templates/sync", {"template": template("a", WAITING)})
    read = api.ok("GET /definitions/a")["latest"]
    mine = {"template": template("a", chain()), "expected_checksum": read["checksum"]}
    read["graph"]["nodes"][0]["ui"] = {"x": 8, "y": 0}
    save = {"graph": read["graph"], "expected_checksum": read["checksum"]}
    theirs = api.ok("PUT /definitions/a/draft", save)["checksum"]
    for dry in (True, False):
        assert api.refused("POST /templates/sync", mine | {"dry": dry}) == (409, "draft_conflict")
    assert api.ok("GET /definitions/a")["latest"]["checksum"] == theirs
    assert api.ok("POST /templates/sync", mine | {"expected_checksum": theirs})["overwrote_draft"]


def test_flags_are_listed_and_resolved(api):
    tells = chain(node("tell", "webhook", {"endpoint": "crm", "event": "told"}))
    api.ok("POST /templates/import", {"template": template("tells", tells)})
    assert api.ok("GET /definitions/tells/flags")
    assert api.ok("POST /definitions/tells/flags/resolve") == []


@pytest.mark.parametrize(
    "line",
    [f"POST /templates/{name}" for name in ("import", "sync", "check", "parse")]
    + [f"POST /graphs/{name}" for name in ("dry-run", "explore", "draw", "validate")]
    + ["POST /definitions/waits/diff"],
)
def test_no_text_names_a_file(api, tmp_path, line):
    file = tmp_path / "private.json"
    file.write_text(json.dumps(template("private", WAITING)))
    path = str(file)
    bodies = [path, {"text": json.dumps(path)}, {"text": path, "format": "yaml"}]
    bodies += [{name: path} for name in ("template", "graph", "definition")]
    for body in [*bodies, {"graph": WAITING, "before": path}]:
        assert api.call(line, body).status_code == 422


def test_schedules(api, wf):
    publish(wf, "hourly", HOURLY)
    since = "2030-01-01T00:30:00Z"
    times = ["2030-01-01T01:00:00Z", "2030-01-01T02:00:00Z"]
    assert api.ok("GET /definitions/hourly/schedule", count=2, since=since) == times
    assert api.ok("POST /graphs/schedule", {"graph": HOURLY, "count": 2, "since": since}) == times
    now = datetime.now(UTC) - timedelta(days=1)
    period = {"since": str(now - timedelta(hours=3)), "until": str(now)}
    started = api.ok("POST /definitions/hourly/backfill", period)["started"]
    assert len(started) == 3
    assert each(api.all("/definitions/hourly/slots"), "at") == started[::-1]


def test_what_an_editor_is_offered(api, client_of, wf):
    wf.form("leave", {"type": "object"})
    wf.notification("shipped", title="Shipped")
    wf.secret("key", "well-hidden", hosts=["example.invalid"])
    wf.calendars.put("desk", {"mon": ["08:00-17:00"]}, owner="other")
    wf.allow_step(lambda type, owner: type != "shop.work")
    acme = client_of("viewer", "acme")
    choices, own = api.ok("GET /catalogue/choices"), acme.ok("GET /catalogue/choices")
    assert choices["subject_types"][0]["fields"] == [
        {"name": "total", "type": "decimal", "label": "Total", "options": None, "writable": True}
    ]
    assert each(choices["owner_fields"], "name") == ["plan"]
    assert (choices["forms"], choices["secrets"]) == ({"leave": {"type": "object"}}, ["key"])
    assert "shipped" in choices["notifications"]
    assert choices["calendars"] == ["opening_hours:desk"]
    assert own["secrets"] == own["calendars"] == own["definitions"] == []
    assert api.ok("GET /catalogue") == wf.catalogue.export()
    assert "shop.work" not in each(acme.ok("GET /catalogue")["types"], "key")
    for name in ("graph", "template", "definitions", "editor"):
        assert api.ok(f"GET /schemas/{name}") == getattr(wf.schema, name)()
