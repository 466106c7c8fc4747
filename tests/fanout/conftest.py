from contextlib import closing

import pytest

from stepwell import Workflows
from stepwell.testing import Harness
from tests.engine.conftest import MONDAY
from tests.support.graphs import graph, node, publish

from .support import fanning


@pytest.fixture
def settings():
    return {}


@pytest.fixture
def wf(request, settings):
    """On SQLite, unless the test asks for `database_url`.

    Its `child` fails for the items in `wf.broken`, waits for the event `go` if the item begins with
    "wait", and otherwise gives its input.
    """
    wanted = "database_url" if "database_url" in request.fixturenames else "sqlite_url"
    with closing(Workflows(database_url=request.getfixturevalue(wanted), **settings)) as wf:
        wf.subject("ticket", fields={"tags": "list", "title": "string"})
        wf.broken = ["bad"]

        @wf.step("t.work", outcomes=["next"])
        def work(ctx):
            item = ctx.input.get("item")
            if item in wf.broken:
                return ctx.fail("broken", f"{item} is broken")
            if str(item).startswith("wait") and ctx.signal is None:
                return ctx.wait("go", match="any")
            return ctx.input

        yield wf


@pytest.fixture
def harness(wf):
    with Harness(wf, MONDAY) as harness:
        publish(wf, "child", child())
        yield harness


def child(**trigger):
    made = graph(
        [node("work", "t.work")],
        ["start work", "work done"],
        trigger={"trigger": "manual"} | trigger,
    )
    made["nodes"][-1]["config"] = {"output": {"got": {"ref": "steps.work.output"}}}
    return made


@pytest.fixture
def run_map(wf, harness):
    def run(items, **config):
        publish(wf, "parent", fanning(**config))
        started = wf.start("parent", input={"items": items}).id
        harness.drain()
        return started

    return run
