import json
from pathlib import Path

import pytest

from stepwell import StepwellError, Workflows
from tests.approvals.office import asking, people
from tests.cli.conftest import cli  # noqa: F401
from tests.support.graphs import chain, graph, node, template

AT_LEAST = {"not": {"field": "trigger.payload.n", "op": "gte", "value": 1}}
EVENT = {"trigger": "event", "event": "go"}
SCHEDULE = {"trigger": "schedule", "cron": "@daily"}
GIVES = chain()
GIVES["nodes"][-1]["config"] = {"output": {"n": 1}}


@pytest.fixture(scope="module")
def wf(tmp_path_factory):
    wf = Workflows(database_url=f"sqlite:///{tmp_path_factory.mktemp('portable')}/wf.db")
    wf.migrate()
    wf.subject("ticket")
    wf.step("t.own", outcomes=["next", "error"])(lambda ctx: None)
    wf.step("t.plain")(lambda ctx: None)
    wf.definitions.create("child", graph=chain())
    return wf


def erring(type):
    return graph([node("a", type)], ["start a", "a next done", "a error done"])


@pytest.mark.parametrize(
    ("flow", "found"),
    [
        (erring("t.own"), []),
        (chain(settings={"timezone": "Europe/Bratislava"}), []),
        (
            chain(
                node("a", "wait", {"event": "x", "where": {"field": "trigger.n", "op": "empty"}})
            ),
            [],
        ),
        (erring("t.plain"), [("a", None)]),
        (GIVES, [("done", "/output")]),
        (chain(node("a", "condition", {"when": AT_LEAST}), trigger=EVENT), [("a", "/when/not/op")]),
        (chain(node("a", "t.plain", {"n": {"ref": "trigger.n"}})), [("a", "/n/ref")]),
        (chain(trigger=SCHEDULE | {"missed": "all"}), [("start", "/missed")]),
        (chain(trigger=SCHEDULE | {"timezone": "US/Eastern"}), [("start", "/timezone")]),
        (asking({"approvers": people("ada")}), [("ask", None)]),
        (
            graph(
                [node("a", "stepwell.events", {"events": ["x"]})], ["start a", "a received done"]
            ),
            [("a", None)],
        ),
    ],
)
def test_all_that_v1_lacks_is_named_with_its_place(wf, flow, found):
    assert wf.validate(flow).valid
    issues = wf.validate(flow, portable=True).errors
    assert [(each.node, each.path or None) for each in issues] == found
    assert {each.code for each in issues} <= {"not_portable"}


def test_a_setting_is_named_too(wf):
    (issue,) = wf.validate(
        chain(settings={"one_per_subject": "skip"}), "ticket", portable=True
    ).errors
    assert issue.path == "/settings/one_per_subject"


def test_the_command_gives_the_line(cli, tmp_path: Path):  # noqa: F811
    (file := tmp_path / "flow.json").write_text(json.dumps(template("flow", GIVES), indent=1))
    line = next(n for n, text in enumerate(file.read_text().splitlines(), 1) if "output" in text)
    result = cli("validate", file, "--portable")
    assert (cli("validate", file).status, result.status) == (0, 1)
    assert f"{file}:{line}: error: not_portable at node done" in result.out


def test_a_host_step_cannot_pass_for_a_built_in_one(wf):
    with pytest.raises(StepwellError, match="invalid_step_type.*built-in"):
        wf.step("stepwell.mine")


def reading(path):
    return node("b", "t.plain", {"n": {"ref": path}})


def after_a_wait(config, then, **keys):
    nodes = [node("a", "wait", {"event": "x", **config}, **keys), then]
    return graph(nodes, ["start a", "a received b", "b done"], trigger=EVENT)


def after_a_child(then):
    call = node("a", "start_workflow", {"definition": "child", "wait": True})
    return graph([call, then], ["start a", "a completed b", "a failed done", "b done"])


PLAIN = reading("steps.a.output.payload.n")
MINE = {"field": "trigger.n", "op": "equals", "value": {"ref": "steps.start.output.trigger.event"}}
TELL = {"type": "notify", "notification": "approval.requested", "recipients": people("ada")}
DATA = {"short": {"ref": "trigger.n"}, "deep": [{"ref": "now"}], "flat": {"ref": "now"}}
LATE = [{"after": "PT1H", "actions": [TELL | {"data": DATA}]}]


@pytest.mark.parametrize(
    ("flow", "paths"),
    [
        (after_a_wait({}, PLAIN), []),
        (after_a_wait({}, reading("trigger.event")), []),
        (after_a_wait({}, reading("trigger.at")), ["/n/ref"]),
        (after_a_child(reading("steps.a.output.instance")), []),
        (after_a_child(reading("steps.a.output.output.n")), ["/n/ref"]),
        (after_a_wait({}, node("b", "delay", {"until_field": "trigger.due"})), ["/until_field"]),
        (after_a_wait({"where": MINE}, PLAIN), ["/where/value/ref"]),
        (
            after_a_wait({}, PLAIN, escalations=LATE),
            [f"/escalations/0/actions/0/data/{end}" for end in ("short/ref", "deep")],
        ),
    ],
)
def test_a_reference_that_v1_would_not_resolve_is_named(wf, flow, paths):
    assert not wf.validate(flow).errors
    assert [each.path for each in wf.validate(flow, portable=True).errors] == paths
