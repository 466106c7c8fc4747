"""Signing in, the frame, and what every page owes its user."""

from playwright.sync_api import expect

from .accessibility import assert_accessible


def test_signing_in_leads_back_to_the_page_that_was_asked_for(site, owner, visit):
    page = visit("/instances?status=failed", role=None)
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_be_visible()
    assert_accessible(page)

    page.get_by_label("Token").fill(site.wf.tokens.create("vera", "viewer", owner).secret)
    page.keyboard.press("Enter")

    expect(page.get_by_role("banner")).to_contain_text(f"veraViewer · {owner}")
    assert page.url == f"{site.url}#/instances?status=failed"
    expect(page.get_by_role("link", name="Inbox")).to_have_count(0)

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()

    page.goto(site.wf.tokens.link("olga", "operator", owner, url=site.url))
    expect(page.get_by_role("link", name="Inbox")).to_be_visible()
    assert page.url == f"{site.url}#/"


def test_an_unknown_address_says_so(visit):
    expect(visit("/nowhere").get_by_role("heading", name="Page not found")).to_be_visible()
