"""Children, escalations and cancelling."""

from datetime import timedelta

import pytest

from stepwell import StepwellError
from tests.engine.conftest import MONDAY, every_dispatch
from tests.engine.steering import log, rows, step
from tests.support.graphs import chain, node, publish

HOUR = timedelta(hours=1)
WAIT = node("wait", "wait", {"event": "go"})


def call(definition, wait=True, id="call", **config):
    return node(id, "start_workflow", {"definition": definition, "wait": wait, **config})


def level(after, *definitions):
    return {
        "after": after,
        "actions": [{"type": "start_workflow", "definition": each} for each in definitions],
    }


def child_of(wf, parent_id, node="call"):
    return wf.instances.get(step(wf.instances.get(parent_id), node).output["instance"])


@pytest.mark.parametrize("ending", ["completed", "failed", "cancelled"])
@every_dispatch
def test_a_parent_leaves_by_its_childs_ending(wf, harness, ending):
    wf.step("t.last")(lambda ctx: ctx.fail("no", "no") if ending == "failed" else None)
    publish(wf, "child", chain(WAIT, node("last", "t.last")))
    parent = wf.start(
        publish(wf, "parent", chain(call("child", input={"n": {"ref": "trigger.none"}}))), user=5
    ).id
    harness.drain()
    child = child_of(wf, parent)
    assert (child.parent_id, child.user, child.input) == (parent, "5", {"n": None})
    assert wf.instances.get(parent).waiting_for.child == child.id

    wf.instances.cancel(child.id) if ending == "cancelled" else wf.signal(child.id, "go")
    harness.drain()
    assert step(wf.instances.get(parent), "call").outcome == ending


def publish_a_child_with_a_form(wf):
    wf.form("order", {})
    child = chain()
    child["nodes"][0]["config"]["form"] = "order"
    publish(wf, "child", child)


@every_dispatch
def test_a_worker_that_lacks_a_childs_form_puts_the_parent_back(wf, harness, monkeypatch):
    publish_a_child_with_a_form(wf)
    publish(wf, "parent", chain(call("child")))

    with monkeypatch.context() as older:
        older.delitem(wf.runtime.forms, "order")
        parent = wf.start("parent").id
        harness.drain()
    assert 'no form "order"' in wf.instances.get(parent).stalled
    harness.travel(timedelta(minutes=1))

    called = step(wf.instances.get(parent), "call")
    assert (called.attempt, called.outcome) == (1, "completed")


def test_a_worker_that_lacks_a_childs_form_leaves_its_escalation_to_another(
    wf, harness, monkeypatch
):
    publish_a_child_with_a_form(wf)
    waiting = node("wait", "wait", {"event": "go"}, escalations=[level("PT1H", "child")])
    wf.start(publish(wf, "parent", chain(waiting)))
    harness.drain()

    with monkeypatch.context() as older:
        older.delitem(wf.runtime.forms, "order")
        harness.travel(HOUR)
    harness.travel(timedelta(minutes=1))
    assert wf.instances.count(definition="child") == 1


@pytest.mark.parametrize(
    ("subject", "expected"),
    [("same", ("ticket", "1")), ({"field": "subject.twin"}, ("ticket", "2"))],
)
def test_a_child_gets_the_same_subject_or_one_named_by_a_field(wf, harness, subject, expected):
    wf.subjects.put("ticket", 1, {"twin": "2"}, owner="a")
    wf.subjects.put("ticket", 2, {}, owner="a")
    publish(wf, "child", chain(), "ticket")
    publish(wf, "parent", chain(call("child", wait=False, subject=subject)), "ticket")
    parent = wf.start("parent", ("ticket", 1)).id
    harness.drain()
    assert (child_of(wf, parent).subject, child_of(wf, parent).owner) == (expected, "a")


def test_only_an_ownerless_parent_can_start_a_child_on_some_owners_subject(wf, harness):
    wf.subjects.put("ticket", "of-a", {"twin": "of-b"}, owner="a")
    wf.subjects.put("ticket", "of-nobody", {"twin": "of-b"})
    wf.subjects.put("ticket", "of-b", {}, owner="b")
    publish(wf, "child", chain(), "ticket")
    publish(wf, "child", chain(node("custom", "t.nothing")), "ticket", owner="b")
    publish(wf, "parent", chain(call("child", subject={"field": "subject.twin"})), "ticket")
    owned, ownerless = (wf.start("parent", ("ticket", id)).id for id in ("of-a", "of-nobody"))
    harness.drain()
    assert wf.instances.get(owned).failure.code == "subject_owner_mismatch"
    assert (child_of(wf, ownerless).owner, child_of(wf, ownerless).path[1]) == ("b", "custom")


def test_nesting_stops_at_the_depth_limit(wf, harness):
    wf.start(publish(wf, "again", chain(call("again", wait=False))))
    harness.drain()
    newest, *others = wf.instances.list()
    assert (newest.failure.code, len(others)) == ("nesting_depth_exceeded", 3)


def test_a_child_that_is_skipped_or_refused_fails_its_parent(wf, harness):
    never = {"field": "now", "op": "before", "value": "2000-01-01"}
    publish(wf, "child", chain(trigger={"trigger": "manual", "condition": never}))
    publish(wf, "parent", chain(call("child")))
    skipped = wf.start("parent").id
    harness.drain()
    wf.definitions.retire("child")
    refused = wf.start("parent").id
    harness.drain()
    assert [wf.instances.get(each).failure.code for each in (skipped, refused)] == [
        "child_not_started",
        "definition_not_active",
    ]


@every_dispatch
def test_cancelling_a_parent_stops_every_awaited_descendant_and_its_timers(wf, harness):
    publish(wf, "alarm", chain())
    publish(
        wf,
        "grandchild",
        chain(
            node(
                "wait",
                "wait",
                {"event": "go", "timeout": "PT2H"},
                escalations=[level("PT1H", "alarm")],
            )
        ),
    )
    publish(wf, "child", chain(call("grandchild")))
    publish(wf, "loose", chain(WAIT))
    parent = wf.start(
        publish(wf, "parent", chain(call("loose", wait=False, id="loose"), call("child")))
    ).id
    harness.drain()
    wf.instances.cancel(parent, reason="withdrawn")
    harness.travel(3 * HOUR)

    assert {each.definition: (each.status, each.cancel_reason) for each in wf.instances.list()} == {
        "parent": ("cancelled", "withdrawn"),
        "child": ("cancelled", "parent_cancelled"),
        "grandchild": ("cancelled", "parent_cancelled"),
        "loose": ("waiting", None),
    }
    assert log(wf.instances.get(parent))[-1] == ("call", 1, "cancelled")
    assert rows(wf, "waits") == 1
    with pytest.raises(StepwellError, match="instance_not_cancellable.*cancelled"):
        wf.instances.cancel(parent)


def test_cancel_can_take_unawaited_children_too(wf, harness):
    publish(wf, "loose", chain(WAIT))
    publish(wf, "brief", chain(call("loose", wait=False)))
    parent = wf.start(
        publish(wf, "parent", chain(call("loose", wait=False), call("brief", id="other"), WAIT))
    ).id
    harness.drain()
    wf.instances.cancel(parent, children="all")
    assert [each.status for each in wf.instances.list(definition="loose")] == ["cancelled"] * 2


def test_each_escalation_level_fires_once_counting_from_the_one_before(wf, harness):
    for key in ("first", "second"):
        publish(wf, key, chain(), "ticket")
    wf.subjects.put("ticket", 1, {})
    waiting = WAIT | {"escalations": [level("PT1H", "first"), level("PT2H", "second")]}
    parent = wf.start(publish(wf, "parent", chain(waiting), "ticket"), ("ticket", 1)).id
    harness.drain()
    assert wf.instances.get(parent).waiting_for.escalates_at == MONDAY + HOUR
    harness.travel(48 * HOUR)

    instance = wf.instances.get(parent)
    assert [(each.level, each.at, each.error) for each in instance.escalations] == [
        (1, MONDAY + HOUR, None),
        (2, MONDAY + 3 * HOUR, None),
    ]
    assert [(each.definition, each.subject) for each in wf.instances.list(parent=parent)] == [
        ("second", ("ticket", "1")),
        ("first", ("ticket", "1")),
    ]
    assert (instance.status, instance.due_at) == ("waiting", None)


def test_a_failed_level_starts_nothing_and_the_chain_goes_on(wf, harness):
    for key in ("fine", "gone", "last"):
        publish(wf, key, chain())
    waiting = WAIT | {"escalations": [level("PT1H", "fine", "gone"), level("PT1H", "last")]}
    parent = wf.start(publish(wf, "parent", chain(waiting))).id
    wf.definitions.retire("gone")
    harness.travel(3 * HOUR)
    instance = wf.instances.get(parent)
    assert [each.error and each.error.code for each in instance.escalations] == [
        "definition_not_active",
        None,
    ]
    assert [each.definition for each in wf.instances.list(parent=parent)] == ["last"]
    assert instance.status == "waiting"


@every_dispatch
def test_the_cancel_hook_sees_the_visits_output_and_effects(wf, harness):
    seen = []

    @wf.step("t.book")
    class Book:
        def handle(self, ctx):
            ctx.once("seat", lambda session: "12A")
            return ctx.wait(event="go", output={"booking": 9})

        def cancel(self, ctx):
            seen.append((ctx.output("book"), ctx.recall("seat"), ctx.recall("meal")))

    waiting = wf.start(publish(wf, "flow", chain(node("book", "t.book")))).id
    harness.drain()
    wf.instances.cancel(waiting)
    harness.drain()
    assert seen == [({"booking": 9}, "12A", None)]


@pytest.mark.parametrize("cleans_up", [True, False])
def test_a_step_may_ask_for_its_cancel_hook_when_it_fails_for_good(wf, harness, cleans_up):
    cancelled = []

    @wf.step("t.book")
    class Book:
        cancel_on_failure = cleans_up

        def handle(self, ctx):
            raise ConnectionError

        def cancel(self, ctx):
            cancelled.append(ctx.attempt)

    wf.start(publish(wf, "flow", chain(node("book", "t.book"))))
    harness.travel(HOUR)
    assert cancelled == ([3] if cleans_up else [])
