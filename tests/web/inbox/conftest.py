import pytest

from tests.approvals.conftest import dispatch, office  # noqa: F401
from tests.approvals.test_races import overlap  # noqa: F401
from tests.engine.conftest import harness, host, make, wf  # noqa: F401
from tests.web.api.conftest import _web_app, app, client_of  # noqa: F401


@pytest.fixture
def http(client_of):  # noqa: F811
    return lambda user, role="approver", owner=None: client_of(role, owner, user)
