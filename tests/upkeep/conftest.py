import pytest

from tests.engine.conftest import harness, host, make, wf
from tests.upkeep.shop import shop

__all__ = ["harness", "host", "make", "shop", "wf"]


@pytest.fixture
def dispatch():
    return "run_on"
