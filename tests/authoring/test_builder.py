import re
import subprocess
import sys
from datetime import timedelta
from typing import get_args

import pytest

from stepwell import StepwellError
from stepwell.builder import Flow, ref, relative
from stepwell.builder.parts import InputType
from stepwell.builder.values import Unit
from stepwell.workflows.language.durations import UNITS, parse_duration
from stepwell.workflows.language.fields import FIELD_TYPES
from stepwell.workflows.language.graph import compile_graph
from stepwell.workflows.language.jsondata import checksum
from stepwell.workflows.language.templates import read_template
from tests.support.graphs import chain, publish

from . import samples


@pytest.mark.parametrize("name", samples.CANONICAL)
def test_a_flow_gives_the_same_template_as_its_file(name):
    built, written = samples.CANONICAL[name]().template(), samples.read(name)

    assert checksum(built["graph"]) == checksum(written["graph"])
    assert read_template(built) == read_template(written)


def test_a_file_that_spells_out_defaults_means_the_same_as_its_flow():
    written = compile_graph(samples.read("recipes/template.json")["graph"], "UTC")
    assert written.nodes["child"].config.pop("wait") is False

    assert compile_graph(samples.review().graph(), "UTC").nodes == written.nodes


@pytest.mark.parametrize("trigger", samples.TRIGGERS)
def test_every_constructor_gives_a_valid_node(wf, trigger):
    publish(wf, "helper", chain())
    wf.endpoints.create("main", "https://example.com/hook")

    assert wf.validate(samples.everything(trigger).graph(), "document").errors == []


def test_the_builder_knows_every_core_type_unit_and_field_type(wf):
    flows = [samples.everything(), *(make() for make in samples.CANONICAL.values())]
    built = {node["type"] for flow in flows for node in flow.graph()["nodes"]}

    assert {step.key for step in wf.runtime.catalogue if "." not in step.key} <= built
    assert (get_args(Unit), get_args(InputType)) == (UNITS, tuple(FIELD_TYPES))


def test_a_flow_is_synced_and_runs(wf, harness):
    wf.definitions.sync(samples.refund().template(), publish=True)
    run = wf.start("refund", input={"order": "A-1", "amount": 500})
    harness.travel(timedelta(days=3))

    assert wf.instances.get(run.id).path == ["start", "large", "review", "overdue"]
    assert wf.definitions.sync(samples.refund().template(), publish=True)[0].status == "unchanged"


def test_operators_join_conditions_without_nesting_them_deeper():
    a, b, c = (ref(f"trigger.{name}").empty() for name in "abc")

    assert (a & b & c).json == {"all": [a.json, b.json, c.json]}
    assert (a | b & ~c).json == {"any": [a.json, {"all": [b.json, {"not": c.json}]}]}


@pytest.mark.parametrize("seconds", [0, 59, 3600, 3661, 86_400 * 400 + 1, -1, -90_000])
def test_a_timedelta_is_elapsed_time(seconds):
    length = timedelta(seconds=seconds)
    parsed = parse_duration(relative(length).json["relative"])

    assert (parsed.days, parsed.time) == (0, length)


def test_a_host_step_is_named_by_its_function_or_class(wf):
    @wf.step("t.class")
    class Ship:
        def handle(self, ctx): ...

    class Unregistered(Ship): ...

    flow, pack = Flow("f"), wf.step("t.function")(lambda ctx: None)
    flow.step("a", pack).then(flow.step("b", Ship))

    assert [node["type"] for node in flow.graph()["nodes"]] == ["t.function", "t.class"]
    with pytest.raises(StepwellError, match="c: Unregistered is not under @wf.step"):
        flow.step("c", Unregistered)
    with pytest.raises(StepwellError, match="registered as t.again and t.function"):
        flow.step("d", wf.step("t.again")(pack))


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda flow: ref("now").empty() and ref("now").empty(), r"write & \| ~"),
        (lambda flow: not ref("subject.rush"), r"test it with \.equals"),
        (lambda flow: f"Dear {ref('subject.name')}", "cannot be part of a text"),
        (lambda flow: flow.on_start("a").then(Flow("g").end("b")), "of its flow, not <node b>"),
        (lambda flow: flow.on_start("a").then("b"), "of its flow, not 'b'"),
        (lambda flow: flow.delay("a", timedelta(seconds=0.5)), "whole number of seconds"),
        (lambda flow: flow.step("a", "t.x", {"x": object()}), "type object cannot be written"),
        (lambda flow: flow.step("a", "t.x", {"x": float("nan")}), r"nodes\[0\].config.x is nan"),
    ],
)
def test_what_a_document_cannot_hold_is_refused(mistake, words):
    flow = Flow("f")
    with pytest.raises(StepwellError, match=f"invalid_flow: .*{words}"):
        mistake(flow), flow.graph()


TYPED = """
from datetime import timedelta
from decimal import Decimal
from pydantic import BaseModel
from stepwell import StepContext, Workflows
from stepwell.builder import Flow, Input, Retry, after, duration, reassign, ref, user

class Charge(BaseModel):
    amount: Decimal

class Other(BaseModel): ...

wf, flow = Workflows(), Flow("f", retry=Retry(3))

@wf.step("t.charge", config=Charge)
def charge(ctx: StepContext[Charge]) -> Decimal:
    ctx.config.amont  # wrong
    return ctx.config.amount

@wf.step("t.plain")
def plain(ctx: StepContext) -> object:
    ctx.config.amount  # wrong
    return ctx.config["amount"]

@wf.step("t.ship")
class Ship:
    def handle(self, ctx: StepContext) -> None: ...

done = flow.end("done")
check = flow.condition("check", ref("a").gt(Decimal(1)) & ~ref("b").one_of(["x", "y"]))
flow.on_start("start").then(flow.delay("d", timedelta(days=1))).then(check).on("true", done)
flow.approval("ask", [user(1), ref("p")], escalations=[after("P1D", reassign(user(2)))])
flow.step("a", charge, Charge(amount=Decimal(1))).on("paid", done)
flow.step("a", charge, {"amount": ref("a")}, retry=Retry(2))
flow.step("a", plain, {"n": 1}).then(flow.step("b", Ship)).then(flow.step("c", "t.x"))
flow.step("a", charge, Other())  # wrong
check.on("yes", done)  # wrong
check.then(done)  # wrong
done.on("next", check)  # wrong
check.on("true", "done")  # wrong
flow.delay("d", 30)  # wrong
flow.delay("d", "P1D", escalations=[])  # wrong
flow.condition("c", ref("a") == 1)  # wrong
flow.approval("ask", "ada")  # wrong
flow.wait("w", "e", timout="P1D")  # wrong
duration(2, "busines_days")  # wrong
Input("n", "number")  # wrong
"""


def test_mypy_finds_wrong_use_and_only_that(tmp_path):
    (tmp_path / "use.py").write_text(TYPED)
    command = [sys.executable, "-m", "mypy", tmp_path / "use.py"]
    printed = subprocess.run(command, cwd=samples.ROOT, capture_output=True, text=True).stdout

    found = {int(line) for line in re.findall(r"use\.py:(\d+): error", printed)}
    lines = enumerate(TYPED.splitlines(), 1)
    assert found == {number for number, line in lines if line.endswith("# wrong")}, printed


@pytest.mark.parametrize("part", [ref("input.n"), relative("P1D"), ref("input.n").gt(1)])
def test_no_part_can_be_put_into_a_text(part):
    for as_text in (str, "Order %s".__mod__, "{}".format, "{:>5}".format):
        with pytest.raises(StepwellError, match=r"invalid_flow: .* cannot be part of a text"):
            as_text(part)


def test_then_on_a_node_without_a_usual_outcome_points_to_on():
    flow = Flow("f")

    with pytest.raises(StepwellError, match=r"invalid_flow: ask has no usual outcome.*\.on\("):
        flow.approval("ask", ref("input.who")).then(flow.end("done"))
