import pytest

from tests.engine.conftest import harness, make  # noqa: F401


@pytest.fixture
def calls():
    """The idempotency key, less its instance, of each call of `t.work`."""
    return []


@pytest.fixture
def broken():
    """The nodes at which `t.work` fails."""
    return set()


@pytest.fixture
def wf(make, calls, broken):  # noqa: F811
    wf = make()

    @wf.step("t.work")
    def work(ctx):
        calls.append(ctx.idempotency_key.split(":", 2)[2])
        return ctx.fail("broken", "no") if ctx.node in broken else {"from": ctx.node} | ctx.config

    return wf
