"""Starting, reading and repairing instances."""

import pytest

from stepwell.workflows.store import history
from tests.support.graphs import chain, graph, node, publish

from .support import WAITING, each


@pytest.fixture
def url(database_url):
    return database_url


def test_a_start_takes_the_header_as_its_key(api):
    first, again = (api.call("POST /instances", {"definition": "waits"}, key="k") for _ in "12")
    assert (first.status_code, again.status_code) == (201, 200)
    assert again.json() == {"id": first.json()["id"], "created": False, "skipped": None}
    assert api.start(key="k") == first.json()["id"]
    both = {"definition": "waits", "key": "other"}
    assert api.refused("POST /instances", both, key="k") == (422, "invalid_argument")


def test_an_instance_has_its_steps_and_its_own_graph(api, wf):
    id = api.start("fails")
    old = wf.definitions.version("fails").graph
    publish(wf, "fails", WAITING)
    found = api.ok(f"GET /instances/{id}")
    assert (found["graph"], found["path"], found["user"]) == (old, ["start", "work"], "ada")
    assert found["steps"][-1]["error"]["code"] == found["failure"]["code"] == "jammed"
    assert (found["escalations"], found["output"]) == ([], {})


def test_lists_page_filter_search_and_count(api, wf):
    publish(wf, "orders", WAITING, "order")
    wf.subjects.put("order", 7, {})
    ids = [api.start(key=7), api.start("orders", subject=["order", 7])]
    ids += [api.start("fails") for _ in range(3)]
    assert each(api.all("/instances")) == ids[::-1]
    assert each(api.all("/instances", status="failed", failure="jammed")) == ids[:1:-1]
    assert each(api.all("/instances", subject_type="order", subject_id=7)) == [ids[1]]
    assert each(api.all("/instances", search="7")) == [ids[1], ids[0]]
    assert each(api.all("/instances", search="7", definition="waits")) == [ids[0]]
    assert each(api.all("/instances", search=ids[3].upper())) == [ids[3]]
    assert api.ok("GET /instances/count", up_to=5) == {"count": 5, "more": False}
    assert api.ok("GET /instances/count", up_to=4) == {"count": 4, "more": True}
    assert api.ok("GET /instances/count", node="pay")["count"] == 2


def test_a_search_finds_once_what_fits_in_two_ways(api, wf):
    wf.subject("invoice")
    for kind in ("order", "invoice"):
        publish(wf, kind, WAITING, kind)
        wf.subjects.put(kind, 7, {})
    ids = []
    for kind, key in (("order", 7), ("invoice", None), ("order", None)):
        ids.append(api.start(kind, subject=[kind, 7], key=key))
    assert each(api.all("/instances", search=7)) == ids[::-1]
    assert each(api.get("/instances?search=7&key=7").json()["items"]) == ids[:1]
    counts = [api.ok("GET /instances/count", search=text)["count"] for text in (7, 8)]
    assert (counts, wf.instances.count(search=7)) == ([3, 0], 3)


def test_events_and_signals_resume_once(api):
    first, second = api.start(), api.start()
    assert api.ok(f"GET /instances/{first}/wait", timeout=0.02)["status"] == "waiting"
    sent = [api.ok(f"POST /instances/{first}/signals", {"event": "paid"}, key="s") for _ in "12"]
    assert each(sent, "created") == [True, False]
    assert api.ok(f"GET /instances/{first}/wait")["status"] == "completed"
    emitted = [api.ok("POST /events", {"event": "paid"}, key="e") for _ in "12"]
    assert each(emitted, "resumed") == [1, 0]
    assert api.ok(f"GET /instances/{second}")["status"] == "completed"
    assert api.refused(f"GET /instances/{first}/wait", timeout=31) == (422, "invalid_request")


def test_a_batch_starts_whole_or_not_at_all(api, wf):
    starts = [{"definition": "waits"}, {"definition": "nothing"}]
    assert api.refused("POST /bulk/start", {"starts": starts}) == (404, "unknown_definition")
    assert wf.instances.count() == 0
    assert each(api.ok("POST /bulk/start", {"starts": starts[:1] * 2}), "created") == [True, True]


def test_children_and_results(api, wf):
    publish(wf, "child", chain())
    fan = node("each", "stepwell.map", {"items": ["a", "b", "c"], "definition": "child"})
    publish(wf, "parent", graph([fan], ["start each", "each completed done", "each failed done"]))
    id = api.start("parent")
    results = api.all(f"/instances/{id}/results")
    assert each(results, "item") == ["a", "b", "c"]
    assert set(each(api.all(f"/instances/{id}/children"))) == set(each(results, "instance_id"))
    assert api.refused(f"GET /instances/{id}/results", cursor="x") == (422, "invalid_argument")


def test_each_repair_is_made_as_the_caller(api, wf):
    waiting, failed, skipped = api.start(), api.start("fails"), api.start("fails")
    wf.broken = False
    publish(wf, "waits", chain(node("money", "wait", {"event": "paid"})))
    assert api.ok(f"POST /instances/{waiting}/pause") == {"changed": True}
    assert api.ok(f"POST /instances/{waiting}/resume") == {"changed": True}
    moved = api.ok(f"POST /instances/{waiting}/move", {"mapping": {"pay": "money"}})["moved"]
    assert (moved["to_version"], moved["to_node"]) == (2, "money")
    api.ok(f"POST /instances/{waiting}/cancel", {"reason": "withdrawn"})
    api.ok(f"POST /instances/{failed}/retry")
    api.ok(f"POST /instances/{skipped}/skip", {"output": {"by": "hand"}})
    assert each(api.all("/instances"), "status") == ["completed", "completed", "cancelled"]
    assert [entry.user for entry in wf.audit.list(instance=waiting)] == ["ada"] * 4
    assert api.refused(f"POST /instances/{failed}/retry") == (409, "instance_not_retryable")


def test_repairs_in_bulk(api, wf):
    ids, failed = [api.start() for _ in range(3)], api.start("fails")
    waits = {"filter": {"definition": "waits"}}
    for nothing in ({}, {"filter": {"paused": False}}):
        assert api.refused("POST /bulk/cancel", nothing) == (422, "invalid_argument")
    assert api.ok("POST /bulk/cancel", {"ids": []})["matched"] == 0
    assert api.ok("POST /bulk/cancel", waits | {"dry": True})["done"] == ids
    assert api.ok("POST /bulk/pause", {"ids": ids[:2]})["done"] == ids[:2]
    assert api.ok("POST /bulk/resume", waits)["done"] == ids[:2]
    refused = api.ok("POST /bulk/retry", {"ids": ids[:1], "filter": {"status": "waiting"}})
    assert refused["refused"][ids[0]]["code"] == "instance_not_retryable"
    assert api.ok("POST /bulk/retry", {"ids": [failed]})["done"] == [failed]
    skip = {"filter": {"definition": "fails", "node": "work"}}
    assert api.ok("POST /bulk/skip", skip)["done"] == [failed]
    publish(wf, "waits", chain(node("pay", "wait", {"event": "settled"})))
    assert each(api.ok("POST /bulk/move", waits)["moves"], "to_version") == [2, 2, 2]


def test_a_bad_cursor_or_subject_is_named_as_such(api):
    for path in ("/instances", f"/instances/{api.start()}/children"):
        for cursor in ("zzz", "z" * 26, "é" * 26):
            refusal = api.call(f"GET {path}", cursor=cursor).json()
            assert (refusal["status"], refusal["code"]) == (422, "invalid_argument")
            assert "the cursor" in refusal["detail"]
    for subject in ({"type": "order", "id": 1}, ["order"], "o1"):
        refusal = api.call("POST /instances", {"definition": "waits", "subject": subject}).json()
        assert refusal["detail"].startswith('body.subject: a subject is ["type", "id"]')


def test_a_look_without_steps_reads_no_history_and_a_wait_reads_it_once(api, monkeypatch):
    run = api.start()
    whole = api.ok(f"GET /instances/{run}")
    reads, runs_of = [], history.runs_of
    monkeypatch.setattr(history, "runs_of", lambda *given: reads.append(1) or runs_of(*given))
    empty = {"steps": [], "escalations": [], "path": [], "output": {}, "graph": {}}
    assert whole["steps"]
    assert (api.ok(f"GET /instances/{run}", steps=False), reads) == (whole | empty, [])
    assert api.ok(f"GET /instances/{run}/wait", timeout=0.1)["steps"] == whole["steps"]
    assert reads == [1]
    api.ok(f"POST /instances/{run}/cancel", {})
    assert api.ok(f"GET /instances/{run}", steps=False)["output"] == {}
