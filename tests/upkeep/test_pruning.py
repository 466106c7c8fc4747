"""What pruning takes, and what it must leave."""

import threading
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy.orm import Session

from stepwell import StepwellError
from stepwell.testing import Harness
from stepwell.workflows.operations.upkeep import prune, trees
from stepwell.workflows.operations.upkeep.prune import Pruned
from stepwell.workflows.operations.upkeep.queries import ownership, pruning
from tests.engine.conftest import MONDAY
from tests.engine.steering import PATIENCE, Crash, in_thread
from tests.fleet.waiting import until
from tests.support.filling import copy_instance
from tests.support.graphs import chain, graph, node, publish
from tests.upkeep.support import DAY, MONTH, NOBODYS, call, ids, sizes, waiting
from tests.webhooks_in.senders import SQLITE_ONLY


@pytest.fixture
def broken(wf):
    """The definition "fails" fails for as long as this list holds something."""
    broken = [True]
    wf.step("t.flaky")(lambda ctx: ctx.fail("no", "no") if broken else None)
    publish(wf, "fails", chain(node("work", "t.flaky"), node("wait", "wait", {"event": "go"})))
    return broken


def test_old_instances_go_under_load_and_one_as_old_that_waits_can_finish(make, monkeypatch):
    wf = make(dispatch="inline")
    count, started = 20_000, "created_at - n * interval '1 s'"
    if wf.database_url.drivername == "sqlite":
        count, started = 3000, "created_at"
    first = node("first", "t.echo", {"n": 7})
    after = node("after", "t.echo", {"n": {"ref": "steps.first.output.n"}})
    with Harness(wf, datetime.now(UTC) - 90 * DAY):
        publish(wf, "flow", chain(first, node("wait", "wait", {"event": "go"}), after))
        waits = wf.start("flow").id
        publish(wf, "flow", chain())
        copy_instance(wf, wf.start("flow").id, count - 1, created_at=started)
    ran, pruned, batches, delete = [], threading.Event(), [], ownership.delete_instances

    def load():
        while not pruned.wait(0.02):
            ran.append(wf.instances.get(wf.start("flow").id))

    def noting(tx, instance_ids):
        batches.append(delete(tx, instance_ids))
        if len(batches) == 1 and tx.dialect == "postgresql":
            before = len(ran)
            until(lambda: len(ran) > before + 1, "a whole instance while a batch holds its locks")
        return batches[-1]

    monkeypatch.setattr(ownership, "delete_instances", noting)
    loading = in_thread(load)
    try:
        assert wf.prune(MONTH) == Pruned(instances=count)
    finally:
        pruned.set()
    loading.result(PATIENCE)

    assert max(batches) == 500
    assert {each.status for each in ran} == {"completed"}
    assert sizes(wf)["instances"] == len(ran) + 1
    assert sizes(wf)["step_runs"] == 2 * len(ran) + 2
    wf.emit("go")
    finished = wf.instances.get(waits)
    assert (finished.status, finished.version) == ("completed", 1)
    assert finished.steps[-2].output == {"n": 7}


@SQLITE_ONLY
def test_nothing_is_pruned_without_a_retention_or_an_age(wf, harness):
    wf.start(publish(wf, "flow", chain()))
    harness.travel(100 * MONTH)
    with pytest.raises(StepwellError, match="no_retention"):
        wf.prune()
    for age in (30, -DAY, timedelta.max):
        with pytest.raises(StepwellError, match="older_than must be a timedelta"):
            wf.prune(age)
    with pytest.raises(StepwellError, match="owner_mismatch"):
        wf.for_owner("acme").prune(DAY)
    assert len(ids(wf)) == 1


def test_a_tree_goes_only_when_its_last_member_is_old(wf, harness):
    publish(wf, "leaf", waiting())
    publish(wf, "middle", chain(call("leaf")))
    publish(wf, "quick", chain())
    wf.start(publish(wf, "root", chain(call("middle"), call("quick", id="other"))))
    harness.travel(2 * MONTH)
    assert wf.prune(MONTH) == Pruned()
    wf.emit("go")
    harness.travel(MONTH - DAY)
    assert (wf.prune(MONTH), len(ids(wf))) == (Pruned(), 4)
    harness.travel(2 * DAY)
    reports = []
    assert wf.prune(MONTH, dry=True) == Pruned(instances=4, events=1)
    assert wf.prune(MONTH, progress=lambda *at: reports.append(at)) == Pruned(instances=4, events=1)
    assert (ids(wf), reports[-1]) == (set(), (4, 4))


def test_keys_deduplicate_for_key_days_whatever_the_retention(wf, harness):
    first, event = wf.start(publish(wf, "flow", chain()), key="k"), wf.emit("paid", key="k")
    wf.start("flow"), wf.emit("paid")
    harness.travel(MONTH - DAY)
    assert wf.prune(DAY) == Pruned(instances=1, events=1)
    assert (wf.start("flow", key="k").id, wf.emit("paid", key="k").id) == (first.id, event.id)
    harness.travel(2 * DAY)
    assert wf.prune(DAY) == Pruned(instances=1, events=1)


def test_an_event_stays_while_a_later_wait_might_take_it(wf, harness):
    waits = [node(name, "wait", {"event": name}) for name in ("first", "second")]
    instance = wf.start(publish(wf, "flow", chain(*waits))).id
    harness.drain()
    wf.emit("second"), wf.emit("unheard"), wf.emit("second", owner="acme")
    wf.signal(instance, "kept")
    harness.travel(2 * MONTH)
    assert (wf.prune(MONTH), sizes(wf)["events"]) == (Pruned(events=2), 2)


def test_a_long_wait_with_a_host_step_ahead_keeps_only_its_own_events(wf, harness):
    wf.subject("case", fields={"title": "string"})
    for number in (1, 2):
        wf.subjects.put("case", number, {"title": "open"})

    @wf.step("t.asks", outcomes=["next"])
    def asks(ctx):
        return ctx.signal.payload if ctx.signal else ctx.wait("answer")

    shut = {"field": "subject.title", "op": "equals", "value": "shut"}
    until_shut = node("shut", "wait", {"condition": shut, "poll": "P300D"})
    edges = ["start shut", "shut met ask", "ask done"]
    publish(wf, "flow", graph([until_shut, node("ask", "t.asks")], edges), "case")
    publish(wf, "asking", chain(node("ask", "t.asks")))
    instance, asking = wf.start("flow", ("case", 1)).id, wf.start("asking").id
    harness.drain()
    wf.instances.pause(asking)
    wf.emit("answer", {"n": 0})
    wf.emit("unheard"), wf.emit("unheard", subject=("case", 2))
    wf.emit("other", subject=("case", 1)), wf.emit("answer", {"n": 1}, subject=("case", 1))
    harness.travel(2 * MONTH)
    assert (wf.prune(MONTH), sizes(wf)["events"]) == (Pruned(events=2), 3)
    wf.instances.resume(asking)
    wf.subjects.put("case", 1, {"title": "shut"})
    harness.drain()
    outputs = [wf.instances.get(each).steps[-2].output for each in (asking, instance)]
    assert outputs == [{"n": 0}, {"n": 1}]


def test_an_event_stays_for_a_failed_instance_until_that_goes(wf, harness, broken):
    instance = wf.start("fails").id
    harness.drain()
    wf.emit("go")
    harness.travel(2 * MONTH)
    assert wf.prune(MONTH, dry=True) == Pruned(instances=1, events=1)
    wf.instances.retry(instance)
    harness.drain()
    assert wf.prune(MONTH) == Pruned()
    broken.clear()
    wf.instances.retry(instance)
    harness.drain()
    assert wf.instances.get(instance).status == "completed"


def test_a_retry_that_comes_after_the_tree_was_read_saves_all_of_it(
    wf, harness, broken, monkeypatch
):
    wf.start(publish(wf, "root", chain(call("fails"))))
    harness.travel(2 * MONTH)
    (child,), remove = ids(wf, definition="fails"), trees.remove

    def retry_first(*arguments):
        wf.instances.retry(child)
        harness.drain()  # it fails again
        return remove(*arguments)

    monkeypatch.setattr(trees, "remove", retry_first)
    assert (wf.prune(MONTH), len(ids(wf))) == (Pruned(), 2)


def test_a_failed_instance_that_is_being_repaired_counts_its_age_anew(wf, harness, broken):
    moved, _ = (wf.start("fails").id for _ in range(2))
    harness.travel(2 * MONTH)
    publish(wf, "fails", chain(node("work", "t.echo")))
    wf.instances.move(moved)
    harness.travel(MONTH - DAY)
    assert (wf.prune(MONTH), ids(wf)) == (Pruned(instances=1), {moved})
    harness.travel(2 * DAY)
    assert wf.prune(MONTH) == Pruned(instances=1)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_retry_in_an_open_transaction_is_neither_waited_for_nor_lost(wf, harness, broken, host):
    wf.start(publish(wf, "root", chain(call("fails"))))
    wf.start("fails")
    harness.travel(2 * MONTH)
    (child,) = [each.id for each in wf.instances.list(definition="fails") if each.parent_id]
    with Session(host) as session, session.begin():
        wf.instances.retry(child, session=session)
        assert in_thread(lambda: wf.prune(MONTH)).result(PATIENCE) == Pruned(instances=1)
    assert (len(ids(wf)), wf.instances.get(child).status) == (2, "running")


def test_a_huge_tree_goes_in_batches_and_is_past_retrying_once_it_has_begun(
    wf, harness, broken, monkeypatch
):
    root = wf.start(publish(wf, "root", chain(call("fails")))).id
    harness.drain()
    copy_instance(wf, *ids(wf, parent=root), 1199)
    harness.jump(2 * MONTH)

    def die(runtime):
        raise Crash

    with monkeypatch.context() as patch:
        patch.setattr(trees, "give_way", die)
        with pytest.raises(Crash):
            wf.prune(MONTH)
    left = ids(wf, parent=root)
    assert len(left) == 700
    with pytest.raises(StepwellError, match="instance_not_retryable"):
        wf.instances.retry(left.pop())
    assert (wf.prune(MONTH), ids(wf)) == (Pruned(instances=701), set())


def test_all_that_hangs_on_an_instance_goes_with_it_but_nothing_that_is_pending(shop):
    wf, harness = shop.wf, shop.harness
    shop.furnish("acme", "1", "text")
    wf.definitions.retire("daily", "acme")
    for instance in wf.instances.list(status="waiting"):
        wf.instances.cancel(instance.id)
    harness.jump(2 * MONTH)
    wf.prune(MONTH)  # the cancel hooks, the listener, the webhook and the pages are all due
    assert {each.definition for each in wf.instances.list()} == {
        "review",
        "fails",
        "fills",
        "holds",
        "child",
        "lists",
        "limited",
    }
    shop.listener_works = True
    harness.drain()
    wf.prune(MONTH)
    assert {each.definition for each in wf.instances.list()} == {"review", "fills"}
    shop.pager_works = True
    harness.travel(DAY / 24)
    assert wf.prune(MONTH).instances == 1
    assert {each.definition for each in wf.instances.list()} == {"review"}
    harness.travel(MONTH)  # the webhook is given up
    assert wf.prune(MONTH).instances == 1
    assert sizes(wf).keys() - NOBODYS == {
        *("definitions", "versions", "slots", "audit", "records", "calendars", "endpoints"),
        *("hooks", "approval_roles", "destinations", "tokens"),
    }
    assert [slot.status for slot in wf.definitions.slots("daily", "acme")] == [pruning.FORGOTTEN]


def test_with_a_retention_the_fleet_prunes_by_itself_a_slice_at_a_time(make, monkeypatch):
    monkeypatch.setattr(prune, "TIME_SLICE", 0)
    wf = make(retention_days=7)
    with Harness(wf, MONDAY) as harness:
        old = wf.start(publish(wf, "flow", chain())).id
        kept = wf.start("flow", key="k").id
        wf.emit("noted")
        harness.drain()
        copy_instance(wf, old, 1100)
        harness.travel(7 * DAY - timedelta(minutes=1))
        harness.travel(timedelta(minutes=30))
        assert sizes(wf)["instances"] == 1102
        harness.travel(timedelta(minutes=30))
    assert (ids(wf), sizes(wf).keys() & {"outbox", "events"}) == ({kept}, set())
