from datetime import timedelta

from tests.approvals.office import people, reassign, refused, stage


def test_a_leaver_cannot_decide_and_a_roles_new_member_can(wf, office):
    office.roles["finance"] = ["ada", "bob"]
    approval = office.open(stage("@finance dee"), owner="acme")
    office.roles["finance"] = ["bob", "cy"]
    office.left = {"bob", "dee"}
    for user in ("ada", "bob", "dee", "eve"):
        assert office.pending(user) == wf.for_owner("acme").approvals.pending(user=user) == []
        with refused("not_an_approver"):
            office.say(approval, f"+{user}")
    assert office.pending("cy") == [approval.id]
    assert office.say(approval, "+cy") == "approved"


def test_someone_in_two_roles_and_named_too_counts_once(office):
    office.roles = {"legal": ["ada"], "finance": ["ada", "bob"]}
    approval = office.open(stage("@legal @finance ada", rule="quorum", quorum=2))
    assert (office.pending("ada"), len(office.told("ada"))) == ([approval.id], 1)
    assert office.say(approval, "+ada") == "pending"
    with refused("already_decided"):
        office.say(approval, "+ada")
    assert office.pending("ada") == []


def test_exclusion_holds_for_later_members_delegates_and_reassignments(wf, harness, office):
    office.roles = {"finance": ["ada"], "sales": []}
    exclude = [{"kind": "triggered_by"}, *people("@sales")]
    config = {"stages": [stage("@finance eve", name="Only")], "exclude": exclude}
    approval = office.open(config, reassign("P1D", "eve sam cy"), user="eve")
    assert approval.approvers == ["ada"]
    office.roles = {"finance": ["ada", "eve", "sam"], "sales": ["sam"]}
    for user in ("eve", "sam"):
        assert office.pending(user) == []
        with refused("not_an_approver"):
            office.say(approval, f"+{user}")
        with refused("invalid_delegate"):
            wf.approvals.delegate(approval.id, user="ada", to=user)
        with refused("invalid_approver"):
            wf.approvals.reassign(approval.id, to=user)
    harness.travel(timedelta(days=1))
    assert wf.approvals.get(approval.id).approvers == ["cy"]


def test_a_stage_for_nobody_or_for_too_many_fails_the_step_on_entry(wf, office):
    office.left, office.roles["all"] = {"bob"}, range(1001)
    for second, code in (("bob @empty", "no_approvers"), ("@all", "too_many_approvers")):
        instance_id = office.start({"stages": [stage("ada"), stage(second)]})
        assert wf.instances.get(instance_id).failure.code == code
        assert wf.approvals.of_instance(instance_id) == office.told("ada") == []


def test_all_have_rejected_once_those_who_remain_have(office):
    approval = office.open(stage("ada bob"))
    office.left = {"bob"}
    assert office.say(approval, "-ada") == "rejected"


def test_under_unanimous_a_new_member_stands_in_only_for_a_leaver_of_that_role(office):
    office.roles = {"legal": ["lee"], "finance": ["ada"]}
    approval = office.open(stage("@legal @finance", rule="unanimous"))
    office.roles = {"legal": [], "finance": ["ada", "bob"]}
    assert office.say(approval, "+ada +bob") == "pending pending"
    office.roles["legal"] = ["lou"]
    assert office.say(approval, "+lou") == "approved"


def test_under_unanimous_a_new_member_does_not_speak_for_one_who_is_still_there(office):
    office.roles["finance"] = ["ada", "bob"]
    approval = office.open(stage("@finance", rule="unanimous"))
    office.roles["finance"] += ["cy", "dee"]
    assert office.say(approval, "+ada +cy +bob") == "pending pending approved"


def test_a_round_that_a_leaver_has_left_short_expires_after_two_reviews(harness, office):
    approval = office.open(stage("ada bob", rule="quorum", quorum=2))
    office.left = {"bob"}
    assert office.say(approval, "+ada") == "pending"
    harness.travel(timedelta(days=13))
    assert office.history(approval) == [("ada", "approved"), (None, "short_handed")]
    harness.travel(timedelta(days=1))
    assert office.step(approval).outcome == "expired"


def test_a_short_round_waits_for_its_escalation_and_a_full_one_for_ever(harness, office):
    short, full = office.open(stage("bob"), reassign("P30D", "cy")), office.open(stage("ada"))
    office.left = {"bob"}
    harness.travel(timedelta(days=60))
    assert (len(office.pending("cy")), office.pending("ada")) == (1, [full.id])
    assert office.step(short).status == "waiting"


def test_a_review_rejects_a_round_whose_last_undecided_approver_has_left(harness, office):
    approval = office.open(stage("ada bob"))
    office.say(approval, "-ada")
    office.left = {"bob"}
    harness.travel(timedelta(days=7))
    assert office.step(approval).outcome == "rejected"


def test_a_delegate_takes_the_seat_with_its_weight_and_the_delegator_has_no_other(wf, office):
    office.roles["board"], office.weights = ["ada", "bob"], {"ada": 3, "cy": 9}
    approval = office.open(stage("@board", rule="weighted", quorum=4))
    after = wf.approvals.delegate(approval.id, user="ada", to="cy", comment="On leave")
    assert [(e.user, e.action, e.to) for e in after.history] == [("ada", "delegated", ["cy"])]
    assert 'comment: "On leave"' in office.told("cy")[0].body
    assert (office.pending("ada"), office.pending("cy")) == ([], [approval.id])
    with refused("not_an_approver"):
        office.say(approval, "+ada")
    office.roles["board"].append("cy")
    assert office.say(approval, "+cy +bob") == "pending approved"


def test_a_seat_goes_to_nobody_who_has_a_say_already_but_may_be_handed_back(wf, office):
    office.roles["board"], office.left = ["ada", "bob", "cy"], {"gone"}
    approval = office.open(stage("@board", rule="quorum", quorum=2))
    office.roles["board"].append("new")
    office.say(approval, "+cy")
    for to in ("ada", "bob", "cy", "new", "gone"):
        with refused("invalid_delegate"):
            wf.approvals.delegate(approval.id, user="ada", to=to)
    with refused("already_decided"):
        wf.approvals.delegate(approval.id, user="cy", to="dee")
    wf.approvals.delegate(approval.id, user="ada", to="dee")
    wf.approvals.delegate(approval.id, user="dee", to="ada")
    assert (office.pending("ada"), office.pending("dee")) == ([approval.id], [])
    assert office.say(approval, "+ada") == "approved"


def test_a_manual_reassignment_keeps_the_decisions_and_the_number_needed(wf, office):
    approval = office.open(stage("ada bob cy", rule="unanimous"))
    office.say(approval, "+ada")
    for to in ([], "dee", ["ada", "dee", "dee"]):
        with refused("too_few_approvers"):
            wf.approvals.reassign(approval.id, to=to)
    after = wf.approvals.reassign(approval.id, to=["bob", "dee"], by="root")
    assert (after.id, after.approvers) == (approval.id, ["bob", "dee"])
    assert (office.pending("cy"), len(office.told("dee"))) == ([], 1)
    assert office.say(approval, "+dee +bob") == "pending approved"
    assert office.history(approval)[1] == ("root", "reassigned")
