import pytest

from tests.engine.conftest import harness, make, wf  # noqa: F401


@pytest.fixture
def dispatch():
    return "run_on"
