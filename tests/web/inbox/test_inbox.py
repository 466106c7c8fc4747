"""Approvals, forms and notifications through HTTP."""

from datetime import timedelta

import pytest

from stepwell import Field, Undeliverable
from stepwell.api.approvals import Approvals
from tests.approvals.office import asking, people, stage
from tests.support.graphs import graph, node, publish
from tests.web.api.support import refusal

PARCEL = {
    "properties": {"kg": {"type": "number", "minimum": 0}, "door_password": {"type": "string"}},
    "required": ["kg"],
}


@pytest.fixture
def open_form(wf, harness, office):
    ask = {
        "assignees": people("ada bob"),
        "schema": PARCEL,
        "values": {"door_password": "sesame"},
        "expires_in": "PT1H",
    }
    edges = ["start ask", "ask submitted done", "ask expired done"]
    publish(wf, "parcel", graph([node("ask", "stepwell.form", ask)], edges))

    def open_form(**start):
        started = wf.start("parcel", **start)
        harness.drain()
        return wf.forms.of_instance(started.id)[0]

    return open_form


def decide(client, approval, decision="approve", stage_number=1, **more):
    body = {"decision": decision, "stage_number": stage_number, **more}
    return client.post(f"/approvals/{approval.id}/decide", json=body)


def walk(client, path, **params):
    pages = [client.get(path, params=params | {"limit": 2}).json()]
    while cursor := pages[-1]["next"]:
        pages.append(client.get(path, params=params | {"limit": 2, "cursor": cursor}).json())
    return [[item["id"] for item in page["items"]] for page in pages]


def test_lists_are_the_callers_own_and_come_in_pages(wf, http, office, open_form):
    approvals = sorted(office.open(stage("ada")).id for _ in range(3))
    forms = sorted(open_form().id for _ in range(3))
    office.open(stage("cy"))
    ada, told = http("ada"), [each.id for each in office.told("ada")]

    assert walk(ada, "/approvals") == [approvals[:2], approvals[2:]]
    assert walk(ada, "/forms") == [forms[:2], forms[2:]]
    assert walk(ada, "/notifications") == [told[:2], told[2:4], told[4:]]
    assert ada.get("/inbox/counts").json() == {"approvals": 3, "forms": 3, "notifications": 6}
    for path in ("/approvals", "/forms", "/notifications"):
        assert walk(http("root", "operator"), path) == [[]]


def test_an_approval_comes_with_its_subject_input_and_people_but_no_secrets(
    wf, harness, http, office
):
    fields = {
        "total": Field("decimal", label="Total (EUR)"),
        "secretary": "party",
        "api_key": "string",
    }
    wf.subject("order", fields=fields)
    wf.subjects.put("order", "17", {"total": "10.5", "secretary": "eve", "api_key": "k-123456"})
    publish(wf, "buy", asking(stage("ada bob", rule="unanimous", expires_in="P1D")), "order")
    given = {"reason": "Paper", "password": "swordfish", "login": {"token": "t-123456"}}
    started = wf.start("buy", subject=("order", "17"), input=given, user="cy")
    harness.drain()
    (approval,) = wf.approvals.of_instance(started.id)
    decide(http("bob"), approval, comment="Fine")

    response = http("ada").get(f"/approvals/{approval.id}")

    found, context = response.json()["approval"], response.json()["context"]
    assert response.json()["refusal"] is None
    assert (found["approvers"], found["history"][0]["comment"]) == (["ada"], "Fine")
    assert (context["subject"], context["started_by"]) == ("Order 17", "cy")
    assert context["names"] == {"ada": "Ada", "bob": "Bob", "cy": "Cy"}
    assert {each["label"]: each["value"] for each in context["fields"] + context["input"]} == {
        "Total (EUR)": "10.5",
        "Secretary": "Eve",
        "Api key": "[redacted]",
        "Reason": "Paper",
        "Password": "[redacted]",
        "Login": '{\n  "token": "[redacted]"\n}',
    }
    for client, code in (
        (http("bob"), "already_decided"),
        (http("cy"), "not_an_approver"),
        (http("ada", "viewer"), "role_too_low"),
    ):
        assert client.get(f"/approvals/{approval.id}").json()["refusal"]["code"] == code


def test_a_stale_page_cannot_decide_or_delegate_a_later_stage(wf, harness, http, office):
    approval, ada = office.open({"stages": [stage("ada"), stage("ada")]}), http("ada")
    assert decide(ada, approval).json()["stage_number"] == 2

    delegation = {"to": "dee", "stage_number": 1}
    assert refusal(decide(ada, approval)) == (409, "already_decided")
    delegate = f"/approvals/{approval.id}/delegate"
    assert refusal(ada.post(delegate, json=delegation)) == (409, "already_decided")
    assert decide(ada, approval, stage_number=None).status_code == 422

    assert ada.post(delegate, json=delegation | {"stage_number": 2}).json()["approvers"] == ["dee"]
    assert decide(http("dee"), approval, "reject", 2).json()["status"] == "rejected"
    assert office.history(approval) == [
        ("ada", "approved"),
        ("ada", "delegated"),
        ("dee", "rejected"),
    ]


def test_a_delegation_checks_its_stage_under_the_lock(wf, http, office, monkeypatch):
    approval, delegate = office.open({"stages": [stage("ada"), stage("ada")]}), Approvals.delegate

    def overtaken(*arguments, **options):
        wf.approvals.decide(approval.id, user="ada", decision="approve")
        return delegate(*arguments, **options)

    monkeypatch.setattr(Approvals, "delegate", overtaken)
    body = {"to": "dee", "stage_number": 1}
    late = http("ada").post(f"/approvals/{approval.id}/delegate", json=body)
    assert wf.approvals.get(approval.id).approvers == ["ada"]
    assert refusal(late) == (409, "already_decided")


def test_an_operator_reassigns_and_cancels_but_cannot_answer_for_others(http, office, open_form):
    approval, form, root = office.open(stage("ada")), open_form(), http("root", "operator")
    submit, at = f"/forms/{form.id}/submit", f"/approvals/{approval.id}"

    assert refusal(decide(root, approval)) == (403, "not_an_approver")
    assert refusal(root.post(submit, json={"data": {"kg": 1}})) == (403, "not_an_assignee")
    assert decide(root, approval, user="ada").status_code == 422
    assert root.post(submit, json={"data": {"kg": 1}, "user": "ada"}).status_code == 422
    assert decide(http("ada", "viewer"), approval).status_code == 403
    for action in ("reassign", "cancel"):
        assert http("ada", "author").post(f"{at}/{action}", json={}).status_code == 403

    assert root.post(f"{at}/reassign", json={"to": ["bob"]}).json()["approvers"] == ["bob"]
    assert root.post(f"{at}/cancel").json()["status"] == "cancelled"
    assert office.history(approval) == [("root", "reassigned"), ("root", "cancelled")]
    assert refusal(decide(http("bob"), approval)) == (409, "approval_closed")


def test_of_two_decisions_at_once_one_counts(http, office, overlap):
    approval, ada, bob = office.open(stage("ada bob")), http("ada"), http("bob")
    won, lost = overlap(lambda: decide(ada, approval), lambda: decide(bob, approval, "reject"))
    assert (won.json()["status"], refusal(lost)) == ("approved", (409, "already_decided"))
    assert office.history(approval) == [("ada", "approved")]


def test_of_two_submissions_at_once_one_counts(wf, http, open_form, overlap):
    form, ada, bob = open_form(), http("ada"), http("bob")
    submit = f"/forms/{form.id}/submit"
    won, lost = overlap(
        lambda: ada.post(submit, json={"data": {"kg": 1}}),
        lambda: bob.post(submit, json={"data": {"kg": 2}}),
    )
    assert (won.json()["user"], refusal(lost)) == ("ada", (409, "already_submitted"))
    assert wf.forms.get(form.id).data == {"kg": 1}


def test_no_answer_counts_after_the_deadline(harness, http, office, open_form):
    approval, form, ada = office.open(stage("ada", expires_in="PT1H")), open_form(), http("ada")
    harness.jump(timedelta(hours=1))
    late = ada.post(f"/forms/{form.id}/submit", json={"data": {"kg": 1}})
    assert refusal(decide(ada, approval)) == (409, "approval_expired")
    assert refusal(late) == (409, "form_expired")


def test_a_form_names_faulty_fields_and_shows_secrets_only_to_be_sent_back(wf, http, open_form):
    form, ada, cy = open_form(), http("ada"), http("cy", "viewer")
    at, hidden = f"/forms/{form.id}", {"door_password": "[redacted]"}
    values = ada.get(at).json()["form"]["values"]
    assert (values, cy.get(at).json()["form"]["values"]) == ({"door_password": "sesame"}, hidden)

    refused = ada.post(f"{at}/submit", json={"data": {"kg": -1}})
    assert refusal(refused) == (422, "invalid_form_data")
    assert refused.json()["details"] == {"kg": "data.kg: must be at least 0"}

    assert ada.post(f"{at}/submit", json={"data": values | {"kg": 2}}).status_code == 200
    (listed,) = cy.get(f"/instances/{form.instance_id}/forms").json()["items"]
    assert (listed["user"], listed["data"]) == ("ada", hidden | {"kg": 2})
    assert wf.forms.get(form.id).data == {"door_password": "sesame", "kg": 2}


def test_only_the_recipient_marks_a_notification_read(http, office):
    for _ in range(3):
        office.open(stage("ada bob"))
    ada, (first, *others) = http("ada"), [each.id for each in office.told("ada")]
    read = {"url": "/notifications/read", "json": {"ids": [first]}}

    assert http("root", "operator").post(**read).json() == {"marked": 0}
    assert [ada.post(**read).json()["marked"] for _ in range(2)] == [1, 0]
    assert walk(ada, "/notifications", unread=True) == [others]
    assert ada.post("/notifications/read-all").json() == {"marked": 2}
    assert http("bob").get("/inbox/counts").json()["notifications"] == 3


def test_an_operator_finds_a_failed_delivery_and_resends_it(wf, harness, http, office):
    tried = []

    @wf.channel("sms")
    def send(message):
        tried.append(message.recipient.id)
        if len(tried) == 1:
            raise Undeliverable("no such number")

    office.open(stage("ada"), owner="acme")
    root, outsider = http("root", "operator"), http("root", "operator", "globex")
    (failed,) = root.get("/notifications/deliveries?status=failed").json()["items"]
    resend = f"/notifications/deliveries/{failed['id']}/resend"

    assert walk(outsider, "/notifications/deliveries") == [[]]
    assert refusal(outsider.post(resend)) == (404, "unknown_delivery")
    assert http("ada").post(resend).status_code == 403
    assert root.post(resend).status_code == 204
    harness.drain()
    assert tried == ["ada", "ada"]
    assert walk(root, "/notifications/deliveries", status="delivered") == [[failed["id"]]]


def test_the_same_user_under_another_owner_finds_nothing(http, office, open_form):
    approval, form = office.open(stage("ada"), owner="acme"), open_form(owner="acme")
    outsider, insider = http("ada", "operator", "globex"), http("ada", "operator", "acme")
    at, listed = f"/approvals/{approval.id}", [each.id for each in office.told("ada")]
    requests = [
        ("GET", at, None),
        ("GET", f"/forms/{form.id}", None),
        ("GET", f"/instances/{approval.instance_id}/approvals", None),
        ("GET", f"/instances/{form.instance_id}/forms", None),
        ("POST", f"/forms/{form.id}/submit", {"data": {"kg": 1}}),
        ("POST", f"{at}/delegate", {"to": "bob", "stage_number": 1}),
        ("POST", f"{at}/reassign", {"to": ["ada", "cy"]}),
        ("POST", f"{at}/decide", {"decision": "reject", "stage_number": 1}),
        ("POST", f"{at}/cancel", {}),
    ]

    assert set(outsider.get("/inbox/counts").json().values()) == {0}
    for path in ("/approvals", "/forms", "/notifications"):
        assert walk(outsider, path) == [[]]
    assert outsider.post("/notifications/read", json={"ids": listed}).json() == {"marked": 0}
    assert outsider.post("/notifications/read-all").json() == {"marked": 0}
    for method, path, body in requests:
        assert outsider.request(method, path, json=body).status_code == 404, path
        assert insider.request(method, path, json=body).status_code == 200, path
