"""Events, signals and condition waits."""

from datetime import timedelta

import pytest

from stepwell import StepwellError
from tests.engine.conftest import every_dispatch
from tests.engine.steering import rows, step
from tests.support.graphs import chain, graph, node, publish
from tests.support.statements import statements

HOUR = timedelta(hours=1)


def wait(id="wait", event="paid", **config):
    return node(id, "wait", {"event": event, **config})


def start(wf, harness, *nodes, subject_type=None, **arguments):
    started = wf.start(publish(wf, "flow", chain(*nodes), subject_type), **arguments)
    harness.drain()
    return started.id


def outcome(wf, harness, instance_id, node="wait"):
    harness.drain()
    found = step(wf.instances.get(instance_id), node)
    return found.outcome, found.output.get("payload")


@every_dispatch
def test_an_event_resumes_a_wait_with_its_payload(wf, harness):
    waiting = start(wf, harness, wait())
    assert wf.instances.get(waiting).waiting_for.event == "paid"
    assert wf.emit("other").resumed == 0
    assert wf.emit("paid", {"id": 42}).resumed == 1
    assert outcome(wf, harness, waiting) == ("received", {"id": 42})
    assert rows(wf, "waits") == 0


@every_dispatch
def test_an_event_emitted_while_the_step_before_runs_is_taken(wf, harness):
    wf.step("t.request")(lambda ctx: {"event": wf.emit("paid", {"id": 42}).id})
    waiting = start(wf, harness, node("request", "t.request"), wait(timeout="PT1H"))
    assert outcome(wf, harness, waiting) == ("received", {"id": 42})


def test_an_event_from_before_the_start_is_not_taken(wf, harness):
    wf.emit("paid")
    waiting = start(wf, harness, wait(timeout="PT1H"))
    harness.travel(HOUR)
    assert outcome(wf, harness, waiting) == ("timed_out", None)


@every_dispatch
def test_an_instance_does_not_take_the_event_that_started_it(wf, harness):
    publish(wf, "flow", chain(wait(), trigger={"trigger": "event", "event": "paid"}))
    (first,) = wf.emit("paid", {"n": 1}).started
    assert outcome(wf, harness, first) == (None, None)
    (second,) = wf.emit("paid", {"n": 2}).started
    assert outcome(wf, harness, first) == ("received", {"n": 2})
    assert outcome(wf, harness, second) == (None, None)


@every_dispatch
def test_a_wait_in_a_loop_takes_each_event_once_and_in_order(wf, harness):
    edges = ["start again", "again continue wait", "wait received again", "again exhausted done"]
    publish(wf, "flow", graph([node("again", "loop", {"max": 3}), wait(event="part")], edges))
    waiting = wf.start("flow").id

    def visits():
        harness.drain()
        return [
            each.output.get("payload")
            for each in wf.instances.get(waiting).steps
            if each.node == "wait"
        ]

    harness.drain()
    wf.emit("part", {"n": 1})
    assert visits() == [{"n": 1}, None]
    wf.emit("part", {"n": 2})
    wf.emit("part", {"n": 3})
    assert visits() == [{"n": 1}, {"n": 2}, {"n": 3}]


@every_dispatch
def test_an_event_during_a_delay_is_too_early_for_the_wait_after_it(wf, harness):
    waiting = start(wf, harness, node("pause", "delay", {"for": "PT1H"}), wait())
    wf.emit("paid", {"when": "during"})
    harness.travel(HOUR)
    assert outcome(wf, harness, waiting) == (None, None)


def test_a_repeated_key_starts_and_resumes_nothing(wf, harness):
    publish(wf, "listener", chain(trigger={"trigger": "event", "event": "paid"}))
    waiting = start(wf, harness, wait("first"), wait("second"))
    first = wf.emit("paid", key="d1")
    harness.drain()
    again = wf.emit("paid", key="d1")
    assert (again.id, again.created, again.started) == (first.id, False, [])
    assert outcome(wf, harness, waiting, "second") == (None, None)
    assert wf.emit("refunded", key="d1").created
    assert wf.emit("paid", key="d1", owner="other").created


def test_a_wait_hears_only_its_own_subject_unless_it_matches_any(wf, harness):
    for ticket in (1, 2):
        wf.subjects.put("ticket", ticket, {})
    own = start(wf, harness, wait(), subject_type="ticket", subject=("ticket", 1))
    anyone = start(wf, harness, wait(match="any"), subject_type="ticket", subject=("ticket", 1))
    wf.emit("paid", {"n": 2}, subject=("ticket", 2))
    wf.emit("paid", {"n": 0})
    wf.emit("paid", {"n": 1}, subject=("ticket", 1))
    assert outcome(wf, harness, own) == ("received", {"n": 1})
    assert outcome(wf, harness, anyone) == ("received", {"n": 2})


def test_an_event_never_crosses_owners(wf, harness):
    waiting = start(wf, harness, wait(match="any"), owner="a")
    wf.emit("paid", {"by": "b"}, owner="b")
    wf.emit("paid", {"by": "nobody"})
    wf.for_owner("a").emit("paid", {"by": "a"})
    assert outcome(wf, harness, waiting) == ("received", {"by": "a"})


def test_where_turns_events_down_until_one_fits(wf, harness):
    waiting = start(wf, harness, wait(where={"field": "trigger.sum", "op": "gt", "value": 10}))
    wf.emit("paid", {"sum": 5})
    assert outcome(wf, harness, waiting) == (None, None)
    assert rows(wf, "inbox") == 0
    wf.emit("paid", {"sum": 11})
    assert outcome(wf, harness, waiting) == ("received", {"sum": 11})


def test_an_event_wakes_only_the_waits_that_ask_for_its_value(wf, harness):
    for key, path in (("by_id", "trigger.id"), ("by_code", "trigger.order.code")):
        publish(
            wf,
            key,
            chain(
                wait(where={"field": path, "op": "equals", "value": {"ref": "input.n"}}),
                trigger={"trigger": "manual", "inputs": [{"name": "n", "type": "integer"}]},
            ),
        )
    ids = {
        (key, n): wf.start(key, input={"n": n}).id for key in ("by_id", "by_code") for n in range(4)
    }
    harness.drain()
    assert wf.emit("paid", {"id": "2", "order": {"code": 3}}).resumed == 2
    harness.drain()
    ended = {each.id for each in wf.instances.list(status="completed")}
    assert ended == {ids["by_id", 2], ids["by_code", 3]}


def test_a_wait_looks_past_many_events_that_do_not_fit(wf, harness):
    @wf.step("t.flood")
    def flood(ctx):
        ctx.once("flood", lambda session: len([wf.emit("paid", {"sum": n}) for n in range(205)]))

    where = {"field": "trigger.sum", "op": "gt", "value": 203}
    waiting = start(wf, harness, node("flood", "t.flood"), wait(where=where))
    assert outcome(wf, harness, waiting) == ("received", {"sum": 204})


def test_a_payload_at_its_limit_does_not_fail_the_wait(wf, harness):
    waiting = start(wf, harness, wait())
    wf.emit("paid", {"text": "x" * 262_000})
    assert outcome(wf, harness, waiting) == ("received", {"text": "x" * 262_000})


@every_dispatch
def test_a_signal_is_kept_until_a_wait_takes_it(wf, harness):
    nodes = [
        node("pause", "delay", {"for": "PT1H"}),
        wait("picky", where={"field": "trigger.n", "op": "equals", "value": 2}),
        wait(),
    ]
    waiting, other = start(wf, harness, *nodes), wf.start("flow").id
    wf.signal(waiting, "paid", {"n": 1})
    wf.signal(waiting.upper(), "paid", {"n": 2}, key="k")
    assert not wf.signal(waiting, "paid", {"n": 2}, key="k").created
    harness.travel(HOUR)
    assert outcome(wf, harness, waiting, "picky") == ("received", {"n": 2})
    assert outcome(wf, harness, waiting) == ("received", {"n": 1})
    assert wf.instances.get(other).node == "picky"

    assert not wf.signal(waiting, "paid", key="k").created
    with pytest.raises(StepwellError, match="instance_ended"):
        wf.signal(waiting, "paid")


def test_an_event_starts_every_definition_that_fits_though_one_is_refused(wf, harness):
    on_paid = {"trigger": "event", "event": "paid"}
    publish(wf, "needs-user", chain(trigger=on_paid, settings={"actor": "on_behalf_of"}))
    publish(wf, "plain", chain(trigger=on_paid))
    publish(wf, "tickets", chain(trigger=on_paid), "ticket")
    publish(
        wf,
        "picky",
        chain(
            trigger=on_paid | {"condition": {"field": "trigger.payload.n", "op": "gt", "value": 5}}
        ),
    )
    wf.subjects.put("ticket", 1, {})

    emitted = wf.emit("paid", {"n": 1}, subject=("ticket", 1))
    started = [wf.instances.get(each) for each in emitted.started]
    assert [(each.definition, each.subject) for each in started] == [
        ("plain", None),
        ("tickets", ("ticket", "1")),
    ]
    assert started[0].trigger == {"event": "paid", "payload": {"n": 1}}
    assert {key: error.code for key, error in emitted.failed.items()} == {
        "needs-user": "missing_triggering_user"
    }
    assert len(wf.emit("paid", {"n": 1}).started) == 1


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ({"event": "Order Paid"}, "invalid_event_key"),
        ({"event": "@changed"}, "invalid_event_key"),
        ({"event": "paid", "payload": [1]}, "invalid_payload"),
        ({"event": "paid", "payload": {"a": {"b": "\x00"}}}, "invalid_payload.*payload.a.b"),
        ({"event": "paid", "payload": {"a": "x" * 300_000}}, "invalid_payload.*262144"),
        ({"event": "paid", "key": ["a"]}, "invalid_argument: key"),
        ({"event": "paid", "subject": ("ticket", 9)}, "subject_missing"),
    ],
)
def test_a_bad_emit_is_refused_and_stores_nothing(make, arguments, fault):
    wf = make()
    with pytest.raises(StepwellError, match=fault):
        wf.emit(**arguments)
    assert rows(wf, "events") == 0


@every_dispatch
def test_instances_and_events_that_cause_one_another_stop_at_the_limit(wf, harness):
    wf.step("t.again")(lambda ctx: {"event": wf.emit("ping").id})
    publish(
        wf, "flow", chain(node("again", "t.again"), trigger={"trigger": "event", "event": "ping"})
    )
    wf.emit("ping")
    harness.drain()
    (failed,) = wf.instances.list(status="failed")
    assert failed.failure.code == "chain_depth_exceeded"
    assert wf.instances.count() == 26


def test_a_timer_ends_a_chain_so_a_flow_may_renew_itself(wf, harness):
    wf.step("t.again")(lambda ctx: {"event": wf.emit("ping").id})
    nodes = [node("pause", "delay", {"for": "PT1H"}), node("again", "t.again")]
    publish(wf, "flow", chain(*nodes, trigger={"trigger": "event", "event": "ping"}))
    wf.emit("ping")
    harness.travel(30 * HOUR)
    assert (wf.instances.count(status="completed"), wf.instances.count(status="failed")) == (30, 0)


DONE = {"field": "subject.state", "op": "equals", "value": "done"}


def test_a_condition_wait_ends_when_the_record_changes(wf, harness):
    wf.subjects.put("ticket", 1, {"state": "new"})
    waiting = start(
        wf,
        harness,
        node("wait", "wait", {"condition": DONE}),
        subject_type="ticket",
        subject=("ticket", 1),
    )
    wf.subjects.put("ticket", 1, {"total": 3})
    assert outcome(wf, harness, waiting) == (None, None)
    wf.subjects.put("ticket", 1, {"state": "done"})
    assert outcome(wf, harness, waiting) == ("met", None)
    assert rows(wf, "events") == 0


@every_dispatch
def test_set_field_wakes_another_instances_condition_wait(wf, harness):
    wf.subjects.put("ticket", 1, {"state": "new"})
    about = {"subject_type": "ticket", "subject": ("ticket", 1)}
    waiting = start(wf, harness, node("wait", "wait", {"condition": DONE}), **about)
    start(
        wf, harness, node("mark", "set_field", {"field": "subject.state", "value": "done"}), **about
    )
    assert wf.subjects.get("ticket", 1) == {"state": "done"}
    assert outcome(wf, harness, waiting) == ("met", None)


def test_an_unseen_change_is_found_by_a_touch_or_the_next_poll(wf, harness):
    records = {"1": {"state": "new"}, "2": {"state": "new"}}

    class Remote:
        load = staticmethod(records.get)

    wf.subject("remote", Remote(), fields={"state": "string"})
    publish(wf, "flow", chain(node("wait", "wait", {"condition": DONE, "poll": "PT5M"})), "remote")
    touched, polled = (wf.start("flow", ("remote", n)).id for n in (1, 2))
    harness.travel(timedelta(minutes=6))
    records["1"]["state"] = records["2"]["state"] = "done"
    wf.touch(("remote", 1))
    assert (outcome(wf, harness, touched)[0], outcome(wf, harness, polled)[0]) == ("met", None)
    harness.travel(timedelta(minutes=4))
    assert outcome(wf, harness, polled)[0] == "met"


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_an_idle_sweep_is_a_few_statements_and_touches_no_waiting_instance(wf, harness):
    waiting = start(wf, harness, wait(timeout="P1D"))
    before = wf.instances.get(waiting)
    with statements(control=True) as seen:
        wf.sweep()
    assert 5 <= len(seen) <= 10
    assert wf.instances.get(waiting) == before
