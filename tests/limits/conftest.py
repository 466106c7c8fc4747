"""Every test here runs in a process of its own, under a cap on memory and processor time."""

from contextlib import closing
from functools import partial

import pytest

from stepwell import Workflows
from tests.support.graphs import chain, publish
from tests.web.api.support import Client

from .caps import SECONDS, run_capped


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    if getattr(pyfuncitem.cls, "uncapped", False):
        return (yield)
    test = pyfuncitem.obj
    mark = pyfuncitem.get_closest_marker("cpu_seconds")
    seconds = mark.args[0] if mark else SECONDS
    pyfuncitem.obj = lambda **arguments: run_capped(partial(test, **arguments), seconds)
    try:
        return (yield)
    finally:
        pyfuncitem.obj = test


@pytest.fixture(scope="session")
def _web_app(_migrated_sqlite, tmp_path_factory):
    """Built and used once before any fork, so that no test imports and compiles it all again."""
    file = tmp_path_factory.mktemp("limits") / "first.db"
    file.write_bytes(_migrated_sqlite.read_bytes())
    with closing(Workflows(database_url=f"sqlite:///{file}", dispatch="inline")) as wf:
        app = wf.asgi()
        Client(wf, app).start(publish(wf, "flow", chain()))
    return app


@pytest.fixture
def wf(sqlite_url, _web_app):
    """Not connected yet: a connection must not cross a fork."""
    with closing(Workflows(database_url=sqlite_url, dispatch="inline")) as wf:
        _web_app.state.wf = wf
        yield wf


@pytest.fixture
def client(wf, _web_app):
    return partial(Client, wf, _web_app)
