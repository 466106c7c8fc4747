import pytest

from stepwell import Workflows
from tests.engine.conftest import harness, host, make, wf

__all__ = ["harness", "host", "make", "wf"]


@pytest.fixture
def dispatch():
    return "run_on"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """One for a module, for tests that do not depend on the kind of database."""
    app = Workflows(home=tmp_path_factory.mktemp("home"))
    yield app
    app.close()
