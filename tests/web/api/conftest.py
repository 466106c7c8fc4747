from functools import partial

import pytest

from stepwell import Workflows
from stepwell.workflows.features.delivery.attempts import Deliverer

from .support import Client, application


@pytest.fixture(scope="session")
def _web_app():
    """Built once, since that takes far longer than a test. Each test gives it its own `wf`."""
    return Workflows(database_url="sqlite:////never-opened/x.db").asgi()


@pytest.fixture
def url(postgres_url):
    return postgres_url


@pytest.fixture
def wf(url):
    wf = application(url)
    yield wf
    wf.close()


@pytest.fixture
def app(wf, _web_app):
    _web_app.state.wf = wf
    return _web_app


@pytest.fixture
def client_of(wf, app):
    return partial(Client, wf, app)


@pytest.fixture
def api(client_of):
    return client_of()


@pytest.fixture
def no_deliveries(monkeypatch):
    """Webhooks are queued and never sent. Gives the list of those that would have been."""
    held = []
    monkeypatch.setattr(Deliverer, "schedule", lambda *arguments, **more: held.append(arguments))
    return held
