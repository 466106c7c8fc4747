import pytest

from tests.engine.conftest import harness, host, make  # noqa: F401


@pytest.fixture
def wf(make):  # noqa: F811
    wf = make()
    wf.notification("hello", title="Hello", body="")
    wf.step("t.never", outcomes=["left", "right"])(lambda ctx: pytest.fail("a handler ran"))
    return wf
