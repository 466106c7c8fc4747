"""The outside checker passes a true record, and names each way in which one can differ."""

import pytest

from tests.proof.checker import Call, Effect, Ending, Start, check
from tests.support.graphs import chain, node, publish
from tests.upkeep.support import waiting

PAID = Ending("completed", ["start", "pay", "done"], {})


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


@pytest.fixture
def record(wf, harness):
    calls, effects = [], []

    @wf.step("t.pay")
    def pay(ctx):
        calls.append(Call(ctx.instance_id, ctx.node, ctx.visit, ctx.attempt))
        ctx.once("paid", lambda _: effects.append(Effect(*calls[-1][:3], "paid")))

    run = wf.start(publish(wf, "order", chain(node("pay", "t.pay"))), key="7")
    harness.drain()
    return {
        "starts": [Start("order", "7", run.id)],
        "oracle": lambda run: [Ending("cancelled"), PAID],
        "handlers": {"t.pay": ["paid"]},
        "calls": calls,
        "effects": effects,
    }


def test_each_difference_is_named(wf, record):
    def codes(**changed):
        return [each.code for each in check(wf, **record | changed)]

    (start,), (call,), (effect,) = (record[each] for each in ("starts", "calls", "effects"))
    assert codes() == codes(calls=None) == codes(calls=[call, call]) == []
    assert codes(starts=[start, Start("order", "8", accepted=False)]) == []
    assert codes(starts=[start, Start("order", "8")]) == ["start_lost"]
    assert codes(starts=[start._replace(instance_id="other")]) == ["start_lost"]
    assert codes(calls=[call, call._replace(instance_id="other")]) == ["start_lost"]
    assert codes(starts=[]) == ["start_unasked"]
    for wrong in ({"status": "failed"}, {"path": ["start", "done"]}, {"output": {"a": 1}}):
        assert codes(oracle=lambda run, wrong=wrong: PAID._replace(**wrong)) == ["wrong_ending"]
    assert codes(calls=[]) == ["call_missing"]
    assert codes(calls=[call, call._replace(visit=2)]) == ["advanced_twice"]
    assert codes(effects=[]) == ["effect_lost"]
    assert codes(effects=[effect, effect]) == ["effect_repeated"]
    assert codes(effects=[effect, effect._replace(node="other")]) == ["effect_stray"]


def test_a_second_instance_for_a_key_and_one_that_never_ends_are_named(wf, harness, record):
    with wf.runtime.database.open() as tx:
        tx.connection.exec_driver_sql("UPDATE stepwell_instances SET digest = NULL")
    wf.start("order", key="7")
    wf.start(publish(wf, "waits", waiting()))
    harness.drain()
    assert [each.code for each in check(wf, **record)] == ["stuck", "start_repeated"]
