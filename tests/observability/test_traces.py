import asyncio
from collections import Counter
from datetime import timedelta

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import SynchronousMultiSpanProcessor
from opentelemetry.sdk.trace.sampling import ParentBased, ParentBasedTraceIdRatio
from opentelemetry.trace import StatusCode

from stepwell.workflows.store import instances
from tests.support.graphs import chain, node, publish

from .support import on_both_databases, run_as_a_pool_would

TRACE_ID = 0x4BF92F3577B34DA6A3CE929D0E0E4736
TRACEPARENT = f"00-{TRACE_ID:x}-00f067aa0ba902b7-01"


def span(name):
    return trace.get_tracer("test").start_as_current_span(name)


def family(spans):
    """Each span as "parent > name"."""
    names = {each.context.span_id: each.name for each in spans}
    return Counter(
        f"{names.get(each.parent and each.parent.span_id)} > {each.name}" for each in spans
    )


def traces_by_instance(spans):
    found = {}
    for each in spans:
        if instance := each.attributes.get("stepwell.instance"):
            found.setdefault(instance, set()).add(each.context.trace_id)
    return found


def test_one_trace_runs_through_retries_waits_children_and_handlers(wf, harness, spans):
    @wf.step("t.async")
    async def call(ctx):
        await asyncio.sleep(0)
        with span("own"):
            await asyncio.sleep(0)

    wf.on("instance.waiting")(lambda event: None)
    publish(wf, "child", chain(node("b", "t.async")))
    spawn = node("spawn", "start_workflow", {"definition": "child"})
    publish(wf, "flow", chain(node("a", "t.flaky"), node("nap", "delay", {"for": "PT1H"}), spawn))
    with span("request"):
        wf.start("flow")
    harness.travel(timedelta(days=1))

    assert len({each.context.trace_id for each in spans()}) == 1
    assert family(spans()) == {
        "None > request": 1,
        "request > start flow": 1,
        "start flow > visit flow/start": 1,
        "start flow > visit flow/a": 2,
        "start flow > visit flow/nap": 2,
        "start flow > listen instance.waiting": 1,
        "start flow > visit flow/spawn": 1,
        "start flow > visit flow/done": 1,
        "visit flow/spawn > start child": 1,
        "start child > visit child/start": 1,
        "start child > visit child/b": 1,
        "visit child/b > own": 1,
        "start child > visit child/done": 1,
    }
    failed, retried = (each for each in spans() if each.name == "visit flow/a")
    assert failed.status.status_code is StatusCode.ERROR
    assert failed.events[0].attributes["exception.type"] == "ZeroDivisionError"
    assert retried.status.is_ok
    assert retried.attributes["stepwell.attempt"] == 2
    assert retried.attributes["stepwell.outcome"] == "next"


@pytest.mark.parametrize("producer_traces", [True, False])
def test_a_messages_headers_give_the_trace(wf, harness, set_provider, producer_traces):
    publish(wf, "flow", chain())
    publish(wf, "on-event", chain(trigger={"trigger": "event", "event": "order.paid"}))
    spans = set_provider() if producer_traces else None
    headers = {"traceparent": TRACEPARENT, "tracestate": "vendor=a b"}
    wf.celery.tasks["stepwell.start"].apply(["flow"], headers=headers).get()
    wf.celery.tasks["stepwell.emit"].apply(["order.paid"], headers=headers).get()
    spans = spans or set_provider()
    harness.drain()

    assert list(traces_by_instance(spans()).values()) == [{TRACE_ID}] * 2
    assert {each.context.trace_state["vendor"] for each in spans()} == {"a b"}


@pytest.mark.parametrize("header", ["nonsense", 7, None])
def test_a_bad_header_does_not_stop_a_start(wf, spans, harness, header):
    publish(wf, "flow", chain())
    result = wf.celery.tasks["stepwell.start"].apply(["flow"], headers={"traceparent": header})
    assert result.get()["created"]


@on_both_databases
def test_instances_of_one_batch_keep_traces_of_their_own(wf, harness, set_provider):
    nap = node("nap", "delay", {"for": "PT1H"})
    publish(wf, "flow", chain(node("a", "t.nothing"), nap))
    runs = [wf.start("flow").id for _ in range(8)]  # by a producer with no provider
    spans = set_provider()
    with span("wake"):
        run_as_a_pool_would(wf, *runs)
    assert len(traces_by_instance(spans())) == 8
    harness.travel(timedelta(hours=2))

    traces = [trace_id for ids in traces_by_instance(spans()).values() for trace_id in ids]
    assert len(traces) == len(set(traces)) == 8
    assert family(spans())["None > start flow"] == 8


def test_each_scheduled_instance_begins_a_trace(wf, harness, spans):
    publish(wf, "hourly", chain(trigger={"trigger": "schedule", "cron": "0 * * * *"}))
    with span("deliver"):
        harness.travel(timedelta(hours=2))
    assert family(spans())["None > start hourly"] == 2
    assert family(spans())["start hourly > visit hourly/done"] == 2


def test_an_instance_is_sampled_whole_or_not_at_all(wf, harness, set_provider):
    publish(wf, "flow", chain(node("a", "t.nothing")))
    spans = set_provider(ParentBasedTraceIdRatio(0.5))
    wf.start_many([{"definition": "flow"}] * 32)
    harness.drain()
    sizes = Counter(each.attributes["stepwell.instance"] for each in spans())
    assert set(sizes.values()) == {4}
    assert len(sizes) < 32


def test_without_a_provider_no_trace_is_stored(wf, harness):
    run = wf.start(publish(wf, "flow", chain())).id
    harness.drain()
    with wf.runtime.database.open() as tx:
        assert instances.get(tx, run).origin.trace is None


@pytest.mark.parametrize(
    ("part", "method"),
    [(ParentBased, "should_sample"), (SynchronousMultiSpanProcessor, "on_end")],
)
def test_tracing_that_raises_neither_stops_nor_repeats_work(
    wf, harness, spans, monkeypatch, caplog, part, method
):
    calls = []
    monkeypatch.setattr(part, method, lambda *_: 1 / 0)
    wf.step("t.charge")(lambda ctx: calls.append("charged"))
    wf.on("instance.completed")(lambda event: calls.append("heard"))
    run = wf.start(publish(wf, "flow", chain(node("a", "t.charge")))).id
    harness.travel(timedelta(hours=1))
    assert (wf.instances.get(run).status, calls) == ("completed", ["charged", "heard"])
    assert "ZeroDivisionError" in caplog.text
