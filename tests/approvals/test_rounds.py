from datetime import timedelta

import pytest
from sqlalchemy.orm import Session

from tests.approvals.office import OUTCOMES, asking, people, refused, stage
from tests.engine.conftest import MONDAY
from tests.engine.steering import rows
from tests.support.graphs import graph, node, publish


def test_each_rule_decides_as_soon_as_it_can(office):
    office.weights = {"ada": 5, "bob": 2}
    for config, votes, status in [
        ({}, "-ada +bob", "approved"),
        ({}, "-ada -bob -cy", "rejected"),
        ({"rule": "unanimous"}, "+ada +bob +cy", "approved"),
        ({"rule": "unanimous"}, "+ada -bob", "rejected"),
        ({"rule": "quorum", "quorum": 2}, "+ada -bob +cy", "approved"),
        ({"rule": "quorum", "quorum": 2}, "-ada -bob", "rejected"),
        ({"rule": "weighted", "quorum": 6}, "+ada +cy", "approved"),
        ({"rule": "weighted", "quorum": 6}, "-ada", "rejected"),
        ({"rule": "weighted", "quorum": 99}, "+ada +bob +cy", "approved"),
    ]:
        approval = office.open(stage("ada bob cy", **config))
        assert office.say(approval, votes) == "pending " * votes.count(" ") + status
        assert office.step(approval).outcome == status


def test_an_approval_tells_what_it_is_about_and_who_said_what(wf, harness, office):
    approval = office.open(stage("ada", expires_in="P1D"), owner="acme")
    assert (approval.title, approval.definition, approval.node) == ("flow-0", "flow-0", "ask")
    assert (approval.owner, approval.subject, approval.approvers) == ("acme", None, ["ada"])
    assert wf.approvals.check(approval.id, user="ada") == approval
    harness.travel(timedelta(hours=1))
    wf.approvals.decide(approval.id, user="ada", decision="approve", comment="<b>fine</b>\n")
    harness.drain()
    (entry,) = wf.approvals.get(approval.id).history
    assert (entry.user, entry.action, entry.comment) == ("ada", "approved", "<b>fine</b>\n")
    assert entry.at == MONDAY + timedelta(hours=1)
    assert office.step(approval).output == {
        "request_id": approval.id,
        "expires_at": "2027-01-05T09:00:00+00:00",
        "rounds": [approval.id],
    }
    assert rows(wf, "approval_asks") == 0


def test_stages_open_in_order_and_each_is_told_in_its_turn(wf, office):
    approval = office.open({"stages": [stage("ada bob", name="Team"), stage("cy", name="CFO")]})
    assert (approval.stage, office.pending("cy"), office.told("cy")) == ("Team", [], [])
    with refused("not_an_approver"):
        office.say(approval, "+cy")
    assert office.say(approval, "+ada") == "pending"
    with refused("already_decided"):
        office.say(approval, "-bob")
    assert (office.pending("bob"), office.pending("cy")) == ([], [approval.id])
    (told,) = office.told("cy")
    assert told.title == "Approval needed: flow-0"
    assert told.body == f"You are asked to approve or reject flow-0 (CFO).\nApproval: {approval.id}"
    assert office.say(approval, "-cy") == "rejected"


def test_a_repeated_request_for_one_stage_does_not_decide_the_next(wf, office):
    approval = office.open({"stages": [stage("ada"), stage("ada")]})
    wf.approvals.decide(approval.id, user="ada", decision="approve", stage_number=1)
    with refused("already_decided"):
        wf.approvals.decide(approval.id, user="ada", decision="approve", stage_number=1)
    assert office.say(approval, "+ada") == "approved"


def test_a_preset_gives_the_stages_and_the_graph_their_approvers(wf, office):
    stages = [{"name": "Team", "rule": "unanimous", "required": 2}, {"name": "CFO"}]
    wf.approval_preset("spend", stages=stages, continue_on_rejection=True)
    config = {"preset": "spend", "approvers": [people("ada bob cy"), people("dee")]}
    assert office.say(office.open(config), "+ada +bob -dee") == "pending pending approved"
    assert office.say(office.open(config), "-ada -dee") == "pending rejected"
    strict = config | {"continue_on_rejection": False}
    assert office.say(office.open(strict), "-ada") == "rejected"


def test_approvers_get_their_own_link_in_the_hosts_own_wording(make):
    wf = make(dispatch="inline", public_url="https://app.example")
    wf.notification("approval.requested", title="Sign {{ title }}", body="{{ link }}")
    edges = ["start ask", *(f"ask {each} done" for each in OUTCOMES)]
    wf.start(publish(wf, "deal", graph([node("ask", "approval", stage("ada bob"))], edges)))
    (ada,), (bob,) = (wf.notifications.inbox(user=user) for user in ("ada", "bob"))
    assert ada.title == "Sign deal"
    assert ada.body.startswith("https://app.example/approve/")
    assert ada.body != bob.body


def test_no_decision_counts_from_the_expiry_on_even_if_no_worker_has_seen_it(wf, harness, office):
    approval = office.open(stage("ada", expires_in="PT1H"))
    harness.jump(timedelta(hours=1))
    with refused("approval_expired"):
        office.say(approval, "+ada")
    assert (office.pending("ada"), wf.approvals.get(approval.id).status) == ([], "expired")
    harness.drain()
    assert office.step(approval).outcome == "expired"
    assert office.history(approval) == [(None, "expired")]


def test_a_decision_in_time_stands_though_the_worker_comes_late(wf, harness, office):
    approval = office.open(stage("ada", expires_in="PT1H"))
    harness.jump(timedelta(minutes=59))
    wf.approvals.decide(approval.id, user="ada", decision="approve")
    harness.jump(timedelta(days=1))
    harness.drain()
    assert office.step(approval).outcome == "approved"


def test_a_cancelled_round_takes_its_edge_or_fails_the_step(wf, harness, office):
    with_edge, without = office.open(stage("ada")), office.open(stage("ada"), outcomes=OUTCOMES[:3])
    for approval in (with_edge, without):
        assert wf.approvals.cancel(approval.id, by="root").status == "cancelled"
        with refused("approval_closed"):
            office.say(approval, "+ada")
    harness.drain()
    assert office.step(with_edge).outcome == "cancelled"
    assert office.history(with_edge) == [("root", "cancelled")]
    assert wf.instances.get(without.instance_id).failure.code == "approval_cancelled"


def test_a_cancelled_instances_round_is_closed_at_once(wf, harness, office):
    approval = office.open(stage("ada"))
    wf.instances.cancel(approval.instance_id)
    assert (office.pending("ada"), wf.approvals.get(approval.id).status) == ([], "cancelled")
    with refused("approval_closed"):
        wf.approvals.check(approval.id, user="ada")
    harness.drain()
    assert office.history(approval) == [(None, "cancelled")]
    assert rows(wf, "approval_asks") == 0


def test_a_failed_instances_round_is_open_again_after_a_retry(wf, harness, office):
    wf.subjects.put("ticket", 1, {}, owner="a")
    publish(wf, "flow", asking(stage("ada bob", rule="unanimous")), "ticket")
    started = wf.start("flow", ("ticket", 1))
    harness.drain()
    (approval,) = wf.approvals.of_instance(started.id)
    office.say(approval, "+ada")
    wf.subjects.put("ticket", 1, {}, owner="b")
    harness.travel(timedelta(days=7))
    assert wf.instances.get(approval.instance_id).failure.code == "owner_mismatch"
    assert office.pending("bob") == []
    wf.subjects.put("ticket", 1, {}, owner="a")
    wf.instances.retry(approval.instance_id)
    harness.drain()
    assert office.say(approval, "+bob") == "approved"
    assert wf.instances.get(approval.instance_id).status == "completed"


def test_each_visit_has_a_round_of_its_own(wf, harness, office):
    nodes = [node("ask", "approval", stage("ada")), node("again", "loop", {"max": 3})]
    edges = ["start ask", "ask approved done", "ask expired done", "ask rejected again"]
    publish(wf, "rework", graph(nodes, [*edges, "again continue ask", "again exhausted done"]))
    started = wf.start("rework")
    harness.drain()
    for votes in ("-ada", "+ada"):
        (approval,) = wf.approvals.pending(user="ada")
        office.say(approval, votes)
    assert [a.status for a in wf.approvals.of_instance(started.id)] == ["rejected", "approved"]
    assert wf.instances.get(started.id).status == "completed"


def test_a_decision_commits_or_rolls_back_with_the_callers_session(wf, harness, office, host):
    approval = office.open(stage("ada"))
    for finish, status in ((Session.rollback, "waiting"), (Session.commit, "completed")):
        with Session(host) as session:
            wf.approvals.decide(approval.id, user="ada", decision="approve", session=session)
            finish(session)
        harness.drain()
        assert wf.instances.get(approval.instance_id).status == status
    assert office.history(approval) == [("ada", "approved")]


def test_a_refusal_halfway_leaves_nothing_in_the_callers_session(wf, office, host):
    office.roles["board"] = ["ada", "bob"]
    approval = office.open(stage("@board", rule="weighted"))
    office.roles["board"].append("cy")
    office.weights["cy"] = 0.5
    with Session(host) as session, session.begin(), refused("invalid_approval_weight"):
        wf.approvals.decide(approval.id, user="ada", decision="approve", session=session)
    assert wf.approvals.get(approval.id) == approval


def test_bad_arguments_are_refused_and_change_nothing(wf, office):
    approval = office.open(stage("ada"))
    for bad in (
        {"decision": "approved"},
        {"decision": ["approve"]},
        {"user": None},
        {"comment": 7},
        {"comment": "x" * 2001},
        {"comment": "a\0b"},
        {"stage_number": 0},
    ):
        with refused("invalid_argument"):
            wf.approvals.decide(approval.id, **{"user": "ada", "decision": "approve"} | bad)
    with refused("unknown_approval"):
        wf.approvals.get("nothing")
    assert wf.approvals.get(approval.id) == approval


def test_another_owners_approval_is_not_found(wf, office):
    office.roles["finance"] = ["bob"]
    approval, theirs = office.open(stage("ada @finance"), owner="acme"), wf.for_owner("globex")
    for call in (
        lambda: theirs.approvals.get(approval.id),
        lambda: theirs.approvals.check(approval.id, user="ada"),
        lambda: theirs.approvals.decide(approval.id, user="ada", decision="approve"),
        lambda: theirs.approvals.delegate(approval.id, user="ada", to="cy"),
        lambda: theirs.approvals.reassign(approval.id, to="cy"),
        lambda: theirs.approvals.cancel(approval.id),
    ):
        with refused("unknown_approval"):
            call()
    with refused("unknown_instance"):
        theirs.approvals.of_instance(approval.instance_id)
    assert theirs.approvals.pending(user="ada") == theirs.approvals.pending(user="bob") == []
    assert wf.for_owner("acme").approvals.pending(user="bob") == [approval]


@pytest.mark.parametrize("reverse_lookup", [False, True])
def test_pending_pages_through_direct_and_role_approvals_of_many_owners(wf, office, reverse_lookup):
    owners = [f"owner-{number}" for number in range(10)]
    office.roles = {("audit", owner): ["ada"] for owner in owners} | {"audit": ["bob"]}
    if reverse_lookup:
        wf.roles_of(lambda user: [("audit", owner) for owner in [*owners, "not-hers"]])
    office.open(stage("@audit"), owner="not-hers")
    expected = [office.open(stage("@audit"), owner=owner).id for owner in owners]
    expected.append(office.open(stage("ada @audit"), owner=owners[0]).id)
    first = wf.approvals.pending(user="ada", limit=1)
    rest = wf.approvals.pending(user="ada", after=first[0].id)
    assert [each.id for each in first + rest] == expected
