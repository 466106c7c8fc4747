from contextlib import closing
from functools import partial

import pytest

from stepwell import Workflows
from tests.fleet.conftest import new_fleet, pytest_runtest_makereport, server

from .releases import Release, become_later

__all__ = ["new_fleet", "pytest_runtest_makereport", "server"]

pytest.register_assert_rewrite("tests.upgrades.in_flight")


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return Release(tmp_path_factory.mktemp("release"))


@pytest.fixture
def empty_url(server, tmp_path):
    if server is None:
        yield f"sqlite:///{tmp_path}/100% new.db".replace("%", "%25")
    else:
        yield (url := server.create_database())
        server.drop_database(url)


@pytest.fixture
def wf(empty_url):
    """On a database of its own, which is not migrated yet."""
    with closing(Workflows(database_url=empty_url, dispatch="inline")) as wf:
        yield wf


@pytest.fixture
def upgrade_the_code(monkeypatch, tmp_path):
    return partial(become_later, monkeypatch, tmp_path)
