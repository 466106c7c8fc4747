"""Each built-in type's output schema, held against what real visits give."""

from datetime import timedelta

import pytest
from celery import Celery
from jsonschema import Draft202012Validator

from stepwell import Field, Workflows
from tests.support.graphs import chain, graph, node, publish
from tests.webhooks_out.conftest import names, reachable, receiver, serve  # noqa: F401

ADA = [{"kind": "user", "id": "ada"}]
YES = {"field": "subject.title", "op": "equals", "value": "Old"}
NO = {"not": YES}
GOOD, BAD = {"definition": "good"}, {"definition": "bad"}
FORM = {"assignees": ADA, "schema": {"type": "object", "properties": {"kg": {"type": "integer"}}}}

# The type, a config, and the outcome that it leaves by. Whoever is asked answers, unless the node
# can expire.
VISITS = [
    ("condition", {"when": YES}, "true"),
    ("branch", {"cases": [{"outcome": "old", "when": YES}], "default": "other"}, "old"),
    ("loop", {"max": 1}, "continue"),
    ("delay", {"for": "PT1H"}, "next"),
    ("wait", {"event": "paid"}, "received"),
    ("wait", {"condition": YES}, "met"),
    ("wait", {"condition": NO, "timeout": "PT1H"}, "timed_out"),
    ("stepwell.events", {"events": ["paid"]}, "received"),
    ("stepwell.events", {"events": ["never"], "timeout": "PT1H"}, "timed_out"),
    ("stepwell.emit", {"event": "packed"}, "next"),
    ("set_field", {"field": "subject.title", "value": "New"}, "next"),
    ("start_workflow", GOOD, "started"),
    ("start_workflow", GOOD | {"wait": True}, "completed"),
    ("start_workflow", BAD | {"wait": True}, "failed"),
    ("transition", {"transition": "file"}, "transitioned"),
    ("transition", {"transition": "reopen"}, "denied"),
    ("approval", {"approvers": ADA}, "approved"),
    ("approval", {"approvers": ADA, "expires_in": "PT1H"}, "expired"),
    ("stepwell.form", FORM, "submitted"),
    ("stepwell.form", FORM | {"expires_in": "PT1H"}, "expired"),
    ("notify", {"notification": "hello", "recipients": ADA}, "next"),
    ("webhook", {"endpoint": "erp", "event": "order.paid"}, "queued"),
    ("stepwell.map", GOOD | {"items": [1, 2]}, "completed"),
    ("stepwell.map", BAD | {"items": [1]}, "failed"),
    ("stepwell.parallel", {"branches": {"a": GOOD}, "wait_for": "first"}, "completed"),
    ("stepwell.parallel", {"branches": {"a": GOOD, "b": BAD}}, "failed"),
    ("stepwell.parallel", {"branches": {"b": BAD}, "wait_for": "first"}, "failed"),
    ("stepwell.http", {"method": "POST"}, "next"),
    ("stepwell.task", {"task": "shop.quote"}, "next"),
]


def quote():
    return {"total": 7}


@pytest.fixture
def wf(sqlite_url, receiver):  # noqa: F811
    app = Celery("shop", set_as_current=False)
    wf = Workflows(database_url=sqlite_url, celery=app, allowed_networks=["127.0.0.1/32"])
    wf.allow_task(app.task(name="shop.quote", shared=False)(quote))
    wf.subject("ticket", fields={"state": "string", "title": Field("string", writable=True)})
    wf.lifecycle("ticket", "state", {"file": ("open", "filed"), "reopen": ("filed", "open")})
    wf.notification("hello", title="Hello")
    wf.subjects.put("ticket", 1, {"state": "open", "title": "Old"})
    wf.endpoints.create("erp", receiver.url)
    for key, ending in {"good": {"output": {"fine": True}}, "bad": {"status": "failed"}}.items():
        child = chain()
        child["nodes"][-1]["config"] = ending
        publish(wf, key, child, "ticket")
    publish(wf, "listener", chain(trigger={"trigger": "event", "event": "packed"}), "ticket")
    yield wf
    wf.close()


def test_every_built_in_type_is_visited_here_and_describes_itself(wf):
    types = list(wf.runtime.catalogue)

    assert {step.key for step in types} == {"trigger", "end", *(type for type, _, _ in VISITS)}
    assert [step.key for step in types if step.group == "host" or step.icon == "box"] == []
    assert [step.key for step in types if "properties" not in step.output_schema] == ["end"]


@pytest.mark.parametrize(("type", "config", "outcome"), VISITS)
def test_an_output_fits_its_schema(wf, harness, receiver, type, config, outcome):  # noqa: F811
    catalogue = wf.runtime.catalogue
    config = config | {"url": receiver.url} if type == "stepwell.http" else config
    edges = ["start it", *(f"it {name} done" for name in catalogue.get(type).outcomes(config))]
    publish(wf, "flow", graph([node("it", type, config)], edges), "ticket")

    run = wf.start("flow", subject=("ticket", 1))
    harness.drain()
    wf.emit("paid", payload={"total": 7}, subject=("ticket", 1))
    if outcome == "approved":
        harness.approve(run, user="ada")
    if outcome == "submitted":
        harness.submit(run, user="ada", data={"kg": 3})
    harness.travel(timedelta(hours=2))

    trigger, visit, end = harness.assert_completed(run).steps
    assert visit.outcome == outcome
    for each, written in ((trigger, {}), (visit, config), (end, {})):
        step = catalogue.get(each.type)
        for schema in (step.output_schema, step.output_schema_for(written)):
            Draft202012Validator.check_schema(schema)
            Draft202012Validator(schema).validate(each.output)
