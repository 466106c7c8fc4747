"""Erasure and export follow a person's data into whatever it was passed to."""

import json
import threading
from collections import Counter

import pytest

from stepwell import StepwellError
from stepwell.workflows.store.tables import metadata
from tests.engine.steering import Crash
from tests.support.graphs import chain, graph, node, publish
from tests.upkeep.support import DAY, MONTH, call, ids, rows_with, sizes
from tests.webhooks_in.senders import SQLITE_ONLY

ADA, BOB = ("ticket", "ada-7"), ("ticket", "bob-8")
ADDRESS, BOBS, EVES = "ada@example.com", "bob@example.com", "eve@example.com"
MAIL = {"mail": {"ref": "subject.twin"}}
HEARD = {"mail": {"ref": "trigger.payload.mail"}}
NEVER = node("never", "wait", {"event": "never"})


@pytest.fixture(autouse=True)
def people(wf, harness):
    wf.subjects.put(*ADA, {"twin": ADDRESS, "total": 42})
    wf.subjects.put(*BOB, {"twin": BOBS, "total": 43})


def on(event):
    return {"trigger": "event", "event": event}


def emit(event, payload, **config):
    return node("emit", "stepwell.emit", {"event": event, "payload": payload, **config})


def echo(ref, id="echo"):
    return node(id, "t.echo", {"copy": {"ref": ref}})


def output(wf, instance_id, node):
    return [run for run in wf.instances.get(instance_id).steps if run.node == node][-1].output


def erase_ada(wf, harness):
    """The export has each row with her address, and after the erasure no table has it."""
    harness.drain()
    holding, others = rows_with(wf, ADDRESS), rows_with(wf, BOBS)
    exported = list(wf.export_data(subject=ADA))
    assert Counter(each["table"] for each in exported if ADDRESS in json.dumps(each)) == {
        table: len(rows) for table, rows in holding.items()
    }
    assert BOBS not in json.dumps(exported)
    assert wf.erase(subject=ADA, dry=True).rows == Counter(each["table"] for each in exported)
    assert rows_with(wf, ADDRESS) == holding

    wf.erase(subject=ADA)
    harness.drain()
    assert rows_with(wf, ADDRESS) == {}
    assert {table: len(rows) for table, rows in rows_with(wf, BOBS).items()} == {
        table: len(rows) for table, rows in others.items()
    }
    assert wf.erase(subject=ADA, dry=True).rows == {}
    assert [each.code for each in wf.doctor(deep=True).findings if each.severity == "error"] == []


def passing_on(wf, how):
    """A ticket's flow tells a flow with no subject, which tells another."""
    wf.step("t.emit")(lambda ctx: {"id": wf.emit("told", ctx.config).id})
    wf.step("t.start")(lambda ctx: {"id": wf.start("last", input=ctx.config).id})
    wf.step("t.once")(lambda ctx: {"id": ctx.once("a", lambda _: wf.emit("told", ctx.config).id)})

    def listener(event):
        if how == "listener" and event.subject:
            wf.emit("told", {"mail": wf.subjects.get(*event.subject)["twin"]})

    wf.on("instance.completed")(listener)
    step = {
        "step": emit("told", MAIL, subject=None),
        "about her": emit("told", MAIL),
        "listener": node("tell", "t.nothing"),
    }.get(how) or node("tell", f"t.{how}", MAIL)
    publish(wf, "last", chain(echo("steps.start.output.input"), NEVER))
    publish(wf, "next", chain(emit("again", HEARD), trigger=on("told")))
    publish(wf, "further", chain(call("last", input=HEARD), trigger=on("again")))
    publish(wf, "first", chain(step), "ticket")


@SQLITE_ONLY
@pytest.mark.parametrize("how", ["step", "about her", "emit", "start", "once", "listener"])
def test_flows_with_no_subject_go_with_the_subject_whose_data_started_them(wf, harness, how):
    passing_on(wf, how)
    wf.start("first", BOB)
    harness.drain()
    bobs = ids(wf)
    wf.start("first", ADA)
    erase_ada(wf, harness)
    assert ids(wf) == bobs


def test_they_are_found_after_their_causes_have_been_pruned(wf, harness):
    passing_on(wf, "emit")
    wf.start("first", ADA)
    harness.travel(2 * MONTH)
    assert wf.prune(MONTH).instances == 2
    erase_ada(wf, harness)
    assert ids(wf) == set()


@pytest.mark.parametrize("how", ["step", "about her"])
def test_rows_with_no_record_of_their_cause_are_found_too(wf, harness, how):
    passing_on(wf, how)
    publish(wf, "direct", chain(NEVER, trigger=on("outside")))
    for subject, mail in ((BOB, BOBS), (ADA, ADDRESS)):
        bobs = ids(wf)
        wf.start("first", subject)
        wf.emit("outside", {"mail": mail}, subject)
        wf.emit("outside", {"same": "for both"}, subject)
        harness.drain()
    forgotten = "cause_id = NULL, source = NULL, source_owner = NULL"
    with wf.runtime.database.open() as tx:
        tx.connection.exec_driver_sql(f"UPDATE stepwell_instances SET {forgotten}, lineage = NULL")
        tx.connection.exec_driver_sql(f"UPDATE stepwell_events SET {forgotten}")
    erase_ada(wf, harness)
    assert ids(wf) == bobs


@SQLITE_ONLY
def test_a_flow_that_was_given_no_data_is_left_alone(wf, harness):
    publish(wf, "rebuild", chain(NEVER, trigger=on("changed")))
    wf.start(publish(wf, "first", chain(emit("changed", {})), "ticket"), ADA)
    erase_ada(wf, harness)
    assert [each.status for each in wf.instances.list()] == ["waiting"]


@SQLITE_ONLY
@pytest.mark.parametrize("how", ["start", "event", "signal"])
def test_another_subjects_flow_goes_on_without_the_data(wf, harness, how):
    @wf.step("t.refer")
    def refer(ctx):
        if how == "start":
            wf.start("bobs", BOB, ctx.config)
        elif how == "event":
            wf.emit("referred", ctx.config, BOB)
        else:
            wf.signal(wf.instances.list(definition="bobs")[0].id, "referred", ctx.config)

    first = echo("steps.start.output.input", "got")
    if how != "start":
        first = node("got", "wait", {"event": "referred"})
    own = node("own", "t.echo", MAIL)
    publish(wf, "onward", chain(echo("trigger.payload"), trigger=on("onward")))
    onward = emit("onward", {"all": {"ref": "steps.got.output"}})
    publish(wf, "bobs", chain(first, own, onward, NEVER), "ticket")
    told = MAIL | {"kind": "welcome", "age": {"ref": "subject.total"}}
    publish(wf, "first", chain(node("refer", "t.refer", told)), "ticket")
    if how != "start":
        wf.start("bobs", BOB)
    harness.drain()
    wf.start("first", ADA)
    erase_ada(wf, harness)

    (bobs,) = wf.instances.list(definition="bobs")
    left = output(wf, bobs.id, "got")["copy" if how == "start" else "payload"]
    assert left == {"mail": None, "kind": "welcome", "age": None}
    assert not bobs.paused  # nothing ahead of it reads the values
    wf.emit("never", subject=BOB)
    harness.assert_completed(bobs.id)
    assert wf.instances.count(definition="onward") == 1


@pytest.mark.parametrize("pruned", [False, True])
def test_a_wait_for_anyones_event_keeps_its_own_data_and_others(wf, harness, pruned):
    waits = [node(name, "wait", {"event": "voted", "match": "any"}) for name in ("one", "two")]
    nodes = [
        echo("steps.start.output.input", "mine"),
        *waits,
        echo("steps.one.output.payload.mail"),
    ]
    run = wf.start(publish(wf, "poll", chain(*nodes, NEVER)), input={"poll": "P-77"}).id
    harness.drain()
    for subject, mail in ((ADA, ADDRESS), (BOB, BOBS)):
        wf.emit("voted", {"mail": mail, "poll": "P-77", "vote": "green"}, subject)
        harness.drain()
    if pruned:
        harness.travel(2 * MONTH)
        wf.prune(MONTH)
    erase_ada(wf, harness)
    assert output(wf, run, "mine") == {"copy": {"poll": "P-77"}}
    assert output(wf, run, "two")["payload"] == {"mail": BOBS, "poll": "P-77", "vote": "green"}
    wf.emit("never")
    harness.assert_completed(run)
    harness.travel(2 * DAY)
    assert wf.prune(DAY, dry=True) == wf.prune(DAY)
    assert "events" not in sizes(wf)


def mapping(wf, *steps, **config):
    child = chain(*steps)
    child["nodes"][-1]["config"] = {"output": MAIL | {"sent": True}}
    publish(wf, "child", child, "ticket")
    each = {"definition": "child", "items": {"ref": "input.ids"}, "subject": "item", **config}
    nodes = [node("map", "stepwell.map", each), echo("steps.map.output")]
    edges = ["start map", "map completed echo", "map failed echo", "echo done"]
    trigger = {"trigger": "manual", "inputs": [{"name": "ids", "type": "list"}]}
    publish(wf, "all", graph(nodes, edges, trigger=trigger))
    return wf.start("all", input={"ids": [ADA[1], BOB[1]]}).id


def test_erasing_a_maps_child_takes_its_item_and_result_out_of_the_parent(wf, harness):
    run = mapping(wf)
    erase_ada(wf, harness)
    assert rows_with(wf, ADA[1]) == {}
    hers, his = wf.instances.results(run)
    assert (hers.status, hers.output) == ("completed", {})
    assert (his.item, his.output) == (BOB[1], {"mail": BOBS, "sent": True})
    assert output(wf, run, "echo")["copy"]["results"][1] == his.output


@SQLITE_ONLY
def test_a_childs_failure_is_taken_out_of_the_parent(wf, harness):
    wf.step("t.fail")(lambda ctx: ctx.fail("bounced", f"{ctx.subject['twin']} {'x' * 400}"))
    run = mapping(wf, node("send", "t.fail"), on_failure="continue")
    erase_ada(wf, harness)
    assert [each.failure.code for each in wf.instances.results(run)] == ["bounced"] * 2


@SQLITE_ONLY
def test_erasing_a_running_child_stops_none_of_its_siblings(wf, harness):
    run = mapping(wf, NEVER)
    erase_ada(wf, harness)
    wf.emit("never", subject=BOB)
    harness.assert_completed(run)
    hers, his = wf.instances.results(run)
    assert (hers.failure.code, his.status) == ("child_missing", "completed")


@SQLITE_ONLY
def test_a_parent_keeps_what_it_gave_its_child(wf, harness):
    child = chain()
    child["nodes"][-1]["config"] = {"output": MAIL | {"all": {"ref": "steps.start.output.input"}}}
    publish(wf, "child", child, "ticket")
    wf.subjects.put("ticket", "order", {"twin": ADA[1]})
    given = {"ref": "steps.start.output.input"}
    step = call("child", wait=True, subject={"field": "subject.twin"}, input=given)
    publish(wf, "parent", chain(step, echo("steps.call.output.output")), "ticket")
    run = wf.start("parent", ("ticket", "order"), {"number": "A-1001"}).id
    erase_ada(wf, harness)
    assert output(wf, run, "echo") == {"copy": {"mail": None, "all": {"number": "A-1001"}}}


@SQLITE_ONLY
def test_a_debounced_flow_still_runs_for_the_others_in_its_burst(wf, harness):
    settings = {"debounce": {"period": "PT1H"}}
    publish(wf, "digest", chain(echo("trigger.payload"), trigger=on("changed"), settings=settings))
    wf.emit("changed", {"mail": "first@example.com"}, BOB)
    wf.emit("changed", {"mail": ADDRESS}, ADA)
    erase_ada(wf, harness)
    (paused,) = wf.instances.list(paused=True)
    wf.instances.resume(paused.id)
    harness.travel(DAY)
    assert [each.status for each in wf.instances.list()] == ["completed"]


def test_every_kind_of_row_in_another_subjects_instance_is_cleaned(shop):
    wf, harness = shop.wf, shop.harness

    shop.furnish("acme", "kept-ticket", "kept-text")
    own, subject = wf.for_owner("acme"), ("ticket", "kept-ticket")
    wf.step("t.refer")(lambda ctx: {"id": own.start(ctx.input["flow"], subject, ctx.config).id})
    own.subjects.put("ticket", "hers", {"text": EVES})
    publish(own, "refers", chain(node("a", "t.refer", {"text": {"ref": "subject.text"}})), "ticket")
    for key in ("review", "fails", "holds", "fans", "fills", "labels"):
        text = json.dumps(own.definitions.export(key)["graph"])
        given = json.loads(text.replace("subject.text", "steps.start.output.input.text"))
        given["settings"] = {}
        publish(own, f"given-{key}", given, "ticket")
        own.start("refers", ("ticket", "hers"), {"flow": f"given-{key}"})
    harness.travel(DAY / 100)
    staying = ids(wf) - ids(wf, definition="refers")
    kinds = {"effects", "fan_items", "forms", "notifications", "outbox", "webhook_deliveries"}
    assert kinds <= rows_with(wf, EVES).keys()

    own.erase(subject=("ticket", "hers"))
    assert (rows_with(wf, EVES), ids(wf)) == ({}, staying)
    shop.pager_works = shop.listener_works = True
    harness.travel(DAY)
    assert (rows_with(wf, EVES), wf.outbox.failing()) == ({}, [])


@pytest.mark.parametrize("erased", [{"owner": "acme"}, {"subject": ("ticket", "hers")}])
def test_another_owners_flow_is_cleaned_and_the_applications_goes(wf, harness, erased):
    @wf.step("t.share")
    def share(ctx):
        wf.emit("shared", ctx.config, owner="globex")
        wf.emit("shared", ctx.config)

    wf.subjects.put("ticket", "hers", {"twin": EVES}, owner="acme")
    publish(wf, "hears", chain(echo("trigger.payload"), NEVER, trigger=on("shared")))
    wf.start(publish(wf, "first", chain(node("a", "t.share", MAIL)), "ticket"), ("ticket", "hers"))
    harness.travel(2 * MONTH)
    assert wf.prune(MONTH).instances == 1
    wf.erase(**erased)
    assert rows_with(wf, EVES) == {}
    assert [(each.owner, each.status) for each in wf.instances.list()] == [("globex", "waiting")]


@SQLITE_ONLY
def test_an_owner_deletes_nothing_outside_itself_and_sees_only_its_own_values(wf, harness):
    wf.step("t.share")(lambda ctx: {"id": wf.emit("shared", ctx.config).id})
    wf.step("t.private")(lambda ctx: {"note": "for the operator"})
    wf.subjects.put("ticket", "hers", {"twin": EVES}, owner="acme")
    publish(wf, "hears", chain(node("a", "t.private"), trigger=on("shared")))
    wf.start(publish(wf, "first", chain(node("a", "t.share", MAIL)), "ticket"), ("ticket", "hers"))
    harness.drain()
    own = wf.for_owner("acme")
    assert "operator" not in json.dumps(list(own.export_data(subject=("ticket", "hers"))))
    own.erase(subject=("ticket", "hers"))
    assert (rows_with(wf, EVES), wf.instances.count(definition="hears")) == ({}, 1)


def taking(wf, harness, *steps):
    wait = node("got", "wait", {"event": "voted", "match": "any"})
    run = wf.start(publish(wf, "poll", chain(wait, *steps))).id
    harness.drain()
    wf.emit("voted", {"mail": ADDRESS}, ADA)
    return run


def test_an_erasure_waits_for_a_step_that_is_working_with_a_copy(wf, harness, monkeypatch):
    running, go_on = threading.Event(), threading.Event()

    @wf.step("t.slow")
    def slow(ctx):
        running.set()
        assert go_on.wait(30)
        return ctx.config

    run = taking(wf, harness, node("slow", "t.slow", {"copy": {"ref": "steps.got.output"}}), NEVER)
    worker = threading.Thread(target=harness.drain)
    worker.start()
    try:
        assert running.wait(30)
        with monkeypatch.context() as patch:
            patch.setattr("stepwell.workflows.operations.upkeep.copies.PATIENCE", 0)
            with pytest.raises(StepwellError, match=f"instance_busy.*{run}"):
                wf.erase(subject=ADA)
        go_on.set()
        wf.erase(subject=ADA)
    finally:
        go_on.set()
        worker.join()
    assert (rows_with(wf, ADDRESS), wf.instances.get(run).node) == ({}, "never")


@SQLITE_ONLY
@pytest.mark.parametrize("rows", [1, 3, 4])
def test_an_erasure_that_died_among_the_copies_finds_the_rest(wf, harness, monkeypatch, rows):
    from stepwell.workflows.operations.upkeep.queries import copies

    publish(wf, "hears", chain(echo("trigger.payload"), trigger=on("again")))
    taking(wf, harness, emit("again", {"ref": "steps.got.output.payload"}))
    harness.drain()
    allowed = [copies.rewrite] * rows

    def rewrite(*arguments):
        if not allowed:
            raise Crash
        allowed.pop()(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(copies, "rewrite", rewrite)
        with pytest.raises(Crash):
            wf.erase(subject=ADA)
    wf.erase(subject=ADA)
    assert rows_with(wf, ADDRESS) == {}


@SQLITE_ONLY
def test_every_json_column_of_an_instances_rows_is_cleaned_or_holds_no_data():
    from stepwell.workflows.db.sql import Json
    from stepwell.workflows.operations.upkeep.queries import copies, ownership

    tables = {
        each.name: each.table
        for selection in ownership.of_instances([])
        for each in selection.with_dependants()
    }
    assert set(copies.PLACES) - set(tables) == {"outbox"}
    unread = {
        f"{name}.{column.name}"
        for name, table in tables.items()
        for column in metadata.tables[table.name].c
        if isinstance(column.type, Json)
        and column.name not in [path[0] for path in copies.PLACES.get(name, ())]
    }
    assert unread == {
        *(f"instances.{each}" for each in ("visits", "recent_visits", "renames", "permits")),
        *("instances.lineage", "fans.running", "forms.schema"),
        *("approvals.ballot", "approval_history.recipients"),  # the application's users
    }
