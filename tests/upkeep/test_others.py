"""Erasing one person never deletes, changes or exports what is another's."""

import json
from datetime import timedelta
from itertools import count

import pytest

from tests.support.graphs import chain, graph, node, publish
from tests.upkeep.support import DAY, MONTH, call, ids, rows_with
from tests.webhooks_in.senders import SQLITE_ONLY

ADA, BOB = ("person", "ada-7"), ("person", "bob-8")
ADDRESS, BOBS = "ada@example.com", "bob.smith@example.com"
NEVER = node("never", "wait", {"event": "never"})
NAP = node("nap", "delay", {"for": "P1D"})
GOT = node("got", "wait", {"event": "told", "match": "any"})


@pytest.fixture(autouse=True)
def sent(wf, harness):
    wf.subject("person", fields={"mail": "string", "text": "string"})
    wf.subjects.put(*ADA, {"mail": ADDRESS, "text": "Smith"})
    wf.subjects.put(*BOB, {"mail": BOBS, "text": ADA[1]})
    sent = []
    wf.step("t.send")(lambda ctx: sent.append(ctx.config["it"]))
    return sent


def on(event):
    return {"trigger": "event", "event": event}


def emit(event, payload):
    return node("emit", "stepwell.emit", {"event": event, "payload": payload})


def send(ref):
    return node("send", "t.send", {"it": {"ref": ref}})


def erase_ada(wf, harness):
    harness.drain()
    bobs = {table: len(rows) for table, rows in rows_with(wf, BOBS).items()}
    assert BOBS not in json.dumps(list(wf.export_data(subject=ADA)))
    foreseen = wf.erase(subject=ADA, dry=True)
    erased = wf.erase(subject=ADA)
    assert erased == foreseen
    assert rows_with(wf, ADDRESS) == {}
    assert {table: len(rows) for table, rows in rows_with(wf, BOBS).items()} == bobs
    return erased


def resume_and_finish(wf, harness):
    for each in wf.instances.list(paused=True):
        wf.instances.resume(each.id)
    harness.travel(2 * DAY)


@pytest.mark.parametrize("how", ["event", "anyone's event", "signal"])
@pytest.mark.parametrize("child", [False, True])
@SQLITE_ONLY
def test_a_flow_that_took_anothers_event_stays(wf, harness, how, child):
    publish(wf, "round", chain(GOT, NEVER, trigger=None if child else on("opened")))
    if child:
        publish(wf, "outer", chain(call("round", wait=True), trigger=on("opened")))
    wf.emit("opened", {"by": ADDRESS}, ADA)
    harness.drain()
    if how == "signal":
        wf.signal(wf.instances.list(definition="round")[0].id, "told", {"mail": BOBS})
    else:
        wf.emit("told", {"mail": BOBS}, BOB if how == "event" else None)
    before = ids(wf)
    erase_ada(wf, harness)
    assert ids(wf, status="waiting") == before


@SQLITE_ONLY
def test_a_flow_that_took_only_her_events_goes(wf, harness):
    publish(wf, "round", chain(GOT, NEVER, trigger=on("opened")))
    for event in ("opened", "told"):
        wf.emit(event, {"by": ADDRESS}, ADA)
        harness.drain()
    erase_ada(wf, harness)
    assert ids(wf) == set()


@SQLITE_ONLY
def test_a_flow_with_a_child_about_another_subject_stays(wf, harness):
    child = chain()
    child["nodes"][-1]["config"] = {"output": {"mail": {"ref": "subject.mail"}}}
    publish(wf, "child", child, "person")
    each = node(
        "map", "stepwell.map", {"definition": "child", "items": [BOB[1]], "subject": "item"}
    )
    edges = ["start map", "map completed done", "map failed done"]
    publish(wf, "all", graph([each], edges, trigger=on("opened")))
    wf.emit("opened", {"by": ADDRESS}, ADA)
    erase_ada(wf, harness)
    assert len(ids(wf)) == 2


@SQLITE_ONLY
@pytest.mark.parametrize("pruned", [False, True])
def test_what_a_shared_flow_passes_on_is_only_cleaned(wf, harness, pruned):
    both = {"a": {"ref": "trigger.payload.by"}, "b": {"ref": "steps.got.output.payload.mail"}}
    publish(wf, "round", chain(GOT, emit("closed", both), trigger=on("opened")))
    publish(wf, "minutes", chain(NEVER, trigger=on("closed")))
    wf.emit("opened", {"by": ADDRESS}, ADA)
    harness.drain()
    wf.emit("told", {"mail": BOBS}, BOB)
    harness.travel(2 * MONTH)
    if pruned:
        assert wf.prune(MONTH).instances == 1
    erase_ada(wf, harness)
    (minutes,) = wf.instances.list(definition="minutes")
    assert minutes.trigger["payload"] == {"a": None, "b": BOBS}


@pytest.mark.parametrize("hours", [0, 5])
@pytest.mark.parametrize("how", ["step", "handler"])
@SQLITE_ONLY
def test_a_flow_that_renews_itself_outlives_the_person_who_first_started_it(
    wf, harness, hours, how
):
    cursors = count(100_000)
    wf.step("t.poll")(lambda ctx: {"cursor": next(cursors), "saw": BOBS})
    wf.step("t.renew")(lambda ctx: {"id": wf.emit("poll", ctx.config).id})
    cursor = {"cursor": {"ref": "steps.poll.output.cursor"}}
    renew = emit("poll", cursor) if how == "step" else node("renew", "t.renew", cursor)
    nap = node("nap", "delay", {"for": "PT1H"})
    publish(wf, "poller", chain(node("poll", "t.poll"), nap, renew, trigger=on("poll")))
    wf.emit("poll", {"by": ADDRESS}, ADA)
    hours += how == "handler"  # only its first renewal shows what a handler does
    harness.travel(timedelta(hours=hours))
    assert erase_ada(wf, harness).paused == []
    harness.travel(timedelta(hours=2))
    assert wf.instances.count() == hours + 3
    assert wf.instances.list(status="waiting")[0].trigger["payload"]["cursor"] > 100_000


def test_a_flow_at_a_later_hop_that_has_none_of_her_values_is_left_alone(wf, harness):
    wf.step("t.next")(lambda ctx: {"job": "job-4711"})
    told = emit("rebuild", {"ref": "steps.next.output"})
    publish(wf, "first", chain(node("next", "t.next"), told, trigger=on("changed")))
    publish(wf, "rebuild", chain(send("trigger.payload"), NEVER, trigger=on("rebuild")))
    wf.emit("changed", {"by": ADDRESS}, ADA)
    erase_ada(wf, harness)
    (left,) = wf.instances.list()
    assert (left.trigger["payload"], left.paused) == ({"job": "job-4711"}, False)


@SQLITE_ONLY
@pytest.mark.parametrize("source", ["start.output.input", "own.output"])
def test_a_parent_keeps_its_own_values_that_her_child_also_returned(wf, harness, sent, source):
    price = {"price": 19.99, "sku": "SKU-4711"}
    wf.step("t.price")(lambda ctx: price)
    child = chain(node("own", "t.price"))
    result = {"all": {"ref": "steps.own.output"}, "mail": {"ref": "subject.mail"}}
    child["nodes"][-1]["config"] = {"output": result}
    publish(wf, "reward", child, "person")
    first = node("own", "t.price" if source == "own.output" else "t.nothing")
    reward = call("reward", wait=True, subject={"field": "subject.text"})
    publish(wf, "order", chain(first, reward, NAP, send(f"steps.{source}")), "person")
    wf.start("order", BOB, {} if source == "own.output" else price)
    erase_ada(wf, harness)
    resume_and_finish(wf, harness)
    assert sent == [price]


@SQLITE_ONLY
def test_a_later_lookup_keeps_a_word_that_her_event_also_held(wf, harness, sent):
    wf.step("t.look")(lambda ctx: {"status": "paid", "total": 19.99})
    wf.step("t.peek")(
        lambda ctx: {"to": [ctx.field(f"steps.got.output.payload.{n}") for n in "ab"]}
    )
    steps = node("look", "t.look"), node("peek", "t.peek"), NAP, send("steps.look.output")
    wf.start(publish(wf, "bobs", chain(GOT, *steps), "person"), BOB)
    harness.drain()
    wf.emit("told", {"status": "paid", "total": 19.99, "a": ADDRESS, "b": "Smith"}, ADA)
    erase_ada(wf, harness)
    assert rows_with(wf, "Smith") == {}
    resume_and_finish(wf, harness)
    assert sent == [{"status": "paid", "total": 19.99}]


@SQLITE_ONLY
@pytest.mark.parametrize("his", [BOBS, "Bob Smith"])
def test_her_name_is_not_masked_within_anothers_own_value(wf, harness, sent, his):
    wf.subjects.put(*BOB, {"mail": his})
    wf.step("t.write")(lambda ctx: {"text": f"{ctx.config['to']}, meet {ctx.config['by']}"})
    words = {"to": {"ref": "subject.mail"}, "by": {"ref": "steps.got.output.payload.by"}}
    steps = GOT, node("write", "t.write", words), NAP, send("steps.write.output.text")
    wf.start(publish(wf, "bobs", chain(*steps), "person"), BOB)
    harness.drain()
    wf.emit("told", {"by": "Smith"}, ADA)
    erase_ada(wf, harness)
    resume_and_finish(wf, harness)
    assert sent == [f"{his}, meet [erased]"]


AHEAD = {
    "a handler": (node("any", "t.nothing"), True),
    "a reference": (emit("on", {"ref": "steps.got.output.payload"}), True),
    "another reference": (emit("on", {"ref": "steps.start.output.input"}), False),
}


@pytest.mark.parametrize(("step", "pauses"), AHEAD.values(), ids=AHEAD)
def test_an_instance_that_may_read_an_erased_value_waits_for_an_operator(wf, harness, step, pauses):
    run = wf.start(publish(wf, "bobs", chain(GOT, NAP, step), "person"), BOB).id
    harness.drain()
    wf.emit("told", {"mail": ADDRESS}, ADA)
    assert erase_ada(wf, harness).paused == [run] * pauses
    harness.travel(2 * DAY)
    assert (wf.instances.get(run).status != "completed") == pauses
    told = [each.reason for each in wf.audit.list() if each.instance_id == run]
    assert ["an erasure has removed values" in each for each in told] == [True] * pauses
    resume_and_finish(wf, harness)
    harness.assert_completed(run)


def test_a_failed_instance_tells_of_the_loss_before_it_is_retried(wf, harness):
    wf.step("t.fail")(lambda ctx: ctx.fail("bounced", f"no {ctx.config['to']}"))
    step = node("send", "t.fail", {"to": {"ref": "steps.got.output.payload.mail"}})
    run = wf.start(publish(wf, "bobs", chain(GOT, step), "person"), BOB).id
    harness.drain()
    wf.emit("told", {"mail": ADDRESS}, ADA)
    erase_ada(wf, harness)
    (failed,) = wf.instances.list(status="failed")
    assert failed.id == run
    assert failed.failure.message.startswith("no [erased] (an erasure has removed values")


@pytest.mark.parametrize("hers", ["eve-9", 1234567])
def test_a_maps_item_goes_before_its_child_has_started(wf, harness, hers):
    wf.subjects.put("person", hers, {})
    wf.subjects.put("person", "last", {})
    publish(wf, "child", chain(NAP), "person")
    each = {"definition": "child", "items": {"ref": "input.ids"}, "subject": "item"}
    step = node("map", "stepwell.map", each | {"concurrency": 1})
    trigger = {"trigger": "manual", "inputs": [{"name": "ids", "type": "list"}]}
    edges = ["start map", "map completed done", "map failed done"]
    publish(wf, "all", graph([step], edges, trigger=trigger))
    run = wf.start("all", input={"ids": [BOB[1], hers, "last"]}).id
    harness.drain()
    assert wf.erase(subject=("person", hers)).paused == []
    assert rows_with(wf, str(hers)) == {}
    harness.travel(3 * DAY)
    ended = [
        each.failure.code if each.failure else each.status for each in wf.instances.results(run)
    ]
    assert ended == ["completed", "child_missing", "completed"]
