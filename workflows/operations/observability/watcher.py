"""The engine's observer: it sets the context for logs, makes the spans, and counts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any

from msgspec.structs import replace
from opentelemetry.trace import Span, SpanKind, Tracer, get_current_span

from ...db.transaction import Transaction
from ...engine.observer import Execute, Observer, Trace, Watched
from ...engine.runtime import Runtime
from ...engine.state import commands as c
from ...language.errors import StepwellError
from ...language.redaction import scrub, scrub_data, secrets_in
from ...steps.results import Complete
from ...store import instances
from ...store.instances import Instance
from . import counting, spans
from .pending_counts import PendingCounts
from .queries import traces
from .visit_context import VISIT_CONTEXT, VisitContext, fields_of, known_secrets, scrubbed


class Watcher(Observer):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.in_worker = False  # then counts are stored in the background
        self._tracer: Tracer | None = None  # looked up for each claim, and not for each step

    # Starts

    def starting(
        self, instance_id: str, definition: str, kind: str
    ) -> AbstractContextManager[str | None]:
        if tracer := spans.tracer():
            return self._start_span(tracer, instance_id, definition, kind)
        if kind == "schedule":
            return nullcontext()
        span, context = get_current_span(), VISIT_CONTEXT.get()
        if context and context.attempt:  # a worker that makes no spans still hands the trace on
            return nullcontext(context.attempt.origin.trace)
        return nullcontext(spans.to_text(span) if span.get_span_context().is_valid else None)

    @contextmanager
    def _start_span(
        self, tracer: Tracer, instance_id: str, definition: str, kind: str | None
    ) -> Iterator[str | None]:
        """One slot starts many instances, and a claim may be for any: these begin their own."""
        parent = spans.from_text(None) if kind in ("schedule", None) else None
        fields = {"instance": instance_id, "definition": definition, "trigger": kind}
        span = spans.begin(tracer, f"start {definition}", parent, fields, SpanKind.PRODUCER)
        with spans.current(span, parent):
            yield spans.to_text(span)

    def claimed(self, tx: Transaction, instance: Instance) -> Instance:
        """If its producer made no spans, its trace begins in the first worker that does."""
        origin, state = instance
        tracer = self._tracer = spans.tracer()
        if origin.trace or not tracer:
            return instance
        with self._start_span(tracer, state.id, origin.definition, None) as trace:
            if trace:
                traces.adopt(tx, state.id, trace)
        return Instance(replace(origin, trace=trace), state)

    # Visits

    def visit(self, attempt: Watched, execute: Execute, trace: Trace | None) -> c.Outcome:
        context = VisitContext(attempt)
        outer = VISIT_CONTEXT.set(context)
        try:
            if self._tracer:
                return self._visit_in_span(self._tracer, context, attempt, execute, trace)
            return self._run(attempt, execute, trace)
        finally:
            VISIT_CONTEXT.reset(outer)

    @staticmethod
    def _run(attempt: Watched, execute: Execute, trace: Trace | None) -> c.Outcome:
        outcome = trace(attempt.state, execute) if trace else execute()
        if type(outcome) is not c.Completed and (failed := _failed(outcome)):
            failure, secrets = failed.failure, known_secrets(stored=True)
            failed.failure = replace(
                failure,
                message=scrub(failure.message, secrets, stored=True),
                details=scrub_data(failure.details, secrets, stored=True),
            )
        return outcome

    def _visit_in_span(
        self,
        tracer: Tracer,
        context: VisitContext,
        attempt: Watched,
        execute: Execute,
        trace: Trace | None,
    ) -> c.Outcome:
        """A look at a wait gets a span only if an escalation is due, or if it fails."""
        state, parent = attempt.state, spans.from_text(attempt.origin.trace)

        def span_for(verb: str) -> AbstractContextManager[Span]:
            name = f"{verb} {attempt.origin.definition}/{state.node}"
            fields = context.fields() | {"step_type": state.step_type}
            return spans.current(spans.begin(tracer, name, parent, fields), parent)

        escalate_at = state.escalation and state.escalation.due_at
        if trace or (escalate_at and escalate_at <= self._runtime.clock.now()):
            with span_for("visit" if trace else "escalate") as span:
                return _noted(span, attempt, self._run(attempt, execute, trace))
        with spans.within(parent):
            outcome = self._run(attempt, execute, None)
        if _failed(outcome):
            with span_for("visit") as span:
                _noted(span, attempt, outcome)
        return outcome

    # Counts

    def written(self, tx: Transaction, transitions: Sequence[c.Transition]) -> None:
        if increments := counting.count(transitions, defaultdict(int)):
            counting.store(self._runtime.database, tx, increments)

    def committed(self, transitions: Sequence[c.Transition]) -> None:
        self._runtime.local(PendingCounts).add(transitions, flush_soon=self.in_worker)

    def drained(self) -> None:
        self._runtime.local(PendingCounts).flush()

    # Deliveries

    def outgoing(self, transition: c.Transition, payload: dict[str, Any]) -> dict[str, Any]:
        """Adds whose delivery it is, and takes the secrets out of a lifecycle event."""
        origin, state, event = transition.origin, transition.state, payload.get("event")
        node, place = (event["node"], event["data"]) if event else (state.node, payload)
        # A worker commits several steps as one transition, so the state may have gone on.
        at = next((run for run in transition.runs if run.node == node), state)
        about = fields_of(origin, state) | {
            "node": node,
            "visit": place.get("visit", at.visit),
            "attempt": place.get("attempt", at.attempt),
        }
        if event and (texts := {"message", "reason"} & place.keys()):
            secrets = secrets_in(origin.input, origin.trigger, stored=True)
            hidden = {key: scrub_data(place[key], secrets, stored=True) for key in texts}
            payload = payload | {"event": event | {"data": place | hidden}}
        return payload | {"about": about, "trace": origin.trace}

    @contextmanager
    def delivering(self, kind: str, payload: dict[str, Any]) -> Iterator[None]:
        about, trace = payload.get("about"), payload.get("trace")
        with ExitStack() as stack:
            stack.callback(VISIT_CONTEXT.reset, VISIT_CONTEXT.set(VisitContext(None, about or {})))
            parent = spans.from_text(trace)  # one message delivers for many instances
            stack.enter_context(spans.within(parent))
            event = payload.get("event") if kind == "lifecycle" else None
            is_heard = not event or event["name"] in self._runtime.listeners
            if about and trace and is_heard and (tracer := spans.tracer()):
                hook = f"cancel {about['definition']}/{about['node']}"
                name = f"listen {event['name']}" if event else hook
                stack.enter_context(spans.current(spans.begin(tracer, name, parent, about), parent))
            yield

    def cancelling(self, attempt: Watched) -> None:
        if context := VISIT_CONTEXT.get():
            context.attempt = attempt

    def undelivered(self, error: Exception, description: str) -> str:
        context = VISIT_CONTEXT.get()
        if (
            context and context.about and not context.attempt
        ):  # a listener may have read its instance
            with suppress(StepwellError), self._runtime.database.open() as tx:
                if found := instances.get(tx, context.about["instance"]):
                    context.data = (found.origin.input, found.origin.trigger)
        spans.mark_failed(get_current_span(), type(error).__name__, description, error)
        return scrubbed(description, stored=True)


def _failed(outcome: c.Outcome) -> c.Failed | None:
    if isinstance(outcome, c.Failed):
        return outcome
    return outcome.failed if isinstance(outcome, c.Escalated) else None


def _noted(span: Span, attempt: Watched, outcome: c.Outcome) -> c.Outcome:
    if not span.is_recording():
        return outcome
    if failed := _failed(outcome):
        spans.mark_failed(span, failed.failure.code, failed.failure.message, failed.exception)
    elif isinstance(outcome, c.Completed):
        result = outcome.result
        if isinstance(result, Complete):
            span.set_attribute("stepwell.outcome", result.outcome)
        elif result.failed:
            spans.mark_failed(span, "ended_by_graph", result.reason or "", None)
    elif isinstance(outcome, c.Waits):
        span.set_attribute("stepwell.waits", True)
    return outcome
