import pytest

from tests.engine.conftest import harness, make, wf

__all__ = ["harness", "make", "wf"]


@pytest.fixture
def dispatch():
    return "run_on"
