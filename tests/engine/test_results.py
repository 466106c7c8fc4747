import pytest

from tests.engine.steering import step
from tests.support.graphs import chain, node, publish


@pytest.fixture
def dispatch():
    return "run_on"


def giving(output, *nodes, **end):
    flow = chain(*nodes)
    flow["nodes"][-1]["config"] = {"output": output, **end}
    return flow


@pytest.mark.parametrize("dispatch", ["run_on", "broker", "inline"])
def test_an_ends_output_is_the_instances_and_reaches_a_waiting_parent(wf, harness):
    wf.subjects.put("ticket", 1, {"total": "10.50"})
    output = {"total": {"ref": "subject.total"}, "echo": [{"ref": "steps.a.output.n"}], "ok": True}
    publish(wf, "child", giving(output, node("a", "t.echo", {"n": 7})), "ticket")
    call = node("call", "start_workflow", {"definition": "child", "wait": True})
    parent = giving({"got": {"ref": "steps.call.output.output.echo.0"}}, call)
    run = wf.start(publish(wf, "parent", parent, "ticket"), ("ticket", 1)).id
    harness.drain()

    ended, (child,) = wf.instances.get(run), wf.instances.list(parent=run)
    assert child.output == {"total": "10.50", "echo": [7], "ok": True}
    assert step(ended, "call").output == {"instance": child.id, "output": child.output}
    assert ended.output == {"got": 7} == wf.dry_run(giving({"got": 7})).path[-1].output


def test_a_failed_end_gives_its_output_too_and_an_unfinished_instance_none(wf, harness):
    hold = node("hold", "wait", {"event": "go"})
    run = wf.start(publish(wf, "flow", giving({"why": "late"}, hold, status="failed"))).id
    harness.drain()
    assert wf.instances.get(run).output == {}
    wf.emit("go")
    harness.drain()
    assert (wf.instances.get(run).status, wf.instances.get(run).output) == (
        "failed",
        {"why": "late"},
    )


def test_an_output_at_the_limit_fits_the_parent_and_one_over_it_fails_the_end(wf, harness):
    publish(
        wf,
        "child",
        giving({"text": {"ref": "trigger.none"}, "a": {"ref": "steps.start.output.input.a"}}),
    )
    fits = wf.settings.max_output_bytes - len('{"text":null,"a":""}')
    config = {"definition": "child", "wait": True, "input": {"a": "x" * fits}}
    parent = wf.start(publish(wf, "parent", chain(node("call", "start_workflow", config)))).id
    large = wf.start("child", input={"a": "x" * (fits + 1)}).id
    harness.drain()
    assert len(step(wf.instances.get(parent), "call").output["output"]["a"]) == fits
    assert wf.instances.get(large).failure.code == "invalid_output"


def test_an_ends_references_are_checked(wf):
    (issue,) = wf.validate(giving({"x": {"ref": "steps.absent.output"}})).errors
    assert (issue.code, issue.node) == ("invalid_reference", "done")


def test_an_end_that_does_not_read_its_subject_does_without_it(wf, harness):
    wf.step("t.delete")(lambda ctx: wf.subjects.delete("ticket", 1))
    wf.subjects.put("ticket", 1, {})
    publish(wf, "flow", giving({"gone": True}, node("a", "t.delete")), "ticket")
    run = wf.start("flow", ("ticket", 1)).id
    harness.drain()
    assert wf.instances.get(run).output == {"gone": True}
