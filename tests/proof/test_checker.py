"""The outside checker passes a true record, and names each way in which one can differ."""

from datetime import timedelta

import pytest

from tests.proof.checker import Call, Crash, Effect, Ending, Start, check
from tests.support.graphs import chain, node, publish
from tests.upkeep.support import waiting

PAID = Ending("completed", ["start", "pay", "done"], {}, outputs=[{}, {"receipt": 17}, {}])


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
        return {"receipt": 17}

    run = wf.start(publish(wf, "order", chain(node("pay", "t.pay"))), key="7")
    harness.drain()
    return {
        "starts": [Start("order", "7", run.id)],
        "oracle": lambda run: [Ending("cancelled"), PAID],
        "handlers": {"t.pay": ["paid"]},
        "max_attempts": lambda run, node: 2,
        "calls": calls,
        "effects": effects,
        "crashes": [],
    }


def test_each_difference_is_named(wf, record):
    def codes(**changed):
        return [each.code for each in check(wf, **record | changed)]

    (start,), (call,), (effect,) = (record[each] for each in ("starts", "calls", "effects"))
    assert codes() == codes(calls=None) == codes(calls=[call, call._replace(resumes=True)]) == []
    assert codes(starts=[start, Start("order", "8", accepted=False)]) == []
    assert codes(starts=[start, Start("order", "8")]) == ["start_lost"]
    assert codes(starts=[start._replace(instance_id="other")]) == ["start_lost"]
    assert codes(calls=[call, call._replace(instance_id="other")]) == ["start_lost"]
    assert codes(starts=[]) == ["start_unasked"]
    for wrong in ({"status": "failed"}, {"path": ["start", "done"]}):
        assert codes(oracle=lambda run, wrong=wrong: PAID._replace(**wrong)) == ["wrong_ending"]
    for wrong in ({"output": {"a": 1}}, {"outputs": [{}, {"receipt": 18}, {}]}):
        assert codes(oracle=lambda run, wrong=wrong: PAID._replace(**wrong)) == ["wrong_output"]
    assert codes(calls=[]) == ["call_missing"]
    assert codes(calls=[call, call._replace(visit=2)]) == ["call_unrecorded"]
    assert codes(calls=[call, call._replace(attempt=2)]) == ["call_unrecorded"]
    assert codes(calls=[call, call]) == ["call_repeated"]
    assert codes(calls=[call, call, call]) == ["call_repeated", "too_many_calls"]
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


@pytest.mark.parametrize("is_async", [False, True])
def test_a_crash_excuses_one_uncalled_attempt_in_each_slot(wf, harness, is_async):
    def lose(ctx):
        return ctx.fail("lease_expired", "as the sweep would say")

    async def lose_in_a_slot_of_its_own(ctx):
        return lose(ctx)

    wf.step("t.lost")(lose_in_a_slot_of_its_own if is_async else lose)
    publish(wf, "lost", chain(node("lost", "t.lost")))
    times = []
    for _ in range(2):
        run = wf.start("lost")
        harness.drain()
        times.append(wf.instances.get(run.id).steps[-1].finished_at)
        harness.travel(timedelta(minutes=1))
    second = timedelta(seconds=1)
    early, late = (Crash(at - second, at + second, slots=1) for at in times)
    both = Crash(early.began, late.ended, slots=1)

    def wasted(*crashes):
        found = check(
            wf,
            starts=[],
            oracle=lambda run: Ending("failed"),
            handlers={"t.lost": []},
            max_attempts=lambda run, node: 1,
            calls=[],
            effects=[],
            crashes=crashes,
        )
        assert {each.code for each in found} <= {"attempt_wasted"}
        return len(found)

    assert wasted() == 2
    assert wasted(early) == wasted(late._replace(slots=2)) == 1
    assert wasted(both) == (0 if is_async else 1)
    assert wasted(both._replace(slots=2)) == wasted(both, early) == wasted(both, late) == 0
