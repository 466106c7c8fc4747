import pytest

from tests.engine.conftest import harness, host, make  # noqa: F401
from tests.observability.conftest import database_url  # noqa: F401
from tests.support.graphs import publish
from tests.webhooks_out.conftest import (  # noqa: F401
    names,
    reachable,
    receiver,
    serve,
    settings,
    wf,
)

from .support import calling


@pytest.fixture
def origin(receiver):  # noqa: F811
    return receiver.url.removesuffix("/hook")


@pytest.fixture
def call(wf, harness, receiver):  # noqa: F811
    """Publishes a graph with one call, starts it with `data` as `trigger.*`, and gives the run."""

    def call(data=None, *, definer=None, owner=None, **config):
        publish(wf, "call", calling(**{"url": receiver.url} | config), owner=definer)
        wf.emit("go", payload=data or {}, owner=owner or definer)
        harness.drain()
        return wf.instances.get(wf.instances.list(limit=1)[0].id)

    return call
