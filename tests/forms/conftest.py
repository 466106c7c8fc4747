import pytest

from tests.approvals.conftest import dispatch  # noqa: F401
from tests.engine.conftest import harness, host, make, wf  # noqa: F401
from tests.forms.desk import Desk


@pytest.fixture
def desk(wf, harness):  # noqa: F811
    return Desk(wf, harness)
