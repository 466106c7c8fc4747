"""Running graphs: the core types, host steps, retries and the step log."""

import asyncio
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from celery import signals

from stepwell import StepwellError
from stepwell.testing import Harness
from tests.engine.conftest import MONDAY, every_dispatch
from tests.engine.steering import log, step
from tests.support.graphs import chain, graph, node, publish


def run(wf, harness, document, subject_type=None, **start):
    started = wf.start(publish(wf, "flow", document, subject_type), **start)
    harness.drain()
    return wf.instances.get(started.id)


@every_dispatch
def test_a_handler_sees_its_place_its_input_and_earlier_outputs(wf, harness):
    seen = {}

    @wf.step("t.look")
    def look(ctx):
        seen.update(config=ctx.config, input=ctx.input, key=ctx.idempotency_key, now=ctx.now)
        seen.update(first=ctx.output("first"), start=ctx.output("start"), owner=ctx.owner)

    inputs = [{"name": "price", "type": "decimal"}, {"name": "n", "type": "integer"}]
    config = {
        "price": {"ref": "input.price"},
        "deep": [{"ref": "steps.first.output.a"}],
        "at": {"relative": "P1D"},
    }
    document = chain(
        node("first", "t.echo", {"a": 1}),
        node("look", "t.look", config),
        trigger={"trigger": "manual", "inputs": inputs},
    )
    instance = run(wf, harness, document, input={"price": "19.99", "n": "5"}, owner=7)

    assert instance.status == "completed"
    assert instance.path == ["start", "first", "look", "done"]
    assert seen == {
        "config": {"price": Decimal("19.99"), "deep": [1], "at": MONDAY + timedelta(days=1)},
        "input": {"price": Decimal("19.99"), "n": 5},
        "key": f"wf:{instance.id}:look:1",
        "now": MONDAY,
        "first": {"a": 1},
        "start": {"input": {"price": "19.99", "n": 5}, "trigger": {}},
        "owner": "7",
    }
    assert step(instance, "look").input == {
        "price": "19.99",
        "deep": [1],
        "at": "2027-01-05T09:00:00+00:00",
    }
    assert [each.outcome for each in instance.steps] == ["next", "next", "next", "end"]


@pytest.mark.parametrize(("total", "taken"), [("5", "small"), ("500.01", "large"), ("50", "usual")])
def test_a_branch_takes_the_first_true_case(wf, harness, total, taken):
    cases = [
        {"outcome": "small", "when": {"field": "subject.total", "op": "lt", "value": 10}},
        {"outcome": "large", "when": {"field": "subject.total", "op": "gt", "value": "500"}},
    ]
    names = ["small", "large", "usual"]
    document = graph(
        [
            node("size", "branch", {"cases": cases, "default": "usual"}),
            *(node(n, "t.nothing") for n in names),
        ],
        ["start size", *(f"size {n} {n}" for n in names), *(f"{n} done" for n in names)],
    )
    wf.subjects.put("ticket", 1, {"total": total})
    assert run(wf, harness, document, "ticket", subject=("ticket", 1)).path == [
        "start",
        "size",
        taken,
        "done",
    ]


LOOP = ["start again", "again continue work", "work again", "again exhausted done"]


@every_dispatch
def test_each_pass_of_a_loop_is_a_visit_of_its_own(wf, harness):
    work = node("work", "t.echo", {"n": {"ref": "steps.again.output.iteration"}})
    instance = run(wf, harness, graph([node("again", "loop", {"max": 3}), work], LOOP))
    passes = [(each.visit, each.output) for each in instance.steps if each.node == "work"]
    assert passes == [(1, {"n": 1}), (2, {"n": 2}), (3, {"n": 3})]
    assert step(instance, "again").outcome == "exhausted"


@pytest.mark.parametrize(("limit", "status"), [(7, "completed"), (6, "failed")])
@every_dispatch
def test_the_step_limit_counts_visits_with_trigger_and_end(wf, harness, limit, status):
    nodes = [node("again", "loop", {"max": 2}), node("work", "t.nothing")]
    instance = run(wf, harness, graph(nodes, LOOP, settings={"limits": {"max_steps": limit}}))
    assert (instance.status, len(instance.path)) == (status, limit)
    assert status == "completed" or instance.failure.code == "step_limit_exceeded"


def test_a_failed_end_fails_the_instance_with_its_reason(wf, harness):
    document = chain()
    document["nodes"][-1]["config"] = {"status": "failed", "reason": "no budget"}
    instance = run(wf, harness, document)
    assert (instance.failure.code, instance.failure.message) == ("ended_by_graph", "no budget")
    with pytest.raises(StepwellError, match="instance_not_retryable.*ended_by_graph"):
        wf.instances.retry(instance.id)


def test_a_delay_waits_three_business_days(wf, harness):
    harness.travel(timedelta(days=3))
    pause = node("pause", "delay", {"for": {"amount": 3, "unit": "business_days"}})
    instance = run(wf, harness, chain(pause, node("after", "t.nothing")))
    tuesday = datetime(2027, 1, 12, 9, tzinfo=UTC)
    assert (instance.status, instance.waiting_for.until) == ("waiting", tuesday)
    assert log(instance)[-1] == ("pause", 1, "waiting")

    harness.travel(tuesday - timedelta(seconds=1))
    assert wf.instances.get(instance.id).status == "waiting"
    harness.travel(timedelta(days=30))
    instance = wf.instances.get(instance.id)
    assert step(instance, "after").started_at == tuesday
    assert step(instance, "pause").output == {"due_at": tuesday.isoformat()}


@every_dispatch
def test_an_exception_is_retried_after_each_backoff_and_then_fails(wf, harness):
    keys = []

    @wf.step("t.broken")
    def broken(ctx):
        keys.append(ctx.idempotency_key)
        raise ValueError("no route")

    instance = run(wf, harness, chain(node("call", "t.broken")))
    assert (instance.status, log(instance)[1:]) == (
        "running",
        [("call", 1, "failed"), ("call", 2, "queued")],
    )
    harness.travel(timedelta(hours=1))

    instance = wf.instances.get(instance.id)
    first, second, third = (each.started_at for each in instance.steps[1:])
    assert 30 <= (second - first).total_seconds() <= 33
    assert 120 <= (third - second).total_seconds() <= 132
    assert keys == [f"wf:{instance.id}:call:1"] * 3
    failure = instance.failure
    assert (failure.code, failure.message, failure.node) == (
        "exception",
        "ValueError: no route",
        "call",
    )
    assert instance.path == ["start", "call"]


def test_jitter_spreads_the_retries_of_instances_that_failed_together(wf, harness):
    wf.step("t.broken")(lambda ctx: 1 / 0)
    publish(wf, "flow", chain(node("call", "t.broken")))
    ids = [wf.start("flow").id for _ in range(5)]
    harness.drain()
    assert len({wf.instances.get(each).due_at for each in ids}) == 5


def test_retry_keys_override_one_by_one(make, dispatch):
    wf = make(dispatch=dispatch, jitter=0)
    wf.step("t.broken", retry={"max_attempts": 9, "backoff": [7]})(lambda ctx: 1 / 0)
    call = node("call", "t.broken", retry={"backoff": []})
    with Harness(wf, MONDAY) as harness:
        instance = run(wf, harness, chain(call, settings={"retry": {"max_attempts": 4}}))
        harness.travel(timedelta(hours=1))
    starts = [
        (each.started_at - MONDAY).seconds for each in wf.instances.get(instance.id).steps[1:]
    ]
    assert starts == [0, 7, 14, 21]


def test_a_named_failure_is_final_and_its_secrets_are_redacted(wf, harness):
    details = {"api_key": "hunter2", "status": 402}
    wf.step("t.pay")(lambda ctx: ctx.fail("declined", "card expired", details=details))
    instance = run(wf, harness, chain(node("pay", "t.pay")))
    assert log(instance)[1:] == [("pay", 1, "failed")]
    assert instance.failure.code == "declined"
    assert instance.failure.details == {"api_key": "[redacted]", "status": 402}


def test_a_retryable_failure_waits_for_its_not_before_time(wf, harness):
    later = MONDAY + timedelta(hours=2)

    @wf.step("t.busy")
    def busy(ctx):
        return (
            ctx.fail("busy", "later", retryable=True, not_before=later)
            if ctx.attempt == 1
            else None
        )

    instance = run(wf, harness, chain(node("call", "t.busy")))
    harness.travel(timedelta(days=1))
    assert step(wf.instances.get(instance.id), "call").started_at == later


@every_dispatch
def test_a_manual_retry_has_a_fresh_budget_and_the_same_key(wf, harness):
    wf.step("t.flaky")(lambda ctx: {"key": ctx.idempotency_key} if ctx.attempt == 6 else 1 / 0)
    instance = run(wf, harness, chain(node("call", "t.flaky")))
    harness.travel(timedelta(hours=1))
    wf.instances.retry(instance.id)
    assert wf.instances.get(instance.id).failure is None
    harness.travel(timedelta(hours=1))

    instance = wf.instances.get(instance.id)
    assert (instance.status, instance.path) == ("completed", ["start", "call", "done"])
    assert step(instance, "call").output == {"key": f"wf:{instance.id}:call:1"}
    with pytest.raises(StepwellError, match="instance_not_retryable.*completed"):
        wf.instances.retry(instance.id)


def test_an_outcome_without_an_edge_fails_the_step(wf, harness):
    wf.step("t.odd")(lambda ctx: ctx.complete("sideways"))
    failure = run(wf, harness, chain(node("odd", "t.odd"))).failure
    assert failure.code == "missing_outcome_edge"
    assert '"sideways"' in failure.message


@every_dispatch
def test_decimals_dates_and_uuids_are_stored_as_exact_text(wf, harness):
    wf.step("t.rich")(
        lambda ctx: {
            "d": Decimal("0.10000000000000000001"),
            "on": date(2027, 1, 4),
            "u": UUID(int=1),
            "f": 1e22,
        }
    )
    output = step(run(wf, harness, chain(node("rich", "t.rich"))), "rich").output
    assert output == {
        "d": "0.10000000000000000001",
        "on": "2027-01-04",
        "u": str(UUID(int=1)),
        "f": 1e22,
    }
    assert type(output["f"]) is float


@pytest.mark.parametrize(
    "value",
    ["a\x00b", "a\ud800b", float("nan"), object(), "x" * 70_000],
    ids=["nul", "surrogate", "nan", "object", "large"],
)
def test_output_that_cannot_be_kept_intact_fails_the_step_once(wf, harness, value):
    wf.step("t.odd")(lambda ctx: {"items": [{"name": value}]})
    instance = run(wf, harness, chain(node("odd", "t.odd")))
    assert log(instance)[1:] == [("odd", 1, "failed")]
    assert instance.failure.code == "invalid_output"
    assert (
        "65536" if value == "x" * 70_000 else "output.items[0].name"
    ) in instance.failure.message


def test_errors_with_awkward_text_are_recorded_escaped(wf, harness, caplog):
    caplog.set_level("CRITICAL", "celery.app.trace")  # xdist cannot report a lone surrogate

    @wf.step("t.odd", retry={"max_attempts": 1})
    def odd(ctx):
        if ctx.config["raise"]:
            raise ValueError("a\x00b\ud800")
        return ctx.fail("odd", "a\x00b\ud800", details={"x\x00": float("nan")})

    raised = run(wf, harness, chain(node("odd", "t.odd", {"raise": True})))
    returned = run(wf, harness, chain(node("odd", "t.odd", {"raise": False})))
    assert raised.failure.message == r"ValueError: a\x00b\ud800"
    assert returned.failure.message == r"a\x00b\ud800"


def test_text_with_escapes_and_emoji_is_stored_intact(wf, harness):
    output = {"z": 'é😀"\\u0000\n', "a": {"": [None]}}
    wf.step("t.text")(lambda ctx: output)
    stored = step(run(wf, harness, chain(node("text", "t.text"))), "text").output
    assert list(stored.items()) == list(output.items())


@every_dispatch
def test_every_digit_of_a_long_integer_survives(wf, harness):
    def equals(value):
        return {"when": {"field": "steps.copy.output.id", "op": "equals", "value": value}}

    document = chain(
        node(
            "copy", "t.echo", {"id": {"ref": "trigger.id"}, "big": {"ref": "trigger.payload.big"}}
        ),
        node("near", "condition", equals(9007199254740992)),
        node("same", "condition", equals(9007199254740993)),
        trigger={"trigger": "event", "event": "hook"},
    )
    publish(wf, "flow", document)
    (started,) = wf.emit("hook", {"id": 9007199254740993, "big": 10**40 + 1}).started
    harness.drain()
    instance = wf.instances.get(started)
    assert step(instance, "copy").output == {"id": 9007199254740993, "big": 10**40 + 1}
    assert (step(instance, "near").outcome, step(instance, "same").outcome) == ("false", "true")


@every_dispatch
def test_an_async_step_runs_on_a_lasting_loop(wf, harness):
    loops = []

    @wf.step("t.async")
    async def wait_a_little(ctx):
        await asyncio.sleep(0)
        loops.append(asyncio.get_running_loop())
        return {"n": await ctx.once("n", lambda session: 4)}

    instance = run(wf, harness, chain(node("a", "t.async"), node("b", "t.async")))
    assert step(instance, "b").output == {"n": 4}
    assert loops[0] is loops[1]


def test_a_plain_hook_of_an_async_class_gets_values_from_once_and_recall(wf, harness):
    @wf.step("t.mixed")
    class Mixed:
        async def handle(self, ctx):
            await ctx.once("first", lambda session: 1)
            return ctx.wait(until=ctx.now)

        def resume(self, ctx):
            return {"first": ctx.recall("first"), "second": ctx.once("second", lambda session: 2)}

    instance = run(wf, harness, chain(node("mixed", "t.mixed")))
    assert step(instance, "mixed").output == {"first": 1, "second": 2}


def test_an_async_step_is_cancelled_at_its_timeout(wf, harness):
    @wf.step("t.hang", timeout=0.05, retry={"max_attempts": 1})
    async def hang(ctx):
        await asyncio.Event().wait()

    assert run(wf, harness, chain(node("hang", "t.hang"))).failure.code == "worker_timeout"


def test_a_steps_own_timeout_error_is_an_ordinary_exception(wf, harness):
    @wf.step("t.slow", retry={"max_attempts": 1})
    async def slow(ctx):
        raise TimeoutError("the bank")

    assert (
        run(wf, harness, chain(node("slow", "t.slow"))).failure.message == "TimeoutError: the bank"
    )


@every_dispatch
def test_a_host_step_waits_and_resumes_with_its_output_merged(wf, harness):
    @wf.step("t.ask", outcomes=["next"])
    class Ask:
        def handle(self, ctx):
            return ctx.wait(event="answered", timeout=3600, output={"asked": 1, "state": "open"})

        def resume(self, ctx):
            return {"state": ctx.signal.payload["answer"]}

    instance = run(wf, harness, chain(node("ask", "t.ask")))
    assert step(instance, "ask").output == {"asked": 1, "state": "open"}
    wf.signal(instance.id, "answered", {"answer": "yes"})
    harness.drain()
    assert step(wf.instances.get(instance.id), "ask").output == {"asked": 1, "state": "yes"}


@every_dispatch
def test_every_visit_is_a_celery_task_under_its_idempotency_key(wf, harness):
    seen = []

    def note(task_id, task, **_):
        seen.append((task.name, task_id))

    signals.task_prerun.connect(note)
    try:
        instance = run(wf, harness, chain(node("a", "t.nothing")))
    finally:
        signals.task_prerun.disconnect(note)
    assert seen == [("stepwell.visit", f"wf:{instance.id}:{name}:1") for name in instance.path]


@every_dispatch
def test_the_harness_can_raise_a_steps_exception(wf):
    wf.step("t.broken")(lambda ctx: 1 / 0)
    with Harness(wf, raise_errors=True) as harness, pytest.raises(ZeroDivisionError):
        run(wf, harness, chain(node("call", "t.broken")))
