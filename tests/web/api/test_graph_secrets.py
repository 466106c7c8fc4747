"""A secret that is written into a graph is seen only by those who may edit the graph."""

import json

import pytest

from stepwell import StepwellError
from stepwell.workflows.language.jsondata import checksum
from tests.support.graphs import chain, node, publish

KEY = "live-" + "4f9a77c1"
CONFIG = {"api_key": KEY, "region": "eu", "password": {"ref": "trigger.word"}}
FILTER = {"field": "trigger.api_key", "op": "equals", "value": KEY}
CALLING = chain(node("call", "shop.call", CONFIG), trigger={"trigger": "event", "event": "go"})
WAITING = chain(node("hold", "wait", {"event": "paid", "where": FILTER}))
FIELDS = {"password": {"type": "string", "title": "Your password", "default": KEY}}
DRAFT = chain(
    node("a", "stepwell.http", {"url": f"https://u:{KEY}@a.invalid/?access_token={KEY}"}),
    node("b", "stepwell.http", {"headers": {"Authorization": KEY, "Cookie": {"secret": "shop"}}}),
    node("c", "not.known", {"deep": [{"credentials": {"pin": KEY}}], "auth": f"Bearer {KEY}"}),
    node("d", "set_field", {"field": "subject.password", "value": KEY}),
    node("e", "condition", {"when": FILTER}, escalations=[{"actions": [{"secret": KEY}]}]),
    node("f", "stepwell.form", {"schema": {"properties": FIELDS}}),
    trigger={"trigger": "manual", "inputs": [{"name": "token", "default": KEY}]},
)


@pytest.fixture
def runs(wf):
    """One of acme's that has failed and one that waits, both of app-wide definitions."""
    wf.step("shop.call")(lambda ctx: ctx.fail("refused", f"{ctx.config['api_key']} is unknown"))
    publish(wf, "call", CALLING)
    wf.emit("go", owner="acme")
    wf.start(publish(wf, "hold", WAITING), owner="acme")
    return [each.id for each in wf.instances.list()]


def showing(client, paths):
    answers = {path: client.get(path) for path in paths}
    assert [path for path, answer in answers.items() if answer.status_code != 200] == []
    return [path for path, answer in answers.items() if KEY in answer.text]


def of_instances(runs):
    each = ("/instances/{}", "/instances/{}/wait?timeout=0", "/pictures/{}")
    return ["/instances", "/overview", *(path.format(run) for run in runs for path in each)]


@pytest.mark.parametrize("role", ["viewer", "approver"])
def test_no_route_shows_it_below_an_author(wf, client_of, runs, role):
    wf.definitions.save_draft("call", DRAFT)
    graphs = ["", "/versions", "/versions/1", "/versions/draft", "/export", "/export.yaml"]
    graphs = [f"/definitions/call{path}" for path in (*graphs, "/export?version=draft")]
    graphs.append("/shared-definitions/call?owner=acme")
    others = ["/definitions/call/diff", "/pictures/call", "/pictures/call?version=draft"]
    assert showing(client_of(role), [*graphs, *others, *of_instances(runs)]) == []
    assert showing(client_of("author"), graphs) == graphs


def test_a_viewer_sees_all_the_rest(wf, client_of, runs):
    wf.definitions.save_draft("call", DRAFT)
    seen = client_of("viewer").ok("GET /definitions/call")
    assert seen["published"]["graph"]["nodes"][1]["config"] == CONFIG | {"api_key": "[redacted]"}
    assert seen["latest"]["graph"] == json.loads(json.dumps(DRAFT).replace(KEY, "[redacted]"))


def test_a_viewer_cannot_test_a_guess(client_of, runs):
    viewer = client_of("viewer")
    for path in ("/definitions/call", "/definitions/call/export"):
        assert checksum(CALLING) not in viewer.get(path).text
    wrong = json.loads(json.dumps(CALLING).replace(KEY, "a guess"))
    right, other = (
        viewer.ok("POST /definitions/call/diff", {"graph": g}) for g in (CALLING, wrong)
    )
    assert (right, right["from"]) == (other, 1)
    assert client_of("author").ok("POST /definitions/call/diff", {"graph": CALLING})["identical"]


def test_an_owners_people_never_see_the_applications(wf, client_of, runs):
    theirs = client_of("operator", "acme")
    paths = ["/shared-definitions/call", "/export?owner=acme", *of_instances(runs)]
    assert showing(theirs, paths) == []
    for route in ("dry-run", "explore"):
        tried = json.dumps(theirs.ok(f"POST /graphs/{route}", {"definition": "call"}))
        assert ('"region": "eu"' in tried, KEY in tried) == (True, False)

    theirs.ok("POST /definitions/call/fork")
    draft = theirs.ok("GET /definitions/call")["latest"]
    assert draft["graph"]["nodes"][1]["config"] == CONFIG | {"api_key": None}
    assert [(flag["node"], flag["path"]) for flag in draft["review_flags"]] == [
        ("call", "/config/api_key")
    ]
    wf.definitions.save_draft("call", CALLING, owner="acme")
    assert showing(theirs, ["/definitions/call"]) == ["/definitions/call"]  # their own


def test_a_hidden_copy_cannot_be_saved_over_the_real_value(wf, api, client_of, runs):
    exported = client_of("viewer").ok("GET /definitions/call/export")
    body = {"graph": exported["graph"], "expected_checksum": checksum(CALLING)}
    assert api.refused("PUT /definitions/call/draft", body) == (409, "hidden_value")
    assert api.ok("POST /templates/sync", {"template": exported})["status"] == "failed"
    renamed = json.loads(json.dumps(exported["graph"]).replace('"call"', '"ring"'))
    with pytest.raises(StepwellError, match="hidden_value"):
        wf.definitions.save_draft("call", renamed)
    assert [each.graph for each in wf.definitions.versions("call")] == [CALLING]
    wf.definitions.save_draft("waits", exported["graph"])  # where it replaces no secret


def test_publishing_points_to_wf_secret_and_the_graph_still_runs(wf, caplog):
    wf.step("shop.call")(lambda ctx: {"length": len(ctx.config["api_key"])})
    (issue,) = wf.validate(CALLING).issues
    assert (issue.code, issue.node, issue.path) == ("literal_credential", "call", "/api_key")
    assert "wf.secret()" in issue.message
    wf.definitions.create("call", graph=CALLING)
    wf.definitions.publish("call")
    assert ("wf.secret()" in caplog.text, KEY in caplog.text) == (True, False)
    wf.emit("go")
    assert wf.instances.list()[0].steps[1].output == {"length": len(KEY)}
