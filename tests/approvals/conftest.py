import pytest

from tests.approvals.office import Office
from tests.engine.conftest import harness, host, make, wf  # noqa: F401


@pytest.fixture
def dispatch():
    return "run_on"


@pytest.fixture
def office(wf, harness):  # noqa: F811
    return Office(wf, harness)
