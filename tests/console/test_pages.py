"""Signing in, the frame, and the pages of definitions."""

import json
from unittest.mock import ANY

from playwright.sync_api import expect

from tests.support.graphs import chain, node, publish

from .accessibility import assert_accessible
from .refreshing import stop_refreshing


def test_signing_in_leads_back_to_the_page_that_was_asked_for(site, owner, visit):
    page = visit("/instances?status=failed", role=None)
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_be_visible()
    assert_accessible(page)

    page.get_by_label("Token").fill(site.wf.tokens.create("vera", "viewer", owner).secret)
    page.keyboard.press("Enter")

    expect(page.get_by_role("banner")).to_contain_text(f"VeraViewer · {owner}")
    expect(page).to_have_url(f"{site.url}#/instances?status=failed")
    expect(page.get_by_role("link", name="Inbox")).to_have_count(0)

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()

    page.goto(site.wf.tokens.link("olga", "operator", owner, url=site.url))
    expect(page.get_by_role("link", name="Inbox")).to_be_visible()
    expect(page).to_have_url(f"{site.url}#/")


def test_a_page_says_when_it_is_missing_or_failing_or_empty(visit):
    page = visit("/nowhere")
    expect(page.get_by_role("heading", name="Page not found")).to_be_visible()

    page.route("**/api/instances?*", lambda route: route.abort())
    page.get_by_role("link", name="Instances").click()
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached")
    page.unroute_all()
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_text("Nothing has run yet")).to_be_visible()


def test_a_definition_is_started_from_its_form_and_counted_at_its_step(site, wf, visit):
    inputs = [{"name": "copies", "type": "integer", "required": True, "rules": ["max:5"]}]
    inputs.append({"name": "price", "type": "decimal"})
    trigger = {"trigger": "manual", "inputs": inputs}
    publish(wf, "print", chain(node("reply", "wait", {"event": "answer"}), trigger=trigger))
    page = visit("/definitions", role="author")
    expect(page.get_by_role("link", name="print")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("link", name="print").click()

    page.get_by_role("button", name="Start", exact=True).click()
    page.get_by_label("Price").press_sequentially("19.90")
    page.get_by_label("Copies").fill("9")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("at most 5")
    page.get_by_label("Copies").fill("3")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status", name="Status")).to_have_text("Waiting")
    (instance,) = wf.instances.list()
    assert (instance.input, instance.user) == ({"copies": 3, "price": "19.90"}, "olga")

    page.get_by_role("link", name="print, version 1").click()
    count = page.get_by_role("link", name="1 waiting at reply")
    expect(count).to_be_visible()
    assert_accessible(page)
    count.click()
    expect(page.get_by_role("heading", name="Instances", exact=True)).to_be_visible()
    expect(page.get_by_role("link", name=instance.id)).to_be_visible()


def test_a_definition_without_inputs_asks_for_no_data(wf, visit):
    publish(wf, "plain", chain())
    page = visit("/definitions/plain", role="author")
    page.get_by_role("button", name="Start", exact=True).click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("button", name="Add data (optional)")).to_be_visible()
    expect(dialog.get_by_role("textbox")).to_have_count(0)
    dialog.get_by_role("button", name="Add data (optional)").click()
    expect(dialog.get_by_role("textbox")).not_to_have_attribute("aria-required", "true")
    dialog.get_by_role("button", name="Start", exact=True).click()
    expect(page.get_by_role("status", name="Status")).to_have_text("Completed")


def test_a_definition_is_rolled_back_paused_retired_exported_and_imported(wf, visit):
    for step in ("first", "second"):
        publish(wf, "note", chain(node(step, "t.note")))
    page = visit("/definitions/note?version=1")

    def choose(item):
        page.get_by_role("button", name="More actions").click()
        page.get_by_role("menuitem", name=item).click()

    for change in ("Roll back", "Pause", "Retire"):
        choose(change)
        page.get_by_role("button", name=change).click()
        expect(page.get_by_role("dialog")).to_have_count(0)
    now = wf.definitions.get("note")
    assert (now.version, now.paused, now.status) == (3, True, "retired")

    with page.expect_download() as download:
        choose("Export")
    file = download.value.path()
    expected = wf.definitions.export("note", 3) | {"exported_at": ANY}
    assert json.loads(file.read_text()) == expected

    page.get_by_role("navigation").get_by_role("link", name="Definitions").click()
    page.get_by_role("button", name="Import").click()
    saved = {"name": "note.json", "mimeType": "", "buffer": file.read_text().encode("utf-16")}
    page.get_by_label("File").set_input_files(saved)
    expect(page.get_by_role("textbox", name="Template")).not_to_have_value("")
    page.get_by_role("dialog").get_by_role("button", name="Import").click()
    expect(page.get_by_text("Imported as the draft")).to_be_visible()

    page.get_by_role("navigation").get_by_role("link", name="Definitions").click()
    page.get_by_role("button", name="New definition").click()
    page.keyboard.type("Café order\n")
    page.wait_for_url("**/definitions/cafe-order/edit")
    assert wf.definitions.get("cafe-order").name == "Café order"


def test_an_owner_starts_and_customises_a_shared_definition(site, wf, owner, visit, request):
    key = publish(site.wf, f"for-{owner}", chain(node("reply", "wait", {"event": "answer"})))
    request.addfinalizer(lambda: site.wf.definitions.delete(key))
    page = visit("/definitions", role="author")
    expect(page.get_by_role("row", name=key)).to_contain_text("Shared")
    page.get_by_role("link", name=key).click()

    page.get_by_role("button", name="Start", exact=True).click()
    page.get_by_role("dialog").get_by_role("button", name="Start").click()
    expect(page.get_by_role("status", name="Status")).to_have_text("Waiting")
    page.go_back()
    expect(page.get_by_role("link", name="1 waiting at reply")).to_be_visible()
    assert_accessible(page)

    page.get_by_role("button", name="Customise").click()
    page.get_by_role("dialog").get_by_role("button", name="Customise").click()
    page.wait_for_url(f"**/definitions/{key}/edit")
    assert wf.definitions.get(key).status == "draft"


def test_an_ended_session_says_that_the_action_was_lost(wf, visit):
    page = visit("/definitions", role="author")
    page.route("**/sign-in", lambda route: route.fulfill(json={"login_url": "/login"}))
    page.get_by_role("button", name="New definition").click()
    page.get_by_label("Name").fill("Lost")
    stop_refreshing(page)
    page.wait_for_load_state("networkidle")
    wf.tokens.revoke(wf.tokens.list()[0].id)
    page.keyboard.press("Enter")

    expect(page.get_by_role("alert")).to_contain_text("Your last action was not carried out")
    expect(page.get_by_role("link", name="with your account")).to_have_attribute("href", "/login")
    assert wf.definitions.list() == []
    assert_accessible(page)


def test_the_hosts_user_is_named_and_signs_out_only_at_a_logout_url(site, visit):
    page = visit(role="viewer")
    me = page.request.get("api/me").json() | {"name": "Cy Young", "session": False}
    page.route("**/api/me", lambda route: route.fulfill(json=me))
    page.reload()
    expect(page.get_by_role("banner")).to_contain_text("Cy Young")
    expect(page.get_by_role("button", name="Sign out")).to_have_count(0)

    me["logout_url"] = f"{site.url}healthz"
    page.reload()
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url(me["logout_url"])
