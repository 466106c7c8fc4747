"""Forks, deleting and restoring."""

from datetime import timedelta

from fastapi.testclient import TestClient

from stepwell.workflows.store import definitions
from tests.support.graphs import chain, node, publish, template
from tests.templates.support import WAIT, audited, refused, starts

ON_EVENT = {"trigger": "event", "event": "placed"}


def test_a_deleted_definition_is_hidden_keeps_its_key_and_lets_instances_finish(wf, harness):
    live = wf.start(publish(wf, "flow", chain(WAIT))).id
    harness.drain()
    wf.definitions.delete("flow", user="ada", reason="unused")

    assert wf.definitions.list() == []
    assert [(each.key, each.status) for each in wf.definitions.list(deleted=True)] == [
        ("flow", "deleted")
    ]
    with refused("unknown_definition"):
        wf.start("flow")
    for call in (wf.definitions.get, wf.definitions.activate, wf.definitions.delete):
        with refused("unknown_definition", "is deleted"):
            call("flow")
    with refused("definition_key_taken", "restore"):
        wf.definitions.create("flow")
    (synced,) = wf.definitions.sync(template("flow", chain(), name="New"), publish=True)
    assert (synced.status, synced.report.errors[0].code) == ("failed", "definition_deleted")
    wf.emit("go")
    harness.drain()
    assert wf.instances.get(live).status == "completed"

    restored = wf.definitions.restore("flow", user="bob")
    assert (restored.name, restored.status, wf.start("flow").created) == ("flow", "active", True)
    assert wf.definitions.restore("flow") == restored
    assert audited(wf, "flow")[1:] == [("deleted", "ada", "unused"), ("restored", "bob", None)]


def test_events_and_schedules_start_nothing_while_it_is_deleted(wf, harness):
    publish(wf, "placed", chain(trigger=ON_EVENT))
    publish(wf, "hourly", chain(trigger={"trigger": "schedule", "cron": "@hourly"}))
    for change, started in ((wf.definitions.delete, 0), (wf.definitions.restore, 1)):
        change("placed")
        change("hourly")
        wf.emit("placed")
        harness.travel(timedelta(hours=1))
        assert [wf.instances.count(definition=key) for key in ("placed", "hourly")] == [started] * 2


def test_a_webhook_is_unknown_while_it_is_deleted_and_then_has_its_old_address(app):
    publish(
        app, "hooked", chain(trigger={"trigger": "webhook", "idempotency": {"from": "payload:id"}})
    )
    path = app.hooks.configure("hooked", verify="unsigned").path
    client = TestClient(app.asgi())
    app.definitions.delete("hooked")
    assert client.post(path, json={"id": 1}).status_code == 404
    app.definitions.restore("hooked")
    assert client.post(path, json={"id": 1}).status_code == 202


def test_it_comes_back_as_it_was_unless_its_graph_is_no_longer_valid(app):
    hooked = chain(trigger={"trigger": "webhook", "endpoint": "erp"})
    app.definitions.create("draft")
    app.definitions.retire(publish(app, "retired", chain()))
    keys = ["draft", "retired", publish(app, "hooked", hooked)]
    for key in keys:
        app.definitions.delete(key)
    publish(app, "successor", hooked)
    assert [app.definitions.restore(key).status for key in keys] == ["draft", "retired", "retired"]


def test_a_child_is_kept_while_a_parent_may_still_start_it(wf, harness):
    publish(wf, "helper", chain())
    publish(wf, "mentions", chain(node("a", "t.any", {"definition": "helper"})))
    publish(wf, "parent", chain(WAIT, starts("helper")))
    with refused("definition_in_use", "started by parent,"):
        wf.definitions.delete("helper")
    live = wf.start("parent").id
    publish(wf, "parent", chain())
    with refused("definition_in_use"):
        wf.definitions.delete("helper")

    wf.definitions.delete("helper", force=True)
    wf.emit("go")
    harness.drain()
    assert wf.instances.get(live).failure.code == "unknown_definition"
    wf.definitions.restore("helper")
    wf.definitions.delete("helper")


def test_a_paused_definition_is_not_deleted(app):
    publish(app, "flow", chain())
    with app.runtime.transaction() as tx:
        definitions.change(tx, definitions.get(tx, "flow", "").id, paused_at=tx.now())
    assert app.definitions.get("flow").paused
    with refused("definition_in_use", "resume"):
        app.definitions.delete("flow", force=True)


def test_a_fork_replaces_the_app_wide_definition_from_its_publish_until_its_deletion(wf, harness):
    acme, original = wf.for_owner("acme"), chain(node("shared", "t.any"), trigger=ON_EVENT)
    publish(wf, "flow", original)
    wf.definitions.save_draft("flow", chain(node("unreleased", "t.any")))

    def step_taken():
        (run,) = acme.emit("placed").started
        harness.drain()
        return wf.instances.get(run).path[1]

    forked = acme.definitions.fork("flow", user="ada")
    assert (forked.owner, forked.status, step_taken()) == ("acme", "draft", "shared")
    assert acme.definitions.export("flow")["graph"] == original
    publish(acme, "flow", chain(node("own", "t.any"), trigger=ON_EVENT))
    assert step_taken() == "own"
    acme.definitions.delete("flow")
    assert step_taken() == "shared"
    with refused("definition_key_taken", "restore"):
        acme.definitions.fork("flow")
    acme.definitions.restore("flow")
    assert step_taken() == "own"
    assert ("forked", "ada", None) in audited(wf, "flow")


def test_only_a_published_app_wide_definition_is_forked_and_only_for_an_owner(app):
    app.definitions.create("draft")
    publish(app, "theirs", chain(), owner="other")
    with refused("nothing_to_fork"):
        app.definitions.fork("draft", "acme")
    with refused("unknown_definition"):
        app.definitions.fork("theirs", "acme")
    with refused("invalid_argument", "owner"):
        app.definitions.fork("draft")


def test_starting_a_deleted_definition_says_to_restore_it(app):
    app.definitions.delete(publish(app, "flow", chain()))
    app.definitions.delete(publish(app, "own", chain(), owner="acme"), owner="acme")

    for key, owner in (("flow", None), ("flow", "acme"), ("own", "acme")):
        with refused("unknown_definition", "is deleted; restore it"):
            app.start(key, owner=owner)
    with refused("unknown_definition", 'no definition "own" for the owner "globex"$'):
        app.start("own", owner="globex")
