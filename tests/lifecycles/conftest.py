import pytest

from stepwell import Workflows
from tests.engine.conftest import harness, host, make, wf

__all__ = ["harness", "host", "make", "wf"]


@pytest.fixture
def dispatch():
    return "run_on"


@pytest.fixture
def app():
    """For tests that need no database."""
    app = Workflows()
    yield app
    app.close()
