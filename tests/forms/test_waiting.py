from datetime import timedelta

import pytest

from tests.approvals.office import people, reassign, refused
from tests.engine.conftest import MONDAY
from tests.forms.desk import OSLO, asking
from tests.support.graphs import node, publish

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

HOUR = timedelta(hours=1)


def test_escalations_remind_and_reassign_the_same_form(wf, harness, desk):
    wf.notification("remind", title="Still open", body="{{ form_id }}")
    remind = {"type": "notify", "notification": "remind", "recipients": people("ada")}
    form = desk.ask("ada", {"after": "PT1H", "actions": [remind]}, reassign("PT1H", "boss"))
    assert wf.instances.get(form.instance_id).summary.startswith("Waits at ask for the form")
    harness.travel(2 * HOUR)
    assert desk.told("ada")[0].body == form.id
    assert [each.name for each in desk.told("boss")] == ["form.requested"]
    with refused("not_an_assignee"):
        desk.submit(form)
    assert (desk.asked("ada"), desk.submit(form, "boss").assignees) == ([], ["boss"])
    assert desk.step(form).output.keys() == {"form_id", "expires_at", "data", "user"}


@pytest.mark.parametrize("ending", ["cancel", "skip"])
def test_a_form_closes_before_any_worker_has_run(wf, desk, ending):
    form = desk.ask()
    getattr(wf.instances, ending)(form.instance_id)
    assert (desk.asked("ada"), desk.forms.get(form.id).status) == ([], "cancelled")
    with refused("form_closed"):
        desk.submit(form)


def test_an_error_edge_closes_it_before_the_cancel_hook_has_run(wf, harness, desk):
    hold = node("hold", "wait", {"event": "go"})
    form = desk.ask(then=[hold], edges=["ask error hold", "hold received done"])
    wf.runtime.deliveries["cancel_hook"] = lambda runtime, payload: None
    step = wf.runtime.catalogue.get("stepwell.form")
    step.resume = lambda ctx: ctx.fail("broken", "broken")
    harness.travel(timedelta(days=7))
    assert wf.instances.get(form.instance_id).path[-1] == "hold"
    with refused("form_closed"):
        desk.submit(form)
    assert desk.asked("ada") == []


def test_a_form_outlives_a_pause_and_a_move_that_renames_its_node(wf, harness, desk):
    form = desk.ask()
    publish(wf, form.definition, asking("ada", reassign("PT1H", "boss"), id="fill"))
    wf.instances.move(form.instance_id, mapping={"ask": "fill"})
    harness.travel(HOUR)
    wf.instances.pause(form.instance_id)
    desk.submit(form, "boss")
    assert wf.instances.get(form.instance_id).status == "waiting"
    wf.instances.resume(form.instance_id)
    harness.drain()
    ended = wf.instances.get(form.instance_id)
    assert (ended.path, ended.steps[1].output["data"]) == (["start", "fill", "done"], OSLO)


def test_a_form_that_nobody_can_submit_fails_in_the_end(wf, harness, desk):
    form, kept = desk.ask(), desk.ask("bob")
    desk.left.add("ada")
    harness.travel(timedelta(days=15))
    assert wf.instances.get(form.instance_id).failure.code == "no_assignees"
    assert desk.submit(kept, "bob").status == "submitted"

    never = wf.start(form.definition)
    harness.drain()
    assert wf.instances.get(never.id).failure.code == "no_assignees"


def test_a_dry_run_tells_what_is_asked_and_opens_nothing(wf, desk):
    run = wf.dry_run(asking(expires_in="PT1H"), assume={"ask": "expired"})
    assert [each.description for each in run.actions] == ["Asks for city, zip"]
    assert (run.path[-1].at, desk.asked("ada")) == (MONDAY + HOUR, [])


def test_the_harness_submits_the_open_form(harness, desk):
    run = desk.ask().instance_id
    with pytest.raises(AssertionError, match="expected that bob can submit\n  ask is asking ada"):
        harness.submit(run, user="bob", data=OSLO)
    assert harness.assert_pending_form(run).status == "pending"
    assert harness.submit(run, user="ada", data=OSLO).data == OSLO
    harness.assert_completed(run)
    with pytest.raises(AssertionError, match="expected a pending form, but there is none"):
        harness.assert_pending_form(run)


@pytest.mark.parametrize("types", [["stepwell.form"], ["approval"], ["delay"]])
def test_reassign_is_offered_with_any_type_that_takes_it(wf, types):
    wf.allow_step(lambda type, owner: type in types)
    actions = wf.for_owner("acme").catalogue.export()["escalation_actions"]
    offered = [each["key"] for each in actions]
    assert offered == ["reassign"] * (types != ["delay"])
