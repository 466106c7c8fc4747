import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from stepwell import Workflows
from stepwell.testing import Harness


@pytest.fixture
def database_url(request):
    """SQLite, unless the test is marked `on_both_databases`."""
    return request.getfixturevalue(f"{getattr(request, 'param', 'sqlite')}_url")


@pytest.fixture
def wf(database_url):
    wf = Workflows(database_url=database_url, backoff=[60], max_attempts=2, jitter=0)
    wf.step("t.nothing")(lambda ctx: None)
    wf.step("t.decline")(lambda ctx: ctx.fail(ctx.input.get("code", "declined"), "no funds"))
    wf.step("t.flaky")(lambda ctx: {"share": 1 / (ctx.attempt - 1)})
    yield wf
    wf.close()


@pytest.fixture
def harness(wf):
    with Harness(wf) as harness:
        yield harness


@pytest.fixture
def set_provider(monkeypatch):
    """Gives the function that lists the ended spans. The API's setter works only once."""

    def set_provider(sampler=None):
        provider, exporter = TracerProvider(sampler, shutdown_on_exit=False), InMemorySpanExporter()
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
        return exporter.get_finished_spans

    return set_provider


@pytest.fixture
def spans(set_provider):
    return set_provider()
