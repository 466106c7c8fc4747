import asyncio

import pytest

from stepwell import StepwellError, Workflows
from stepwell.testing import Recorder
from tests.engine.models import Order
from tests.testkit.support import ORDER


@pytest.fixture
def recorder(wf):
    wf.subject("ticket")
    with Recorder(wf) as recorder:
        yield recorder


CALLS = {
    "started": (lambda wf: wf.start("order", key=7), ["order"], {"key": "7"}, {"key": 8}),
    "emitted": (
        lambda wf: wf.emit("order.paid", {"n": 1}),
        ["order.paid"],
        {"payload": {"n": 1}},
        {"payload": {"n": 2}},
    ),
    "signalled": (lambda wf: wf.signal("i1", "a.b"), ["i1"], {"event": "a.b"}, {"event": "a.c"}),
    "touched": (
        lambda wf: wf.touch(("ticket", 7)),
        [],
        {"subject": ["ticket", "7"]},
        {"subject": ("ticket", 8)},
    ),
    "cancelled": (
        lambda wf: wf.instances.cancel("i1", "late"),
        ["i1"],
        {"reason": "late"},
        {"reason": None},
    ),
    "retried": (lambda wf: wf.instances.retry("i1"), ["i1"], {}, {"owner": "globex"}),
    "decided": (
        lambda wf: wf.approvals.decide("a1", user=4, decision="reject"),
        ["a1"],
        {"user": 4, "decision": "reject"},
        {"decision": "approve"},
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_each_operation_has_an_assertion_and_a_negative(wf, recorder, name):
    call, leading, same, other = CALLS[name]
    did, did_not = getattr(recorder, f"assert_{name}"), getattr(recorder, f"assert_not_{name}")
    did_not()
    with pytest.raises(AssertionError, match="Nothing was recorded"):
        did()

    call(wf)
    call(wf.for_owner("acme"))
    asyncio.run(call(wf.aio.for_owner("acme")))

    assert len(did(*leading, **same)) == 3
    did(owner="acme", times=2)
    did(where=lambda each: each.arguments["owner"] is None, times=1)
    did_not(*leading, **other)
    for claim in (lambda: did(*leading, **other), did_not, recorder.assert_nothing_recorded):
        with pytest.raises(AssertionError, match=r"Recorded:\n  1\. .*\n  2\. .*owner='acme'"):
            claim()
    assert not wf.settings.home.exists()


def test_each_item_of_a_batch_is_a_start(wf, recorder):
    started = wf.for_owner(3).start_many({"definition": "order", "key": n} for n in (1, 2))
    assert recorder.assert_started("order", key=2, owner=3)[0].result == started[1] != started[0]
    recorder.assert_called("start_many", times=1)


def test_a_record_that_was_never_stored_can_be_a_subject(wf, recorder):
    wf.subject("order", Order)
    nameless = Order()
    wf.touch(Order(id=7))
    wf.touch(nameless)
    recorder.assert_touched(("order", 7), times=1)
    recorder.assert_touched(nameless, times=1)
    with pytest.raises(StepwellError, match="no registered type"):
        wf.touch("order:7")


def test_other_writes_are_recorded_as_they_were_made(wf, recorder):
    fields = {"tags": ["a"]}
    wf.subjects.put("ticket", 7, fields)
    fields["tags"].append("b")
    wf.migrate()
    wf.definitions.sync("flows", publish=True)
    wf.refused.discard("r1")
    recorder.assert_called("subjects.put", id=7, fields={"tags": ["a"]})
    recorder.assert_not_called("subjects.delete")
    wf.for_owner("acme").instances.bulk.cancel(definition="order")
    recorder.assert_called("instances.bulk.cancel", definition="order", owner="acme")
    assert len(recorder.calls) == 5
    assert not wf.settings.home.exists()


def test_a_result_or_an_error_can_be_set(wf, recorder):
    recorder.answer("approvals.decide", "decided")
    recorder.answer("start", StepwellError("owner_paused", "acme is paused"))
    assert wf.approvals.decide("a1", user="ada", decision="approve") == "decided"
    with pytest.raises(StepwellError, match="owner_paused"):
        wf.start("order")
    recorder.assert_started("order")


def test_a_call_that_could_never_work_raises_and_is_not_recorded(wf, recorder):
    mistakes = {
        "invalid_event": lambda: wf.emit("Order Paid"),
        "invalid_payload": lambda: wf.signal("i1", "order.paid", {"n": object()}),
        "instance's id": lambda: wf.instances.cancel(None),
        "invalid_definition_key": lambda: wf.start("No Key"),
        'did you mean "input"': lambda: wf.start_many([{"definition": "order", "inputs": {}}]),
        "owner_mismatch": lambda: wf.for_owner("acme").start("order", owner="globex"),
        "decision must be": lambda: wf.approvals.decide("a1", user="ada", decision="yes"),
        'did you mean "payload"': lambda: recorder.assert_not_emitted(paylod={}),
        "invalid_event_": lambda: recorder.assert_not_emitted("Order Paid"),
        'did you mean "instances.cancel"': lambda: recorder.assert_not_called("instance.cancel"),
        "recorder_not_entered": Recorder(wf).assert_nothing_recorded,
    }
    for message, mistake in mistakes.items():
        with pytest.raises(StepwellError, match=message):
            mistake()
    with pytest.raises(TypeError, match="start.*'inputs'"):
        wf.start("order", inputs={})
    recorder.assert_nothing_recorded()


def test_reads_stay_real_and_passthrough_runs_the_writes(wf, harness):
    harness.sync(ORDER)
    with Recorder(wf) as recorder:
        wf.start("order")
        assert wf.instances.count() == 0
        assert wf.definitions.sync(ORDER, dry=True)[0].status == "unchanged"
        recorder.passthrough = True
        (run,) = wf.start_many(iter([{"definition": "order"}]))
        harness.drain()
        assert [each.instance_id for each in wf.approvals.pending(user="ada")] == [run.id]
    wf.start("order")
    assert wf.instances.count() == 2
    assert [call.operation for call in recorder.calls] == ["start", "start_many", "start"]


def test_another_application_is_left_alone(recorder, sqlite_url):
    other = Workflows(database_url=sqlite_url)
    with pytest.raises(StepwellError, match="unknown_definition"):
        other.start("order")
    other.close()
    recorder.assert_nothing_recorded()


def test_an_exceptions_class_is_raised_as_an_answer(wf, recorder):
    recorder.answer("start", RuntimeError)

    with pytest.raises(RuntimeError):
        wf.start("order")
