from tests.approvals.office import asking, stage
from tests.cli.conftest import cli, wf  # noqa: F401
from tests.support.graphs import publish


def test_approvals_are_listed_approved_and_rejected(cli, wf):  # noqa: F811
    publish(wf, "deal", asking(stage("ada")))
    wf.start("deal", owner="acme")
    wf.start("deal")
    first, second = (each["id"] for each in cli("approvals", "list", "--user=ada", "--json").json)
    listed = cli("approvals", "list", "--user=ada", "--owner=acme")
    assert listed.lines == ["ID TITLE SUBJECT STAGE EXPIRES", f"{first} deal - 1 of 1 never"]

    stranger = cli("approvals", "approve", first, "--user=bob")
    assert stranger.status != 0
    assert "not_an_approver" in stranger.err
    approved = cli("approvals", "approve", first, "--user=ada")
    assert approved.lines == [f"Recorded. Approval {first} is approved."]
    rejected = cli("approvals", "reject", second, "--user=ada", "--comment=No", "--json").json
    assert (rejected["status"], rejected["history"][0]["comment"]) == ("rejected", "No")
    assert cli("approvals", "list", "--user=ada").lines == ["No pending approvals for ada."]


def test_an_approval_is_found_from_its_instance_and_reassigned(cli, wf):  # noqa: F811
    started = wf.start(publish(wf, "deal", asking(stage("ada"))))
    (approval,) = cli("show", started.id, "--json").json["approvals"]
    moved = cli("approvals", "reassign", approval["id"], "--to=bob", "--to=cy", "--by=root")
    assert moved.lines == [f"Approval {approval['id']} now asks bob, cy."]
    shown = cli("show", started.id).lines
    assert f"{approval['id']} pending 1 of 1 1 bob, cy root reassigned" in shown
    assert any(line.startswith("Now Waits at ask for the approval") for line in shown)
