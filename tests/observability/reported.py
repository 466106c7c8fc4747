"""Runs failing steps under Sentry and OpenTelemetry's instrumentation, and prints what they got.

In a process of its own, since both patch Celery for good.
"""

import json
import logging
import os

import sentry_sdk
from celery import signals
from opentelemetry.instrumentation.celery import CeleryInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from sentry_sdk.integrations.celery import CeleryIntegration
from sentry_sdk.integrations.logging import LoggingIntegration
from sentry_sdk.transport import Transport

from stepwell import StepwellError, Workflows
from tests.support.graphs import chain, node, publish

events, failures = [], []


class Kept(Transport):
    def capture_envelope(self, envelope):
        events.extend(filter(None, [envelope.get_event()]))


class Refused(Exception):
    def __init__(self, *, given):
        self.read = lambda: given

    def __str__(self):
        return f"refused {self.read()}"


def message(given):
    raise ValueError(f"bad login {given}")


def cause(given):
    raise RuntimeError("could not log in") from KeyError(given)


def context(given):
    try:
        message(given)
    except ValueError:
        raise RuntimeError("gave up")  # noqa: B904


def note(given):
    error = RuntimeError("gave up")
    error.add_note(f"tried {given}")
    raise error


def group(given):
    raise ExceptionGroup(f"both for {given}", [OSError(2, "no file", given), Refused(given=given)])


def local(given):
    raise RuntimeError("nothing to see")


def own(given):
    raise StepwellError("login_failed", f"bad login {given}", {"tried": given})


def logged(given):
    try:
        local(given)
    except RuntimeError:
        logging.getLogger("shop").exception("Going on without %s", given)


def harmless(given):
    raise LookupError("no such order")


STEPS = (message, cause, context, note, group, local, own, logged, harmless)


def main():
    sentry_sdk.init(
        "http://public@sentry.invalid/1",
        transport=Kept,
        integrations=[CeleryIntegration(), LoggingIntegration(event_level=logging.ERROR)],
        auto_enabling_integrations=False,
    )
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    CeleryInstrumentor().instrument(tracer_provider=provider)
    signals.task_failure.connect(lambda exception, **_: failures.append(exception), weak=False)

    wf, got = Workflows(dispatch="inline", max_attempts=1), {}
    trigger = {"trigger": "manual", "inputs": [{"name": "password", "type": "string"}]}
    for step in STEPS:
        name = step.__name__
        wf.step(f"t.{name}")(lambda ctx, step=step: step(ctx.input.get("password", "an order")))
        publish(wf, name, chain(node("work", f"t.{name}"), trigger=trigger))
        wf.start(name, input={} if step is harmless else {"password": os.environ["GIVEN"]})
        sentry_sdk.flush()
        spans = [json.loads(span.to_json()) for span in exporter.get_finished_spans()]
        got[name] = {"sentry": events[:], "spans": spans, "signal": list(map(repr, failures))}
        for each in (events, failures, exporter):
            each.clear()
    wf.close()
    print(json.dumps(got, default=str))


if __name__ == "__main__":
    main()
