import random
from datetime import timedelta

import pytest
from sqlalchemy import event

from stepwell import StepwellError
from stepwell.workflows.features.fanout import visits
from tests.support.graphs import chain, graph, node, publish

from .conftest import child
from .support import ITEMS, fanning, left, statuses


def go(wf, harness, run, *indexes):
    for index in indexes:
        wf.signal(wf.instances.results(run)[index].instance_id, "go")
        harness.drain()


def test_results_are_in_item_order_whatever_order_children_end_in(
    database_url, wf, harness, run_map
):
    items = ["wait-a", {"sku": 7}, None, "wait-b"]
    run = run_map(items, input={"shared": 1})
    assert statuses(wf, run) == ["running", "completed", "completed", "running"]
    assert "for its children to end" in wf.instances.get(run).summary

    go(wf, harness, run, 3, 0)

    got = [{"got": {"shared": 1, "item": item, "index": n}} for n, item in enumerate(items)]
    counts = {"count": 4, "completed": 4, "failed": 0}
    assert left(wf, run) == (
        "completed",
        {"results": got, "truncated": False, "failures": [], **counts},
    )


@pytest.mark.parametrize("seed", range(3))
def test_as_many_run_as_the_concurrency_allows_and_no_more(wf, harness, run_map, seed):
    chance = random.Random(seed)
    limit, items = chance.randint(1, 4), chance.choices(["wait", "wait", "bad", "quick"], k=12)
    run = run_map(items, concurrency=limit, on_failure="continue")

    while running := wf.instances.results(run, status="running"):
        active = [each for each in wf.instances.list(parent=run) if not each.ended_at]
        assert len(active) == len(running) <= limit
        assert len(running) == limit or "not_started" not in statuses(wf, run)
        go(wf, harness, run, chance.choice(running).index)

    assert statuses(wf, run) == ["failed" if each == "bad" else "completed" for each in items]
    assert wf.instances.count(parent=run) == len(items)
    harness.assert_completed(run)


def test_ten_run_at_once_by_default(wf, run_map):
    assert statuses(wf, run_map(["wait"] * 12)) == ["running"] * 10 + ["not_started"] * 2


@pytest.mark.parametrize("settings", [{"dispatch": "broker"}, {"dispatch": "inline"}])
def test_more_than_one_wait_check_starts_are_all_made(wf, run_map, monkeypatch):
    monkeypatch.setattr(visits, "_STARTS_AT_ONCE", 2)
    assert statuses(wf, run_map(["wait"] * 6, concurrency=5)).count("running") == 5


def test_no_items_complete_at_once(database_url, wf, run_map):
    outcome, output = left(wf, run_map([]))
    assert (outcome, output["results"], output["count"]) == ("completed", [], 0)


def test_items_that_are_no_list_or_too_many_fail_the_step(wf, harness, monkeypatch):
    publish(wf, "parent", fanning())
    for items in (None, "abc", {"a": 1}):
        harness.assert_failed(start(wf, items), code="invalid_items")
    monkeypatch.setattr(visits, "MAX_ITEMS", 2)
    harness.assert_failed(start(wf, [1, 2, 3]), code="too_many_items")
    assert wf.instances.count(definition="child") == 0


def start(wf, items):
    return wf.start("parent", input={"items": items}).id


def test_a_failure_stops_the_rest_by_default(database_url, wf, run_map):
    run = run_map(["ok", "wait", "bad", "never"], concurrency=2)

    assert statuses(wf, run) == ["completed", "cancelled", "failed", "not_started"]
    outcome, output = left(wf, run)
    _, stopped, failed, _ = wf.instances.results(run)
    assert (outcome, output["results"][1:], output["failed"]) == ("failed", [None] * 3, 1)
    assert output["failures"] == [
        {"index": 2, "instance": failed.instance_id, "code": "broken", "message": "bad is broken"}
    ]
    assert wf.instances.get(stopped.instance_id).cancel_reason == "sibling_failed"


def test_a_child_that_does_not_start_is_its_items_failure(wf, harness, run_map):
    inputs = [{"name": "item", "type": "integer", "required": True}]
    even = {"field": "input.item", "op": "in", "value": [2, 4]}
    publish(wf, "picky", child(inputs=inputs, condition=even))

    run = run_map([2, "x", 3, "4"], definition="picky", on_failure="continue")

    outcome, output = left(wf, run)
    assert outcome == "failed"
    assert output["results"] == [{"got": {"item": 2}}, None, None, {"got": {"item": 4}}]
    assert [(each["code"], each["instance"]) for each in output["failures"]] == [
        ("invalid_trigger_input", None),
        ("child_not_started", None),
    ]
    wf.definitions.retire("picky")
    retired = start(wf, [2, 4])
    harness.drain()
    assert {each.failure.code for each in wf.instances.results(retired)} == {
        "definition_not_active"
    }


@pytest.mark.parametrize("lacking", ["subject type", "form", "version"])
def test_a_worker_that_lacks_what_a_child_needs_fails_no_item(wf, harness, monkeypatch, lacking):
    fields = {"item": {"type": "string"}, "index": {"type": "integer"}}
    wf.form("order", {"type": "object", "properties": fields})

    def unreadable(document, owner):
        raise ValueError("a later release published it")

    wf.subjects.put("ticket", "wait", {})
    wf.subjects.put("ticket", "ok", {})
    publish(wf, "about", child(form="order"), "ticket")
    config = {"subject": "item", "concurrency": 1, "on_failure": "continue"}
    publish(wf, "parent", fanning(definition="about", **config))
    run = start(wf, ["wait", "ok"])
    harness.drain()
    (first,) = wf.instances.results(run, status="running")
    wf.instances.pause(run)
    go(wf, harness, run, first.index)
    wf.instances.resume(run)

    with monkeypatch.context() as older:
        if lacking == "subject type":
            older.delitem(wf.runtime.subjects.types, "ticket")
        elif lacking == "form":
            older.delitem(wf.runtime.forms, "order")
        else:
            older.setattr(wf.runtime, "compile", unreadable)
            for version_id, program in list(wf.runtime._programs.items()):
                if "work" in program.graph.nodes:
                    older.delitem(wf.runtime._programs, version_id)
        harness.drain()
    assert statuses(wf, run)[1] == "not_started"
    harness.travel(timedelta(minutes=1))

    assert (left(wf, run)[0], statuses(wf, run)) == ("completed", ["completed"] * 2)


def test_a_child_cancelled_or_erased_by_hand_is_a_failure(database_url, wf, harness, run_map):
    for ticket in "abc":
        wf.subjects.put("ticket", f"wait-{ticket}", {})
    publish(wf, "about", child(), "ticket")
    items = ["wait-a", "wait-b", "wait-c", "absent", None]
    run = run_map(items, definition="about", subject="item", on_failure="continue")
    first, _, last, *_ = wf.instances.results(run)
    assert wf.instances.get(last.instance_id).subject == ("ticket", "wait-c")

    wf.instances.cancel(first.instance_id, "not needed")
    wf.erase(subject=("ticket", "wait-b"))
    go(wf, harness, run, 2)

    assert [each.failure and each.failure.code for each in wf.instances.results(run)] == [
        "child_cancelled",
        "child_missing",
        None,
        "subject_missing",
        "subject_missing",
    ]


def test_a_child_retried_while_the_map_waits_counts_by_its_new_end(
    database_url, wf, harness, run_map
):
    wf.broken.append("wait-late")
    run = run_map(["bad", "wait-late", "wait"], on_failure="continue")
    wf.broken.clear()
    for each in wf.instances.results(run, status="failed"):
        wf.instances.retry(each.instance_id)

    go(wf, harness, run, 2)
    assert statuses(wf, run) == ["completed", "running", "completed"]
    go(wf, harness, run, 1)

    outcome, output = left(wf, run)
    assert (outcome, output["completed"], output["failures"]) == ("completed", 3, [])


def test_cancelling_stops_every_child_and_starts_no_more(database_url, wf, harness, run_map):
    publish(wf, "inner", fanning(items=["wait", "wait"]))
    run = run_map([1, 2, 3], definition="inner", concurrency=2)

    wf.instances.cancel(run)

    assert [each.status for each in wf.instances.list()] == ["cancelled"] * 7
    harness.drain()
    assert statuses(wf, run) == ["cancelled", "cancelled", "not_started"]
    assert wf.instances.count() == 7


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_cancel_during_a_wait_check_leaves_no_child(database_url, wf, harness, monkeypatch):
    publish(wf, "parent", fanning())
    run, start_item, made = start(wf, ["wait"]), visits.start_item, []

    def overtaken(*arguments):
        made.append(start_item(*arguments))
        wf.instances.cancel(run)
        return made[0]

    monkeypatch.setattr(visits, "start_item", overtaken)
    harness.drain()

    assert len(made) == 1
    assert [(each.id, each.status) for each in wf.instances.list()] == [(run, "cancelled")]


def test_neither_a_wait_check_nor_a_cancel_reads_the_children_that_have_ended(wf, harness):
    """SQLite counts the operations of its virtual machine."""
    operations = []

    @event.listens_for(wf.runtime.database.engine(), "before_cursor_execute")
    def count(connection, cursor, *_):
        cursor.connection.set_progress_handler(lambda: operations.append(1), 10)

    def cost(ended):
        run = start(wf, [0] * ended + ["wait"] * 3)
        harness.drain()
        first = wf.instances.results(run, status="running")[0]
        operations.clear()
        wf.signal(first.instance_id, "go")
        harness._queue.drain()
        wf.instances.cancel(run)
        spent = len(operations)
        assert wf.instances.results(run, after=ended - 1)[0].status == "completed"
        return spent

    publish(wf, "parent", fanning())
    few = cost(1)
    assert 0 < cost(150) < few * 1.2


def test_a_skip_cancels_the_running_children_at_once(database_url, wf, harness, run_map):
    run = run_map(["ok", "wait", "wait"], concurrency=1)

    wf.instances.skip(run, "completed")

    assert statuses(wf, run) == ["completed", "cancelled", "not_started"]
    harness.assert_completed(run)
    assert [each.status for each in wf.instances.list(parent=run)] == ["cancelled", "completed"]


def test_a_paused_map_starts_no_child(wf, harness, run_map):
    run = run_map(["wait", "ok"], concurrency=1)
    wf.instances.pause(run)
    go(wf, harness, run, 0)
    assert wf.instances.count(parent=run) == 1

    wf.instances.resume(run)
    harness.assert_completed(run)


def test_a_parent_that_failed_while_waiting_goes_on_after_a_retry(wf, harness, run_map):
    allowed = [True]
    wf.authorize(lambda actor, ability, ctx: ability != "stepwell.map" or allowed[0])
    run = run_map(["wait", "wait", "ok"], concurrency=2)
    allowed[0] = False
    go(wf, harness, run, 0, 1)
    harness.assert_failed(run, code="authorization_denied")

    allowed[0] = True
    wf.instances.retry(run)

    harness.assert_completed(run)
    assert (statuses(wf, run), wf.instances.count(parent=run)) == (["completed"] * 3, 3)


def test_leaving_by_the_error_edge_cancels_the_children(wf, harness, run_map):
    allowed = [True]
    wf.authorize(lambda actor, ability, ctx: ability != "stepwell.map" or allowed[0])
    run = run_map(["wait", "wait", "ok"], concurrency=2, edges=["fan error done"])
    allowed[0] = False

    go(wf, harness, run, 0)

    assert left(wf, run)[0] == "error"
    assert statuses(wf, run) == ["completed", "cancelled", "not_started"]


def test_a_moved_map_keeps_its_items_and_children(wf, harness, run_map):
    run = run_map(["wait", "ok"], concurrency=1)
    publish(wf, "parent", fanning(id="each", items=["other"]))
    wf.instances.move(run, mapping={"fan": "each"})

    go(wf, harness, run, 0)

    assert left(wf, run, "each")[1]["completed"] == 2
    assert [each.item for each in wf.instances.results(run, "each")] == ["wait", "ok"]


def test_a_waiting_map_escalates(wf, harness, run_map):
    publish(wf, "remind", chain())
    level = {"after": "PT1H", "actions": [{"type": "start_workflow", "definition": "remind"}]}
    run = run_map(["wait"], more={"escalations": [level]})

    harness.travel(timedelta(hours=1))

    harness.assert_escalated(run, "fan")
    harness.assert_waiting_at(run, "fan")


@pytest.mark.parametrize("settings", [{"max_depth": 1}])
def test_the_depth_limit_fails_the_step_once(wf, run_map):
    publish(wf, "inner", fanning(items=[1, 2], on_failure="continue"))
    run = run_map([1], definition="inner")
    assert wf.instances.results(run)[0].failure.code == "nesting_depth_exceeded"


def test_a_subjects_list_is_fixed_at_entry_and_children_share_the_subject(wf, harness):
    wf.subjects.put("ticket", 1, {"tags": ["wait", "b"]}, owner="acme")
    publish(wf, "about", child(), "ticket")
    config = {"definition": "about", "items": {"ref": "subject.tags"}, "concurrency": 1}
    publish(wf, "parent", fanning(**config), "ticket")
    run = wf.start("parent", ("ticket", 1)).id
    harness.drain()

    wf.subjects.put("ticket", 1, {"tags": []}, owner="acme")
    go(wf, harness, run, 0)

    assert [(each.subject, each.owner, each.input) for each in wf.instances.list(parent=run)] == [
        (("ticket", "1"), "acme", {"item": "b", "index": 1}),
        (("ticket", "1"), "acme", {"item": "wait", "index": 0}),
    ]
    assert len(wf.for_owner("acme").instances.results(run)) == 2
    with pytest.raises(StepwellError, match="no instance"):
        wf.for_owner("rival").instances.results(run)


def test_the_logged_input_leaves_out_the_items(wf, run_map):
    run = run_map(["wait"], input={"n": ITEMS})
    assert wf.instances.get(run).steps[-1].input == {
        "definition": "child",
        "input": {"n": ["wait"]},
    }


@pytest.mark.parametrize("settings", [{"max_output_bytes": 300}])
def test_results_too_large_for_the_output_are_read_in_pages(database_url, wf, harness, run_map):
    items = [f"{n}{'x' * 100}" for n in range(7)]
    run = run_map(items)

    harness.assert_completed(run)
    outcome, output = left(wf, run)
    assert (outcome, output["results"], output["truncated"]) == ("completed", None, True)
    pages = [wf.instances.results(run, "fan", limit=3, after=after) for after in (None, 2, 5, 6)]
    assert [len(page) for page in pages] == [3, 3, 1, 0]
    assert [each.output["got"]["item"] for page in pages for each in page] == items


def test_each_visit_has_its_own_results(wf, harness):
    nodes = [
        node("again", "loop", {"max": 2}),
        node("fan", "stepwell.map", {"definition": "child", "items": ["ok"]}),
    ]
    edges = ["start again", "again continue fan", "again exhausted done"]
    publish(wf, "parent", graph(nodes, [*edges, "fan completed again", "fan failed done"]))
    run = wf.start("parent").id
    harness.assert_completed(run)

    first, second, latest = (wf.instances.results(run, "fan", visit=n)[0] for n in (1, 2, None))
    assert first.instance_id != second.instance_id == latest.instance_id
    for arguments, code in [
        ({"node": "again"}, "no_results"),
        ({"visit": 3}, "no_results"),
        ({"limit": 0}, "invalid_argument"),
        ({"after": "1"}, "invalid_argument"),
        ({"status": "lost"}, "invalid_argument"),
    ]:
        with pytest.raises(StepwellError) as refusal:
            wf.instances.results(run, **arguments)
        assert refusal.value.code == code


def test_children_that_a_rate_holds_back_run_later_once(wf, harness, run_map):
    publish(wf, "paced", child() | {"settings": {"rate": {"limit": 1, "per": "PT1M"}}})
    run = run_map(["a", "b", "c"], definition="paced")
    assert statuses(wf, run).count("completed") == 1

    harness.travel(timedelta(minutes=5))

    assert (left(wf, run)[1]["completed"], wf.instances.count(parent=run)) == (3, 3)


def test_the_parents_deadline_stops_its_children(wf, harness, run_map):
    run = run_map(["wait", "wait"], concurrency=1, settings={"deadline": "PT1H"})

    harness.travel(timedelta(hours=2))

    assert [each.status for each in wf.instances.list(parent=run)] == ["cancelled"]
    assert statuses(wf, run) == ["cancelled", "not_started"]


def test_a_resumed_map_needs_its_slot_to_start_children(wf, harness, run_map):
    first = run_map(["wait", "wait"], concurrency=1, settings={"concurrency": 1})
    wf.instances.pause(first)
    wf.signal(wf.instances.results(first)[0].instance_id, "go")
    second = wf.start("parent", input={"items": ["wait"]}).id
    harness.drain()
    wf.instances.resume(first)
    harness.drain()
    assert (statuses(wf, first)[1], statuses(wf, second)) == ("not_started", ["running"])
    wf.signal(wf.instances.results(second)[0].instance_id, "go")
    harness.drain()
    assert statuses(wf, first) == ["completed", "running"]


def test_a_child_that_would_not_be_told_its_item_is_a_warning(wf, harness):
    publish(
        wf,
        "deaf",
        chain(trigger={"trigger": "manual", "inputs": [{"name": "sku", "type": "string"}]}),
    )
    each = node("each", "stepwell.map", {"definition": "deaf", "items": [1]})
    report = wf.validate(graph([each], ["start each", "each completed done", "each failed done"]))
    assert [issue.code for issue in report.issues] == ["item_not_taken"]
