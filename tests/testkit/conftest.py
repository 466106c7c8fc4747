import sys

import pytest

from stepwell import Workflows
from stepwell.testing import Harness
from tests.testkit.support import MONDAY


@pytest.fixture
def wf():
    wf = Workflows()
    wf.ran = []
    wf.notification("late", title="Late")

    @wf.step("shop.charge", outcomes=["paid", "declined"])
    def charge(ctx):
        wf.ran.append(ctx.node)
        return ctx.complete("paid", {"real": True})

    wf.step("shop.pack")(lambda ctx: wf.ran.append(ctx.node))
    yield wf
    wf.close()


@pytest.fixture
def harness(wf, sqlite_url):
    with Harness(wf, MONDAY, database_url=sqlite_url, raise_errors=True, deliver=False) as harness:
        yield harness


@pytest.fixture
def project(pytester, monkeypatch):
    """A user's project, in which pytest loads no plugin but stepwell's."""

    def forget_the_project(_snapshot):
        for name, module in list(sys.modules.items()):
            if str(vars(module or sys).get("__file__")).startswith(str(pytester.path)):
                del sys.modules[name]

    # pytester would forget all that a run imported, and libraries cannot be loaded twice.
    monkeypatch.setattr("_pytest.pytester.SysModulesSnapshot.restore", forget_the_project)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p stepwell -p no:cacheprovider --strict-markers")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return pytester
