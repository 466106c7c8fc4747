from contextlib import closing

import pytest

from stepwell import Workflows
from stepwell.testing import Harness
from tests.engine.conftest import MONDAY


@pytest.fixture
def url(sqlite_url):
    return sqlite_url


@pytest.fixture
def dispatch():
    return "run_on"


@pytest.fixture
def wf(url, dispatch):
    with closing(Workflows(database_url=url, dispatch=dispatch, jitter=0)) as wf:
        wf.subject("ticket", fields={"text": "string"})
        yield wf


@pytest.fixture
def harness(wf):
    with Harness(wf, now=MONDAY) as harness:
        yield harness
