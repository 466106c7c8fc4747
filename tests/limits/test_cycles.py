"""Workflows that start themselves: those that multiply are stopped, and the others run on."""

from collections import Counter
from datetime import timedelta

import pytest

from stepwell import Workflows
from stepwell.testing import Harness
from tests.engine.conftest import MONDAY
from tests.support.graphs import chain, graph, node, publish
from tests.upkeep.support import call, sizes
from tests.webhooks_in.senders import SQLITE_ONLY

SECOND = timedelta(seconds=1)
LIMIT = 40
NAP = node("nap", "delay", {"for": "PT1S"})
STOPPED = "branching_exceeded"


@pytest.fixture
def limit():
    return LIMIT


@pytest.fixture
def wf(database_url, limit, monkeypatch):
    if limit:
        monkeypatch.setenv("STEPWELL_MAX_BRANCHING", str(limit))
    wf = Workflows(database_url=database_url)

    @wf.step("t.start")
    def start(ctx):
        for definition in ctx.config["each"]:
            wf.start(definition)

    @wf.step("t.once")
    def once(ctx):
        ctx.once("emit", lambda session: [wf.emit(event).id for event in ctx.config["each"]])

    yield wf
    wf.close()


@pytest.fixture
def harness(wf):
    with Harness(wf, MONDAY) as harness:
        yield harness


def on(event):
    return {"trigger": "event", "event": event}


def emit(event, id="emit"):
    return node(id, "stepwell.emit", {"event": event})


def emits(event, times):
    return [emit(event, f"emit{n}") for n in range(times)]


def mapping(definition, items, **config):
    step = node("map", "stepwell.map", {"definition": definition, "items": items, **config})
    return step, ["map completed done", "map failed done"]


def outcomes(wf):
    return Counter(
        each.failure.code if each.failure else each.status
        for each in wf.instances.list(limit=10_000)
    )


def assert_stops(wf, harness, below):
    """A second at a time, so that a flow that is not stopped fails the test and does not hang."""
    harness.drain()
    for _ in range(100):
        assert wf.instances.count() < below
        if not wf.instances.count(status="waiting"):
            break
        harness.travel(SECOND)
    ended = outcomes(wf)
    assert ended.keys() <= {"completed", "cancelled", STOPPED}
    assert ended[STOPPED]


@SQLITE_ONLY
@pytest.mark.cpu_seconds(120)  # it runs thousands of instances, in 20 to 40 s
@pytest.mark.timeout(400)
@pytest.mark.parametrize("limit", [None])
def test_by_default_a_flow_that_doubles_after_a_delay_stops_below_5000_instances(wf, harness):
    publish(wf, "flow", chain(NAP, *emits("go", 2), trigger=on("go")))
    wf.emit("go")
    assert_stops(wf, harness, below=5000)
    message = wf.instances.list(status="failed", limit=1)[0].failure.message
    assert "flow is among its own causes" in message
    assert "STEPWELL_MAX_BRANCHING" in message


RUNAWAYS = {
    "at once": {"a": emits("go", 2)},
    "twenty times": {"a": [NAP, *emits("go", 20)]},
    "at two speeds": {"a": [NAP, emit("go"), NAP | {"id": "longer"}, emit("go", "again")]},
    "after a timeout": {
        "a": [node("wait", "wait", {"event": "never", "timeout": "PT1S"}), *emits("go", 2)]
    },
    "in once": {"a": [NAP, node("both", "t.once", {"each": ["go", "go"]})]},
    "as several listeners": {key: [NAP, emit("go")] for key in "abcd"},
}


@SQLITE_ONLY
@pytest.mark.parametrize("flows", RUNAWAYS.values(), ids=RUNAWAYS)
def test_flows_that_multiply_by_their_own_event_stop(wf, harness, flows):
    for key, nodes in flows.items():
        publish(wf, key, chain(*nodes, trigger=on("go")))
    wf.emit("go")
    assert_stops(wf, harness, below=2.5 * LIMIT)


def test_a_cycle_through_several_definitions_stops_as_soon(wf, harness):
    publish(wf, "a", chain(NAP, node("next", "t.start", {"each": ["b"] * 5}), trigger=on("go")))
    publish(wf, "c", chain(emit("go")))
    publish(wf, "b", chain(call("c")))
    wf.emit("go")
    first_rounds = 11 + 55  # until then it could be a flow of constant width
    assert_stops(wf, harness, below=first_rounds + 1.25 * LIMIT)


@SQLITE_ONLY
@pytest.mark.parametrize("on_failure", ["stop", "continue"])
def test_a_flow_that_maps_over_itself_fails(wf, harness, on_failure):
    step, edges = mapping("flow", list(range(8)), on_failure=on_failure)
    wf.start(publish(wf, "flow", graph([step], ["start map", *edges])))
    harness.drain()
    assert wf.instances.count() < 2.5 * LIMIT
    assert outcomes(wf)[STOPPED]
    assert "waiting" not in outcomes(wf)


@SQLITE_ONLY
def test_a_listener_that_starts_its_flow_twice_is_refused(wf, harness):
    wf.on("instance.completed")(lambda event: [wf.start("flow"), wf.start("flow")])
    wf.start(publish(wf, "flow", chain(NAP)))
    for _ in range(12):
        harness.travel(SECOND)
        assert wf.instances.count() < 2.5 * LIMIT
    assert wf.instances.count(status="waiting") == 0
    assert all(STOPPED in each.error for each in wf.outbox.failing())
    assert wf.outbox.failing()


@SQLITE_ONLY
def test_a_cycle_within_a_cycle_does_not_multiply_the_limit(wf, harness):
    publish(wf, "inner", chain(NAP, node("twice", "t.start", {"each": ["inner"] * 2})))
    each = ["outer", "outer", "inner"]
    wf.start(publish(wf, "outer", chain(NAP, node("all", "t.start", {"each": each}))))
    assert_stops(wf, harness, below=3 * LIMIT)


def test_a_flow_that_renews_itself_and_starts_others_runs_on_at_a_flat_cost(wf, harness):
    publish(wf, "aside", chain())
    publish(wf, "hears", chain(trigger=on("go")))
    others = node("others", "t.start", {"each": ["aside"]})
    publish(wf, "flow", chain(NAP, others, emit("go"), trigger=on("go")))
    wf.emit("go")
    harness.travel(45 * SECOND)
    assert outcomes(wf) == {"completed": 3 * 45 + 1, "waiting": 1}
    with wf.runtime.database.open() as tx:
        longest = "SELECT max(length(lineage)) FROM stepwell_instances"
        assert tx.connection.exec_driver_sql(longest).scalar() < 200
    wf.prune(timedelta())
    assert sizes(wf)["renewals"] <= 2


@SQLITE_ONLY
@pytest.mark.parametrize("limit", [5])
def test_a_flow_may_be_renewed_by_one_of_the_many_that_it_starts(wf, harness):
    wf.step("t.last")(lambda ctx: {"id": ctx.input["item"] == 7 and wf.emit("go").id})
    publish(wf, "part", chain(node("last", "t.last")))
    step, edges = mapping("part", list(range(8)))
    publish(wf, "flow", graph([NAP, step], ["start nap", "nap map", *edges], trigger=on("go")))
    wf.emit("go")
    harness.travel(3 * SECOND)
    assert outcomes(wf) == {"completed": 3 * 9, "waiting": 1}


@SQLITE_ONLY
@pytest.mark.parametrize("each_time", [False, True])
def test_a_few_branches_that_do_not_multiply_run_on(wf, harness, each_time):
    @wf.step("t.branch")
    def branch(ctx):
        if ctx.input["first"]:
            wf.start("flow", input={"first": each_time})
            wf.start("flow", input={"first": False})
        elif not each_time:
            wf.start("flow", input={"first": False})

    wf.start(publish(wf, "flow", chain(NAP, node("branch", "t.branch"))), input={"first": True})
    harness.travel(45 * SECOND)
    assert outcomes(wf) == {"completed": 2 * 45 - 1, "waiting": 2}


@pytest.mark.parametrize("renews_first", [True, False])
def test_a_flow_of_constant_width_runs_on(wf, harness, renews_first):
    @wf.step("t.page")
    def page(ctx):
        leaves = sorted([False] + [True] * 15, reverse=not renews_first)
        for leaf in () if ctx.input["leaf"] else leaves:
            wf.start("flow", input={"leaf": leaf})

    wf.start(publish(wf, "flow", chain(NAP, node("page", "t.page"))), input={"leaf": False})
    harness.travel(9 * SECOND)
    assert outcomes(wf) == {"completed": 1 + 8 * 16, "waiting": 16}


@SQLITE_ONLY
@pytest.mark.parametrize("limit", [10])
def test_a_maps_children_may_each_emit_to_the_listener_that_started_it(wf, harness):
    wf.step("t.react")(lambda ctx: {"id": ctx.trigger["payload"] and wf.start("batch").id})
    publish(wf, "hears", chain(node("react", "t.react"), trigger=on("go")))
    publish(wf, "part", chain(emit("go")))
    step, edges = mapping("part", list(range(25)))
    publish(wf, "batch", graph([step], ["start map", *edges]))
    wf.emit("go", {"all": True})
    harness.drain()
    assert outcomes(wf) == {"completed": 2 + 2 * 25}


@SQLITE_ONLY
def test_a_flow_that_leaves_one_more_line_running_each_time_stops(wf, harness):
    @wf.step("t.leak")
    def leak(ctx):
        wf.start("flow", input=ctx.input)
        if ctx.input["first"]:
            wf.start("flow", input={"first": False})

    wf.start(publish(wf, "flow", chain(NAP, node("leak", "t.leak"))), input={"first": True})
    assert_stops(wf, harness, below=3.5 * LIMIT)


@SQLITE_ONLY
@pytest.mark.parametrize("pause", ["event", "signal", "child", "map"])
def test_a_flow_that_waits_before_it_renews_itself_runs_on(wf, harness, pause):
    publish(wf, "naps", chain(NAP))
    wait = call("naps", wait=True) if pause == "child" else node("wait", "wait", {"event": "tick"})
    flow = chain(wait, emit("go"), trigger=on("go"))
    if pause == "map":
        edges = ["start map", "map completed emit", "map failed done", "emit done"]
        flow = graph([mapping("naps", [1])[0], emit("go")], edges, trigger=on("go"))
    publish(wf, "flow", flow)
    wf.emit("go")
    harness.drain()
    for _ in range(28):
        (live,) = wf.instances.list(definition="flow", status="waiting")
        wf.signal(live.id, "tick") if pause == "signal" else wf.emit("tick")
        harness.travel(SECOND)
    assert wf.instances.count(definition="flow", status="completed") == 28


@SQLITE_ONLY
@pytest.mark.parametrize("limit", [15])
def test_each_walk_through_a_tree_of_folders_is_counted_apart(wf, harness):
    @wf.step("t.list")
    def list_folder(ctx):
        wf.start("file"), wf.start("file")
        for _ in range(3 if ctx.input.get("depth", 0) < 2 else 0):
            wf.start("folder", input={"depth": ctx.input.get("depth", 0) + 1})

    publish(wf, "file", chain())
    publish(wf, "folder", chain(node("list", "t.list")))
    wf.start(publish(wf, "disks", chain(node("both", "t.start", {"each": ["folder"] * 2}))))
    harness.drain()
    assert outcomes(wf) == {"completed": 1 + 2 * 13 * 3}


@SQLITE_ONLY
@pytest.mark.parametrize("limit", [1])
def test_a_map_whose_children_each_emit_is_not_counted(wf, harness):
    publish(wf, "hears", chain(trigger=on("go")))
    publish(wf, "part", chain(emit("go")))
    step, edges = mapping("part", list(range(10)))
    wf.start(publish(wf, "flow", graph([step], ["start map", *edges])))
    harness.drain()
    assert outcomes(wf) == {"completed": 21}
    assert not sizes(wf).keys() & {"renewals", "cycles"}
