import pytest

from tests.engine.conftest import harness, host, make, wf  # noqa: F401
from tests.webhooks_in.senders import Web


@pytest.fixture
def dispatch():
    return "run_on"


@pytest.fixture
def web(wf, harness):  # noqa: F811
    return Web(wf.asgi())
