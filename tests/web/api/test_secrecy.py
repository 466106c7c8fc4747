"""What only operators, or only the application, may read."""

import pytest

from tests.support.graphs import chain, graph, node, publish

from .support import WAITING

SECRET = "hunter2-swordfish"


@pytest.fixture
def url(sqlite_url):
    return sqlite_url


def test_only_operators_see_secret_looking_values(api, client_of, wf):
    wf.step("shop.login")(lambda ctx: {"api_key": SECRET, "echo": f"got {SECRET}", "count": 3})
    wf.subject("account", fields={"password": "string"})
    wf.subjects.put("account", 1, {"password": SECRET})
    publish(wf, "child", chain(node("login", "shop.login")))
    each = node("each", "stepwell.map", {"definition": "child", "items": [{"password": SECRET}]})
    edges = ["start each", "each completed done", "each failed done"]
    publish(wf, "parent", graph([each], edges))
    publish(wf, "hears", chain(trigger={"trigger": "event", "event": "paid"}))
    parent, child = api.start("parent"), api.start("child")
    (heard,) = wf.emit("paid", {"card": {"access_token": SECRET}}).started

    author = client_of("author")
    for path in (
        "/instances",
        f"/instances/{heard}",
        f"/instances/{child}",
        f"/instances/{child}/wait",
        f"/instances/{parent}/children",
        f"/instances/{parent}/results",
        "/subjects/account/1",
    ):
        assert SECRET in api.get(path).text, path
        hidden = author.get(path).text
        assert "[redacted]" in hidden, path
        assert SECRET not in hidden, path
    login = author.ok(f"GET /instances/{child}")["steps"][1]
    assert login["output"] == {"api_key": "[redacted]", "echo": "got [redacted]", "count": 3}


def test_the_overview_hides_them_too(api, client_of, wf, monkeypatch):
    publish(wf, "hears", chain(trigger={"trigger": "event", "event": "paid"}))
    started = wf.emit("paid", {"password": SECRET}).started
    monkeypatch.setattr(
        "stepwell.workflows.operations.observability.queries.overview.longest_overdue",
        lambda *_: started,
    )
    assert SECRET in api.get("/overview").text
    (late,) = client_of("viewer").ok("GET /overview")["longest_overdue"]
    assert late["trigger"]["payload"] == {"password": "[redacted]"}


def test_an_owner_cannot_dry_run_the_applications_draft(client_of, wf):
    acme, trial = client_of("author", "acme"), {"definition": "plan"}
    wf.definitions.create("plan", graph=WAITING)
    for line in ("POST /graphs/dry-run", "POST /graphs/explore"):
        assert acme.refused(line, trial) == (404, "unknown_definition")
    wf.definitions.publish("plan")
    assert acme.ok("POST /graphs/dry-run", trial)["started"]
