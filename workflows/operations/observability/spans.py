"""OpenTelemetry spans. An instance keeps its context as "<traceparent> <tracestate>"."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace import NonRecordingSpan, Span, SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ...language.redaction import scrub_traceback
from .visit_context import known_secrets, scrubbed

log = logging.getLogger("stepwell")

_W3C = TraceContextTextMapPropagator()
_HEADERS = ("traceparent", "tracestate")
_UNCONFIGURED = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)
_tracers: dict[object, Tracer | None] = {}


def tracer() -> Tracer | None:
    """None until the application sets a provider."""
    provider = trace.get_tracer_provider()
    if provider not in _tracers:
        unconfigured = isinstance(provider, _UNCONFIGURED)
        _tracers[provider] = None if unconfigured else provider.get_tracer("stepwell")
    return _tracers[provider]


def flush() -> None:
    """For a pool's process, which ends without running the SDK's exit handler."""
    if force_flush := getattr(trace.get_tracer_provider(), "force_flush", None):
        force_flush(5000)


def to_text(span: Span) -> str | None:
    headers: dict[str, str] = {}
    _W3C.inject(headers, trace.set_span_in_context(span))
    return " ".join(headers.values()) or None


@lru_cache(maxsize=1024)
def from_text(text: str | None) -> Context:
    """A context with nothing of the present one, which may be that of a batch or a message."""
    return _W3C.extract(dict(zip(_HEADERS, (text or "").split(" ", 1), strict=False)))


@contextmanager
def within(parent: Context) -> Iterator[None]:
    outer = context.attach(parent)
    try:
        yield
    finally:
        context.detach(outer)


def of_message(headers: Mapping[str, Any]) -> Context:
    """The producer's context, unless Celery's instrumentation has continued it already."""
    sent = _W3C.extract(
        {name: headers[name] for name in _HEADERS if isinstance(headers.get(name), str)}
    )
    trace_id = trace.get_current_span(sent).get_span_context().trace_id
    is_continued = trace_id in (0, trace.get_current_span().get_span_context().trace_id)
    return context.get_current() if is_continued else sent


def begin(
    tracer: Tracer,
    name: str,
    parent: Context | None,
    fields: Mapping[str, Any],
    kind: SpanKind = SpanKind.CONSUMER,
) -> Span:
    attributes = {f"stepwell.{key}": value for key, value in fields.items() if value is not None}
    try:
        return tracer.start_span(name, parent, kind, attributes)
    except Exception:  # the application's sampler or processor, which must not stop the work
        log.exception("A span could not begin")
        return NonRecordingSpan(trace.get_current_span(parent).get_span_context())


@contextmanager
def current(span: Span, parent: Context | None) -> Iterator[Span]:
    """Unlike `use_span`, it records no exception: that would put a secret in the span."""
    outer = context.attach(trace.set_span_in_context(span, parent))
    try:
        yield span
    finally:
        context.detach(outer)
        try:
            span.end()
        except Exception:  # the step has run, and would run again
            log.exception("A span could not end")


def mark_failed(span: Span, code: str, message: str, error: BaseException | None) -> None:
    if not span.is_recording():
        return
    message = scrubbed(message)
    span.set_status(StatusCode.ERROR, message)
    span.set_attribute("error.type", code)
    if error:
        described = {
            "exception.type": type(error).__qualname__,
            "exception.message": message,
            "exception.stacktrace": scrub_traceback(error, known_secrets())[0],
        }
        span.add_event("exception", described)
