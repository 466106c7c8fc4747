import pytest

from tests.engine.steering import Gate


@pytest.fixture
def dispatch():
    return "run_on"


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.open()
