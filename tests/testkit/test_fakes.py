import asyncio
from datetime import timedelta

import pytest
from pydantic import BaseModel

from stepwell import StepwellError
from stepwell.testing import Complete, Fail, Harness
from tests.support.graphs import chain, graph, node, publish
from tests.testkit.support import MONDAY, ORDER


@pytest.fixture
def order(wf, harness):
    harness.sync(ORDER)
    harness.fake_step("approval", "approved")
    return lambda **more: wf.start("order", **more)


async def later(ctx):
    await asyncio.sleep(0)
    return ctx.complete("declined", {"amount": ctx.config["amount"]})


@pytest.mark.parametrize(
    ("answer", "output"),
    [
        ("declined", {}),
        (Complete("declined", {"why": "limit"}), {"why": "limit"}),
        (lambda ctx: "declined", {}),
        (later, {"amount": 5}),
    ],
)
def test_a_fake_answers_in_place_of_the_handler(wf, harness, order, answer, output):
    harness.fake_step("shop.charge", answer)
    run = order()
    harness.assert_completed(run, ["start", "ask", "charge", "done"])
    assert harness.assert_step_ran(run, "charge")[0].output == output
    assert wf.ran == []
    assert wf.approvals.of_instance(run.id) == []


@pytest.mark.parametrize(("answer", "output"), [(None, {}), ({"boxes": 2}, {"boxes": 2})])
def test_an_output_leaves_by_next(wf, harness, order, answer, output):
    harness.fake_step("shop.pack", answer)
    assert harness.assert_step_ran(order(), "pack")[0].output == output
    assert wf.ran == ["charge"]


def test_a_list_is_used_in_turn_and_its_last_answer_repeats(harness, order):
    fake = harness.fake_step("shop.charge", [OSError, Fail("busy", "Later", True), "paid"])
    first = order(owner="acme")
    harness.travel(timedelta(hours=1))
    errors = [step.error and step.error.code for step in harness.assert_step_ran(first, "charge")]
    assert errors == ["exception", "busy", None]
    harness.assert_completed(order())
    assert [call.attempt for call in fake.calls] == [1, 2, 3, 1]
    call = fake.calls[0]
    assert (call.instance_id, call.node, call.at) == (first.id, "charge", MONDAY)
    assert (call.config, call.owner) == ({"amount": 5}, "acme")


def test_a_mistake_in_a_fakes_function_reaches_the_test(harness, order):
    harness.fake_step("shop.charge", lambda ctx: ctx.config["missing"])
    order()
    with pytest.raises(KeyError, match="attempt 1 of charge"):
        harness.drain()
    harness.fake_step("shop.charge", lambda ctx: "payed")
    order()
    with pytest.raises(StepwellError, match='did you mean "paid"'):
        harness.drain()


def test_a_fake_that_waits_is_resumed_and_not_the_real_function(wf, harness):
    publish(wf, "pack", chain(node("pack", "shop.pack")))
    fake = harness.fake_step("shop.pack", lambda ctx: ctx.wait(until=ctx.now + timedelta(days=1)))
    run = wf.start("pack")
    harness.assert_waiting_at(run, "pack")
    harness.travel(timedelta(days=1))
    harness.assert_completed(run)
    assert (wf.ran, len(fake.calls)) == ([], 1)


def test_a_class_keeps_its_resume_hook(wf, harness):
    @wf.step("shop.sign")
    class Sign:
        async def handle(self, ctx):
            raise AssertionError("the real handler ran")

        async def resume(self, ctx):
            return {"resumed_by": ctx.signal.kind}

    publish(wf, "sign", chain(node("sign", "shop.sign")))
    harness.fake_step("shop.sign", lambda ctx: ctx.wait(event="doc.signed"))
    run = wf.start("sign")
    wf.signal(run.id, "doc.signed")
    assert harness.assert_step_ran(run, "sign")[0].output == {"resumed_by": "event"}


def test_a_fake_gets_the_steps_config_model(wf, harness):
    class Boxes(BaseModel):
        count: int = 3

    wf.step("shop.box", config=Boxes)(lambda ctx: None)
    harness.fake_step("shop.box", lambda ctx: {"count": ctx.config.count})
    run = wf.start(publish(wf, "box", chain(node("box", "shop.box"))))
    assert harness.assert_step_ran(run, "box")[0].output == {"count": 3}


def test_the_authoriser_is_still_asked(wf, harness, order):
    wf.authorize(lambda actor, ability, ctx: ability != "shop.charge")
    fake = harness.fake_step("shop.charge", "paid")
    harness.assert_failed(order(), "authorization_denied", at="charge")
    assert fake.calls == []


def test_built_in_steps_can_be_faked(wf, harness):
    case = {"outcome": "big", "when": {"field": "trigger.payload.n", "op": "equals", "value": 1}}
    nodes = [
        node("pause", "delay", {"for": "P9D"}),
        node("size", "branch", {"cases": [case], "default": "small"}),
        node("tell", "webhook", {"endpoint": "crm", "event": "order.big"}),
    ]
    edges = ["start pause", "pause size", "size big tell", "size small done", "tell queued done"]
    publish(wf, "all", graph(nodes, edges, trigger={"trigger": "event", "event": "order.made"}))
    for kind, answer in {"delay": None, "branch": "big", "webhook": None}.items():
        harness.fake_step(kind, answer)
    (run,) = wf.emit("order.made").started
    harness.assert_completed(run, ["start", "pause", "size", "tell", "done"])


def test_fakes_end_with_the_harness(wf, sqlite_url):
    with Harness(wf, database_url=sqlite_url) as harness:
        harness.sync(ORDER)
        for outcome in ("approved", "rejected"):
            harness.fake_step("approval", outcome)
        harness.fake_step("shop.charge", "declined")
        harness.assert_completed(wf.start("order"), ["start", "ask", "done"])
    with pytest.raises(StepwellError, match="harness_not_entered"):
        harness.fake_step("approval", "approved")
    with Harness(wf, database_url=sqlite_url) as harness:
        harness.approve(wf.start("order"), user="ada")
    assert wf.ran == ["charge", "pack"]


@pytest.mark.parametrize(
    ("kind", "answer", "message"),
    [
        ("shop.chrage", "paid", 'unknown_step_type: .*did you mean "shop.charge"'),
        ("xyz", None, "there are approval, branch"),
        ("approval", "aproved", 'unknown_outcome: .*did you mean "approved"'),
        ("shop.charge", {"n": 1}, 'no outcome "next"; it has paid, declined'),
        ("shop.charge", ["paid", Complete("lost")], 'no outcome "lost"'),
        ("shop.charge", [], "is empty"),
        ("shop.charge", 7, "not int"),
        ("end", None, "cannot be faked"),
    ],
)
def test_a_wrong_fake_is_refused(harness, kind, answer, message):
    with pytest.raises(StepwellError, match=message):
        harness.fake_step(kind, answer)
