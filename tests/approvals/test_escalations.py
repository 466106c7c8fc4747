import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from stepwell import Field
from tests.approvals.office import reassign, refused, stage
from tests.support.graphs import chain, node, publish

RECIPE = Path(__file__).resolve().parents[3] / "shared/recipes/purchase-approval.json"


def test_in_a_named_stage_the_undecided_are_replaced_and_decisions_stand(wf, harness, office):
    stages = [stage("ada bob cy", name="Team", rule="unanimous")]
    approval = office.open({"stages": stages}, reassign("P1D", "ada boss"))
    office.say(approval, "+ada")
    harness.travel(timedelta(days=1))
    assert wf.approvals.get(approval.id).approvers == ["boss"]
    assert [len(office.told(user)) for user in ("ada", "boss")] == [1, 1]
    assert office.say(approval, "+boss") == "approved"
    assert office.step(approval).output["rounds"] == [approval.id]


def test_otherwise_a_new_round_opens_at_the_uncleared_stage_with_the_same_expiry(
    wf, harness, office
):
    office.roles["bosses"] = ["boss"]
    stages = [stage("ada"), stage("bob cy", rule="unanimous"), stage("dee")]
    old = office.open({"stages": stages, "expires_in": "P5D"}, reassign("P1D", "@bosses"))
    office.say(old, "+ada +bob")
    harness.travel(timedelta(days=1))
    (new,) = wf.approvals.pending(user="boss")
    assert (new.stage_number, new.expires_at) == (2, old.expires_at)
    with refused("approval_closed"):
        office.say(old, "+cy")
    assert office.step(old).output["request_id"] == new.id
    assert office.say(new, "+boss +dee") == "pending approved"
    assert office.step(old).output["rounds"] == [old.id, new.id]


def test_a_reassignment_to_nobody_fails_its_level_and_leaves_the_round_as_it_was(
    wf, harness, office
):
    office.left, failures = {"boss"}, []
    wf.on("escalation.failed")(lambda event: failures.append(event.code))
    approval = office.open(stage("ada"), reassign("P1D", "boss"))
    harness.travel(timedelta(days=2))
    assert failures == ["no_approvers"]
    assert wf.approvals.of_instance(approval.instance_id) == [approval]


def test_ten_business_hours_of_tuesdays_end_on_the_second_tuesday(wf, harness, office):
    wf.calendars.put("tuesdays", hours={"tue": ["08:00-17:00"]}, timezone="UTC", owner="acme")
    after = {"amount": 10, "unit": "business_hours", "calendar": "opening_hours:tuesdays"}
    harness.travel(datetime(2027, 1, 6, 12, tzinfo=UTC))
    office.open(stage("ada"), reassign(after, "boss"), owner="acme")
    harness.travel(timedelta(days=40))
    (approval,) = wf.approvals.pending(user="boss")
    assert [entry.at for entry in approval.history] == [datetime(2027, 1, 19, 9, tzinfo=UTC)]


@pytest.mark.skipif(not RECIPE.exists(), reason="the shared recipes are not beside this checkout")
def test_the_purchase_recipe_runs_by_every_path(wf, harness, office):
    parties = {"approver": "ada", "approver_manager": "boss", "requester": "rex"}
    fields = {"amount": "decimal", "priority": Field("string", writable=True)}
    wf.subject("document", fields=fields | dict.fromkeys(parties, "party"))
    wf.notification("purchase.rejected", title="Rejected", body="No.")
    wf.definitions.sync(json.loads(RECIPE.read_text()), publish=True)
    ids = {}
    for name in ("small", "approved", "rejected", "reassigned", "expired"):
        amount = 100 if name == "small" else 9000
        wf.subjects.put("document", name, {"amount": amount, **parties})
        (ids[name],) = wf.emit("purchase_request.submitted", subject=("document", name)).started
    harness.drain()

    def of(user):
        return {each.subject[1]: each for each in wf.approvals.pending(user=user)}

    asked = of("ada")
    assert asked["approved"].title == "Purchase approval"
    office.say(asked["approved"], "+ada")
    office.say(asked["rejected"], "-ada")
    harness.travel(timedelta(days=2, seconds=-1))
    assert (of("ada").keys(), of("boss")) == ({"reassigned", "expired"}, {})
    harness.travel(timedelta(seconds=1))
    assert (of("ada"), of("boss").keys()) == ({}, {"reassigned", "expired"})
    office.say(of("boss")["reassigned"], "+boss")
    harness.travel(timedelta(days=5, seconds=-1))
    assert of("boss").keys() == {"expired"}
    harness.travel(timedelta(seconds=1))

    paths = {
        name: " ".join(step.node for step in wf.instances.get(id).steps) for name, id in ids.items()
    }
    assert paths == {
        "small": "start big mark done",
        "approved": "start big approve mark done",
        "reassigned": "start big approve mark done",
        "rejected": "start big approve tell done",
        "expired": "start big approve tell done",
    }
    assert wf.subjects.get("document", "reassigned")["priority"] == "approved"
    assert len(office.told("rex")) == 2


def test_a_host_step_with_a_reassign_hook_is_handed_to_the_active_parties(wf, harness, office):
    @wf.step("t.ticket")
    class Ticket:
        def handle(self, ctx):
            return ctx.wait("closed", output={"assignee": "ada", "id": 7})

        def reassign(self, ctx, users):
            return {"assignee": users}

    office.left.add("bob")
    levels = [reassign("P1D", "bob cy"), reassign("P1D", "bob")]
    run = wf.start(publish(wf, "flow", chain(node("fix", "t.ticket", escalations=levels)))).id
    harness.travel(timedelta(days=3))

    instance = wf.instances.get(run)
    assert instance.steps[-1].output == {"assignee": ["cy"], "id": 7}
    assert [each.error and each.error.code for each in instance.escalations] == [
        None,
        "no_approvers",
    ]
    unable = wf.validate(chain(node("fix", "t.nothing", escalations=levels)))
    assert {each.code for each in unable.errors} == {"invalid_config"}
