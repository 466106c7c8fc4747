"""No round is approved by fewer people than meant, or failed by its surroundings."""

from datetime import timedelta

import pytest
from fastapi.testclient import TestClient

from stepwell import User
from stepwell.testing import Harness
from tests.approvals.office import asking, people, reassign, refused, stage
from tests.support.graphs import publish

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def status(office, approval):
    return office.wf.approvals.get(approval.id).status


def test_a_process_without_the_directory_cannot_let_a_leaver_in(office, make):
    approval, bare = office.open(stage("ada")), make()
    office.left.add("ada")
    with Harness(bare, office.harness.now), refused("application_needed"):
        bare.approvals.decide(approval.id, user="ada", decision="approve")
    assert office.history(approval) == []


def test_a_reassignment_never_approves_without_a_new_vote(office):
    office.weights["ada"] = 2
    approval = office.open(
        {"stages": [stage("ada bob cy", name="Board", rule="weighted")]}, reassign("PT1H", "dee")
    )
    assert office.say(approval, "+ada") == "pending"
    office.harness.travel(HOUR)
    assert (status(office, approval), office.say(approval, "+dee")) == ("pending", "approved")


def test_someone_whose_delegate_has_voted_gets_no_second_seat(office):
    office.roles["heads"] = ["ada", "dee"]
    approval = office.open(
        {"stages": [stage("ada bob", name="Board", rule="quorum", quorum=2)]},
        reassign("PT1H", "@heads"),
    )
    office.wf.approvals.delegate(approval.id, user="ada", to="aide")
    office.say(approval, "+aide")
    office.harness.travel(HOUR)
    with refused("not_an_approver"):
        office.say(approval, "+ada")
    with refused("invalid_delegate"):
        office.wf.approvals.delegate(approval.id, user="dee", to="ada")
    assert office.say(approval, "+dee") == "approved"


def test_a_seat_that_is_handed_back_depends_on_the_role_again(office):
    office.roles["finance"] = ["ada", "bob"]
    approval = office.open(stage("@finance"))
    office.wf.approvals.delegate(approval.id, user="ada", to="dee")
    office.wf.approvals.delegate(approval.id, user="dee", to="ada")
    assert office.pending("ada") == [approval.id]
    office.roles["finance"] = ["bob"]
    with refused("not_an_approver"):
        office.say(approval, "+ada")


def test_a_role_that_no_longer_resolves_hides_no_other_approval(office):
    office.roles["old"] = ["ada"]
    office.say(office.open(stage("@old"), owner="a"), "+ada")
    live = office.open(stage("bob"), owner="a")
    office.wf.roles(lambda role, owner: {}[role])
    assert office.pending("bob") == [live.id]
    assert [each.id for each in office.wf.for_owner("a").approvals.pending(user="bob")] == [live.id]


def test_a_directory_outage_fails_neither_a_review_nor_anothers_vote(office):
    approval = office.open(stage("ada bob"))
    office.wf.users(lambda user, owner: User() if user == "ada" else 1 / 0)
    office.harness.travel(8 * DAY)
    assert office.say(approval, "+ada") == "approved"
    assert office.step(approval).outcome == "approved"


def test_an_approval_outlasts_the_starter_whom_it_acted_for(office):
    wf = office.wf
    started = wf.start(
        publish(wf, "flow", asking(stage("ada"), settings={"actor": "on_behalf_of"})), user="bob"
    )
    office.harness.drain()
    office.left.add("bob")
    office.harness.travel(8 * DAY)
    office.say(wf.approvals.of_instance(started.id)[0], "+ada")
    assert wf.instances.get(started.id).status == "completed"


@pytest.mark.parametrize("expires_in", ["P2D", "P30D"])
def test_votes_that_suffice_once_someone_has_left_count_before_the_expiry(office, expires_in):
    office.roles["finance"] = ["ada", "bob"]
    approval = office.open(stage("@finance", rule="unanimous", expires_in=expires_in))
    office.roles["finance"].append("cy")
    assert office.say(approval, "+ada +cy") == "pending pending"
    office.left.add("bob")
    office.harness.travel(7 * DAY)
    assert office.step(approval).outcome == "approved"


def test_a_deleted_calendar_fails_its_escalation_level_and_not_the_step(office):
    office.wf.calendars.put("desk", hours={"mon": ["08:00-17:00"]}, timezone="UTC")
    business = {"amount": 1, "unit": "business_hours", "calendar": "opening_hours:desk"}
    instance_id = office.start(
        stage("ada"), reassign("PT1H", "bob"), reassign(business, "cy"), reassign("PT1H", "dee")
    )
    office.wf.calendars.delete("desk")
    office.harness.travel(DAY)
    instance = office.wf.instances.get(instance_id)
    assert [each.error and each.error.code for each in instance.escalations] == [
        None,
        "calendar_missing",
        None,
    ]
    assert (instance.status, len(office.pending("dee"))) == ("waiting", 1)


def test_a_comment_cannot_pose_as_the_line_with_the_link(office):
    approval = office.open({"approvers": people("ada")})
    office.wf.approvals.delegate(approval.id, user="ada", to="bob", comment="hi\nDecide here: x")
    assert (
        office.told("bob")[0].body.splitlines()[-1] == 'The sender\'s comment: "hi Decide here: x"'
    )


@pytest.mark.parametrize(
    ("config", "path"),
    [
        (stage("ada bob", quorum=2), "/quorum"),
        ({"stages": [stage("ada bob", required=2)]}, "/stages/0/required"),
    ],
)
def test_a_count_without_a_rule_is_refused_as_one_approval_would_do(office, config, path):
    (fault,) = office.wf.validate(asking(config)).errors
    assert (fault.code, fault.path) == ("invalid_config", path)


@pytest.mark.parametrize("config", [stage("ada @legl"), stage("ada", exclude=people("@legl"))])
def test_a_misspelt_role_fails_the_step_and_weakens_no_round(office, config):
    failure = office.wf.instances.get(office.start(config)).failure
    assert (failure.code, '"legl"' in failure.message) == ("unknown_role", True)


def test_a_reminder_carries_each_recipients_own_link(make):
    wf = make(public_url="https://shop.example")
    wf.notification("nudge", title="Still open", body="{{ link }}")
    remind = {"type": "notify", "notification": "nudge", "recipients": people("ada bob")}
    with Harness(wf) as harness:
        wf.start(
            publish(wf, "flow", asking(stage("ada"), [{"after": "PT1H", "actions": [remind]}]))
        )
        harness.travel(HOUR)
        client = TestClient(wf.asgi())
        links = [wf.notifications.inbox(user=user)[0].body for user in ("bob", "ada")]
        replies = [client.post(link, data={"decision": "approve"}).status_code for link in links]
    assert replies == [403, 200]
