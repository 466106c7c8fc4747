"""The inbox on a phone, against the real worker."""

import re
from itertools import count

import pytest
from playwright.sync_api import expect

from tests.approvals.office import asking, people, stage
from tests.engine.steering import PATIENCE
from tests.fleet.waiting import until
from tests.support.graphs import graph, node, publish, template

from .accessibility import assert_accessible
from .refreshing import stop_refreshing

PHONE = {"viewport": {"width": 360, "height": 680}, "has_touch": True, "is_mobile": True}
MARKUP = "<img src=x><b>bold</b>" + "W" * 70
PARCEL = {
    "properties": {
        "kg": {"type": "number", "minimum": 0, "title": "Weight"},
        "carrier": {"type": "string", "title": "Carrier"},
        "note": {"type": "string", "title": "Note"},
    },
    "required": ["kg", "carrier"],
}


@pytest.fixture
def ask(site, wf):
    keys = count()

    def ask(flow, name="Purchase", subject_type=None, **start):
        key = f"flow-{next(keys)}"
        wf.definitions.sync(template(key, flow, subject_type, name=name), publish=True)
        started = wf.start(key, **start)
        site.fleet.waiting(started.id)
        return (wf.approvals.of_instance(started.id) or wf.forms.of_instance(started.id))[0]

    return ask


@pytest.fixture
def phone(visit):
    return lambda route: visit(route, user="ada", role="approver", **PHONE)


def outcome(wf, asked):
    instance = wf.instances.wait(asked.instance_id, PATIENCE)
    assert instance.status == "completed"
    return next(step.outcome for step in instance.steps if step.node == "ask")


def history(wf, approval):
    return [(e.user, e.action, e.comment) for e in wf.approvals.get(approval.id).history]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def assert_fits(page):
    """Nothing scrolls sideways, markup has stayed text, and the buttons suit a thumb."""
    assert page.locator("main img, main b").count() == 0
    for box in page.locator("html, main").all():
        assert box.evaluate("(box) => box.scrollWidth") <= 360
    for each in page.locator(".inbox-actions > .button").all():
        expect(each).to_be_in_viewport(ratio=1)
        assert each.bounding_box()["height"] >= 44


def test_approving_one_and_rejecting_the_next(wf, ask, phone):
    first = ask(asking(stage("ada", expires_in="PT3H")), MARKUP, input={"reason": MARKUP})
    second = ask(asking(stage("bob")), "Laptop")
    wf.approvals.delegate(second.id, user="bob", to="ada", comment=MARKUP)
    page = phone("/")

    row = page.get_by_role("link", name=MARKUP)
    expect(row).to_contain_text("2 hours left")
    expect(page.get_by_role("navigation")).to_contain_text("Inbox2 waiting")
    assert_fits(page)
    row.tap()
    expect(page.get_by_role("definition").first).to_have_text(MARKUP)
    assert_fits(page)
    assert_accessible(page)

    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    button(page, "Approve").dblclick()
    expect(page.get_by_role("status")).to_contain_text("You approved this")
    assert (outcome(wf, first), len(sent)) == ("approved", 1)

    page.get_by_role("link", name="Next approval").tap()
    expect(page.get_by_role("blockquote")).to_have_text(MARKUP)
    assert_fits(page)
    page.get_by_label("Comment").fill("Too dear")
    button(page, "Reject").tap()
    expect(page.get_by_role("status")).to_contain_text("You rejected this")
    assert outcome(wf, second) == "rejected"
    assert history(wf, second)[-1] == ("ada", "rejected", "Too dear")
    page.get_by_role("link", name="Back to the inbox").tap()
    expect(page.get_by_text("Nothing to approve")).to_be_visible()


def test_a_stale_page_says_who_was_first_and_decides_no_later_stage(wf, ask, phone):
    approval = ask(asking({"stages": [stage("ada bob"), stage("ada")]}))
    page = phone(f"/inbox/approvals/{approval.id}")
    expect(page.get_by_role("article")).to_contain_text("Also askedBob")
    stop_refreshing(page)
    wf.approvals.decide(approval.id, user="bob", decision="approve")

    button(page, "Reject").tap()

    expect(page.get_by_role("status")).to_contain_text("already decidedBob approved it.")
    assert history(wf, approval) == [("bob", "approved", None)]
    button(page, "Go on to stage 2").tap()
    button(page, "Approve").tap()
    assert outcome(wf, approval) == "approved"


@pytest.mark.parametrize("answer", ["Approve", "Submit"])
def test_a_sum_that_changes_on_an_open_page_is_shown_before_it_is_answered(
    wf, owner, ask, phone, answer, tmp_path
):
    form = node("ask", "stepwell.form", {"assignees": people("ada"), "schema": {"type": "object"}})
    flow, kind, ending = {
        "Approve": (asking(stage("ada")), "approvals", "approved"),
        "Submit": (graph([form], ["start ask", "ask submitted done"]), "forms", "submitted"),
    }[answer]
    wf.subjects.put("invoice", owner, {"total": 250, "supplier": "Harbour Mill"})
    asked = ask(flow, subject_type="invoice", subject=("invoice", owner))
    page = phone(f"/inbox/{kind}/{asked.id}")
    expect(page.get_by_role("definition").first).to_have_text("250")
    stop_refreshing(page)
    wf.subjects.put("invoice", owner, {"total": 9000})

    button(page, answer).tap()

    expect(page.get_by_role("status")).to_contain_text("changed while you had it open")
    expect(page.get_by_role("definition").first).to_have_text("9000Changed from 250")
    assert getattr(wf, kind).get(asked.id).status == "pending"
    assert_fits(page)
    assert_accessible(page)
    page.screenshot(path=tmp_path / "changed.png")
    button(page, "I have seen the change").tap()
    button(page, answer).tap()
    assert outcome(wf, asked) == ending


def test_a_refresh_puts_no_other_sum_under_the_same_buttons(wf, owner, ask, phone):
    wf.subjects.put("invoice", owner, {"total": 250})
    asked = ask(asking(stage("ada")), subject_type="invoice", subject=("invoice", owner))
    page = phone("/inbox")
    page.clock.install()
    page.get_by_role("link", name="Purchase").tap()
    expect(button(page, "Approve")).to_be_visible()
    wf.subjects.put("invoice", owner, {"total": 9000})

    page.clock.fast_forward(20_000)

    expect(page.get_by_role("definition").first).to_have_text("9000Changed from 250")
    expect(button(page, "Approve")).to_have_count(0)
    assert history(wf, asked) == []


def test_an_expired_approval_says_so(wf, phone):
    started = wf.start(publish(wf, "late", asking(stage("ada", expires_in="PT1S"))))
    wf.instances.wait(started.id, PATIENCE)
    page = phone(f"/inbox/approvals/{wf.approvals.of_instance(started.id)[0].id}")
    expect(page.get_by_role("article").get_by_role("status")).to_contain_text("deadline has passed")
    expect(button(page, "Approve")).to_have_count(0)


def test_a_form_is_reached_from_its_notification_mended_and_submitted(wf, ask, phone):
    config = {"title": MARKUP, "assignees": people("ada"), "schema": PARCEL}
    step = node("ask", "stepwell.form", config | {"values": {"carrier": "Post"}})
    form = ask(graph([step], ["start ask", "ask submitted done"]))
    page = phone("/inbox/notifications")

    page.get_by_role("link", name="Unread").tap()
    expect(page.get_by_role("article").get_by_role("paragraph")).to_contain_text(MARKUP)
    until(lambda: wf.notifications.unread_count(user="ada") == 0, "the notification to be read")
    expect(page.get_by_role("navigation")).to_contain_text("Inbox1 waiting")
    assert_fits(page)
    page.get_by_role("link", name="Open form").tap()

    weight = page.get_by_label("Weight")
    weight.fill("-1")
    page.get_by_label("Note").fill("Fragile")
    button(page, "Submit").tap()
    expect(weight).to_have_accessible_description(re.compile("Must be at least 0"))
    expect(weight).to_be_focused()
    assert_fits(page)
    assert_accessible(page)

    weight.fill("2.5")
    button(page, "Submit").tap()
    expect(page.get_by_role("status")).to_contain_text("You submitted this")
    assert outcome(wf, form) == "submitted"
    assert wf.forms.get(form.id).data == {"kg": 2.5, "carrier": "Post", "note": "Fragile"}


def test_delegating_and_approving_by_keyboard_alone(wf, ask, visit):
    first, second = (ask(asking(stage("ada")), name) for name in ("Desk", "Chair"))
    page = visit("/inbox", user="ada", role="approver")

    def press(target):
        expect(target).to_be_visible()
        for _ in range(20):
            if target.evaluate("(element) => element === document.activeElement"):
                return page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {target}")

    press(page.get_by_role("link", name="Desk"))
    expect(page.get_by_role("heading", name="Desk")).to_be_focused()
    assert_accessible(page)
    press(button(page, "More actions"))
    press(page.get_by_role("menuitem", name="Delegate"))
    expect(page.get_by_label("User id")).to_be_focused()
    page.keyboard.type("bob\n")
    press(page.get_by_role("link", name="Next approval"))
    expect(page.get_by_role("heading", name="Chair")).to_be_focused()
    press(button(page, "Approve"))

    expect(page.get_by_role("status")).to_be_focused()
    assert wf.approvals.get(first.id).approvers == ["bob"]
    assert outcome(wf, second) == "approved"
