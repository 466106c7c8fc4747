"""Finding, reading and repairing instances in a browser."""

import re
from datetime import datetime

from playwright.sync_api import expect

from tests.fleet.waiting import until
from tests.support.graphs import chain, node, publish

from .accessibility import assert_accessible

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
BIG = 9007199254740993


def failed(site, wf, count=1, *, ui=None, **input):
    publish(wf, "print", chain(node("printer", "t.broken", ui=ui or {})))
    ids = [wf.start("print", input=input).id for _ in range(count)]
    assert [site.fleet.ended(each).status for each in ids] == ["failed"] * count
    return ids


def waiting(site, wf):
    publish(wf, "listen", chain(node("reply", "wait", {"event": "answer"})))
    return site.fleet.waiting(wf.start("listen").id).id


def status(page):
    return page.get_by_role("status", name="Status")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def tab_to(page, target):
    expect(target).to_be_visible()
    element = target.element_handle()
    for _ in range(60):
        page.keyboard.press("Tab")
        if element.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"Tab never reaches {target}")


def test_a_failure_is_found_and_retried_by_keyboard_alone(site, wf, visit):
    (instance,) = failed(site, wf)
    site.fleet.journal.open(instance)
    page = visit("/")
    failure = page.get_by_role("link", name=re.compile("print at printer"))
    expect(failure).to_contain_text("the printer is jammed")
    assert_accessible(page)

    for target in (
        button(page, "Skip to content"),
        failure,
        page.get_by_role("link", name=instance),
        button(page, "Retry"),
    ):
        tab_to(page, target)
        page.keyboard.press("Enter")
    expect(page.get_by_label("Reason")).to_be_focused()
    page.keyboard.press("Escape")
    expect(button(page, "Retry")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.type("new paper\n")

    expect(status(page)).to_have_text("Completed")
    assert wf.instances.get(instance).steps[-2].output == {"mended": True}
    tab_to(page, page.get_by_role("tab", name="Timeline"))
    page.keyboard.press("End")
    expect(page.get_by_role("row", name=re.compile("olga new paper"))).to_be_visible()


def test_a_bulk_repair_says_how_many_and_takes_only_those(site, wf, visit):
    *chosen, spared = failed(site, wf, 3)
    other = waiting(site, wf)
    for each in (*chosen, spared):
        site.fleet.journal.open(each)
    page = visit("/instances")
    page.get_by_label("Status").select_option("failed")
    expect(page.get_by_text("3 instances")).to_be_visible()
    expect(page.get_by_role("link", name=other)).to_have_count(0)
    expect(page).to_have_url(f"{site.url}#/instances?status=failed")
    for each in chosen:
        page.get_by_label(f"Select {each}").check()
    assert_accessible(page)

    button(page, "Retry").click()
    expect(page.get_by_role("dialog")).to_contain_text("2 instances will be retried")
    assert wf.instances.count(status="failed") == 3
    assert_accessible(page)
    button(page, "Retry 2 instances").click()

    expect(page.get_by_role("heading", name="2 instances retried")).to_be_visible()
    assert [site.fleet.ended(each).status for each in chosen] == ["completed"] * 2
    assert wf.instances.get(spared).status == "failed"


def test_pages_turn_and_a_selection_can_reach_past_them(site, wf, visit):
    publish(wf, "listen", chain(node("reply", "wait", {"event": "answer"})))
    oldest, *_ = wf.start_many([{"definition": "listen"}] * 26)
    page = visit("/instances?definition=listen")
    button(page, "Older").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    button(page, "Newer").click()
    expect(page.locator("tbody tr")).to_have_count(25)

    page.get_by_label("Select all on this page").check()
    button(page, "Select all 26 that match").click()
    button(page, "Cancel").click()
    expect(button(page, "Cancel 26 instances")).to_be_enabled()
    latecomer = wf.start("listen")
    button(page, "Cancel 26 instances").click()
    button(page, "Done").click()

    assert wf.instances.count(status="cancelled") == 26
    assert wf.instances.get(latecomer.id).status != "cancelled"
    page.get_by_role("searchbox").fill(oldest.id)
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_text([re.compile(f"{oldest.id}Cancelled")])


def test_markup_shows_as_text_and_a_viewer_is_offered_no_repair(site, wf, visit):
    (instance,) = failed(site, wf, ui={"label": MARKUP}, why=MARKUP, big=BIG)
    page = visit(f"/instances/{instance}", role="viewer")

    expect(page.get_by_role("alert")).to_contain_text(MARKUP)
    expect(page.locator(".graph-view")).to_contain_text(MARKUP)
    for attempt in page.locator(".attempt summary").all():
        attempt.click()
    expect(page.locator(".attempt strong").nth(1)).to_have_text(MARKUP)
    payload = page.locator(".attempt pre", has_text=MARKUP).first
    expect(payload).to_contain_text(f'"big": {BIG}')
    expect(page.locator("main img, main b")).to_have_count(0)
    expect(page.locator(".page-header button")).to_have_count(0)
    assert_accessible(page)


def test_a_waiting_instance_is_paused_moved_resumed_and_signalled(site, wf, visit):
    instance = waiting(site, wf)
    publish(wf, "listen", chain(node("heard", "wait", {"event": "answer"})))
    page = visit(f"/instances/{instance}")
    button(page, "Pause").click()
    button(page, "Pause instance").click()
    expect(status(page)).to_contain_text("Paused")

    button(page, "More actions").click()
    page.get_by_role("menuitem", name="Move to another version").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("reply")
    page.get_by_label("Renamed steps").fill('{"reply": "heard"}')
    button(page, "Check again").click()
    button(page, "Move instance").click()
    expect(page.get_by_role("link", name="listen, version 2")).to_be_visible()

    button(page, "Resume").click()
    button(page, "Resume instance").click()
    button(page, "Signal").click()
    expect(page.get_by_label("Event")).to_have_value("answer")
    page.get_by_label("Payload").fill(f'{{"number": {BIG}}}')
    button(page, "Send").click()

    expect(status(page)).to_have_text("Completed")
    assert str(BIG) in str(wf.instances.get(instance).steps[-2].output)


def test_a_move_shows_its_due_times_and_the_steps_that_it_passes_over(site, wf, visit, tmp_path):
    def delay(name, days):
        return node(name, "delay", {"for": f"P{days}D"})

    publish(wf, "trial", chain(delay("week", 7)))
    one, _ = (site.fleet.waiting(wf.start("trial").id) for _ in "12")
    publish(wf, "trial", chain(delay("early", 2), node("remind", "t.note"), delay("week", 5)))
    page = visit("/instances?definition=trial")
    dialog = page.get_by_role("dialog")

    page.get_by_label("Select all on this page").check()
    button(page, "Move").click()
    expect(dialog).to_contain_text("2 instances will pass over early, remind")
    expect(dialog).to_contain_text("2 instances will be due")
    page.screenshot(path=tmp_path / "many.png", animations="disabled")

    page.goto(f"#/instances/{one.id}")
    button(page, "More actions").click()
    page.get_by_role("menuitem", name="Move to another version").click()
    expect(dialog).to_contain_text("It will pass over early, remind")
    new, old = (
        datetime.fromisoformat(each.get_attribute("datetime"))
        for each in dialog.locator("time").all()
    )
    assert_accessible(page)
    page.screenshot(path=tmp_path / "one.png", animations="disabled")
    button(page, "Move instance").click()

    expect(page.get_by_role("link", name="trial, version 2")).to_be_visible()
    assert (old, new) == (one.waiting_for.until, site.fleet.waiting(one.id).waiting_for.until)


def test_a_failed_step_is_skipped_with_an_output(site, wf, visit):
    (instance,) = failed(site, wf)
    page = visit(f"/instances/{instance}")
    button(page, "More actions").click()
    page.keyboard.press("Enter")
    output = page.get_by_role("dialog").get_by_label("Output")
    output.fill("{pages")
    button(page, "Skip step").click()
    expect(page.get_by_role("dialog")).to_contain_text("The output is not JSON")
    output.fill('{"pages": 2}')
    button(page, "Skip step").click()

    until(lambda: wf.instances.get(instance).status == "completed")
    assert wf.instances.get(instance).steps[-2].output == {"pages": 2}


def test_a_long_history_is_drawn_a_part_at_a_time(site, wf, visit):
    (instance,) = failed(site, wf)
    page = visit("/definitions")

    def lengthen(route):
        answer = route.fetch().json()
        steps = [answer["steps"][-1] | {"attempt": number + 1} for number in range(2000)]
        route.fulfill(json=answer | {"steps": steps})

    page.route(f"**/api/instances/{instance}", lengthen)
    page.goto(f"#/instances/{instance}")

    expect(page.locator(".attempt")).to_have_count(50)
    expect(page.locator(".attempt").last).to_contain_text("attempt 2000")
    button(page, "Show 50 more").click()
    expect(page.locator(".attempt")).to_have_count(100)


def test_an_app_wide_user_follows_an_instance_to_the_definition_that_it_runs(
    site, wf, owner, visit
):
    own = waiting(site, wf)
    shared = wf.start(publish(site.wf, f"for-{owner}", chain())).id
    page = visit(f"/instances/{own}", owner=None)
    link = page.get_by_role("link", name=", version 1")
    expect(link).to_have_attribute("href", f"#/definitions/listen?owner={owner}&version=1")

    page.goto(f"#/instances/{shared}")
    expect(link).to_have_attribute("href", f"#/definitions/for-{owner}?version=1")


def test_a_double_tap_starts_one_instance(site, wf, visit):
    page = visit(f"/definitions/{publish(wf, 'once', chain())}")
    button(page, "Start").click()
    button(page.get_by_role("dialog"), "Start").evaluate("it => { it.click(); it.click() }")

    expect(status(page)).to_have_text("Completed")
    assert wf.instances.count() == 1
