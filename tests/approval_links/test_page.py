import html
import re
from datetime import timedelta

import pytest
from fastapi import FastAPI
from sqlalchemy.orm import Session

from stepwell import Workflows
from tests.approval_links.conftest import ORDER, PUBLIC_URL, everything, sign, users
from tests.engine.conftest import host  # noqa: F401
from tests.engine.models import Order
from tests.engine.steering import at_once

BOTH = {"approvers": users("ada", "bo"), "rule": "unanimous"}
FORM = "application/x-www-form-urlencoded"


def rows_of(page):
    pairs = re.findall(r"<dt>(.*?)</dt>\s*<dd>(.*?)</dd>", page.text, re.DOTALL)
    return {html.unescape(k): html.unescape(re.sub("<.*?>", "", v)) for k, v in pairs}


def test_a_mail_scanner_decides_nothing_and_the_approvers_post_then_works(office):
    office.ask()
    link, before = office.link(), everything(office.wf)

    for url in (link, f"{link}?decision=approve", f"{link}?decision=reject"):
        for method in ("HEAD", "GET"):
            assert office.send(method, url).status_code == 200
    assert office.send("GET", link, data={"decision": "approve"}).status_code == 200
    for method in ("PUT", "PATCH", "DELETE", "OPTIONS"):
        assert office.send(method, link, data={"decision": "approve"}).status_code == 405
    assert everything(office.wf) == before

    page = office.post(link, comment=" Fine.\r\nOrder it. ")
    assert (page.status_code, "You approved this" in page.text) == (200, True)
    assert office.decisions == [("ada", "approved", "Fine.\nOrder it.")]
    assert office.path == ["start", "sign_off", "done"]


def test_rejecting_follows_the_rejected_edge(office):
    office.ask({"approvers": users("ada")})
    assert "You rejected this" in office.post(office.link(), "reject", comment="").text
    assert office.decisions == [("ada", "rejected", None)]
    assert office.path[-1] == "rejected"


def test_the_page_shows_the_fields_and_the_deadline_in_the_graphs_zone(office):
    office.ask(BOTH)
    office.post(office.link("bo"), comment="Within budget")

    page = office.get(office.link())

    assert rows_of(page) == {
        "Step": "Sign off",
        "Deadline": "Thu 7 Jan 2027, 10:00 CET",
        "Supplier": "Harbour Paper Mill",
        "Total (EUR)": "7250.50",
        "Needed by": "Mon 1 Feb 2027",
        "Placed at": "Mon 4 Jan 2027, 00:30 CET",
        "Urgent": "No",
        "Buyer": "Cy Tran",
        "Tags": "paper, Q1",
        "Note": "Not set",
    }
    for words in (office.approval.title, "Order 17", "Bo Lindqvist", "Within budget", "Ada Okoye"):
        assert words in page.text


def test_only_a_mapped_subjects_declared_fields_are_shown(office, host):  # noqa: F811
    office.wf.subject("mapped", Order, fields={"lines": "integer"})
    with Session(host) as session, session.begin():
        session.add(Order(id=3, lines=0, note="not declared"))
    office.ask(subject=("mapped", 3))
    page = office.get(office.link())
    assert rows_of(page)["Lines"] == "0"
    assert "not declared" not in page.text


@pytest.mark.parametrize("later", [None, {"team": "globex", "what": "Globex's secret"}])
def test_a_subject_that_is_gone_or_has_changed_owner_is_not_shown(office, later):
    class Store:
        load = {"1": {"team": "acme", "what": "Pens"}}.get

    office.wf.subject("kept_elsewhere", Store(), owner="team", fields={"what": "string"})
    office.ask(subject=("kept_elsewhere", "1"), owner="acme")
    assert rows_of(office.get(office.link()))["What"] == "Pens"
    Store.load = {"1": later}.get
    page = office.get(office.link())
    assert "no longer available" in page.text
    assert "What" not in rows_of(page)


def test_an_ownerless_approval_does_not_show_a_subject_that_has_passed_to_an_owner(office):
    office.ask()
    assert "Harbour" in office.get(office.link()).text

    office.wf.subjects.put("order", "17", {}, "acme")

    page = office.get(office.link())
    assert (page.status_code, "Harbour" in page.text) == (200, False)


def test_an_approval_needs_neither_subject_nor_deadline(office):
    office.ask({"approvers": users("ada"), "expires_in": None}, subject=None)
    assert rows_of(office.get(office.link())) == {"Step": "Sign off", "Deadline": "None"}


def test_a_very_long_value_is_cut_and_says_so(office):
    office.ask(order={"note": "x" * 12_000})
    assert rows_of(office.get(office.link()))["Note"] == "x" * 10_000 + "… (2,000 more characters)"


def test_markup_and_newlines_stay_text(office):
    text = "<script>x</script> & \"{{ style }}\"\nSet-Cookie: 'a'"
    office.change("ada", name=text)
    office.change("bo", name=text)
    office.ask(BOTH, order=ORDER | {"supplier": text, "tags": [text]})
    office.post(office.link("bo"), comment=text)

    page = office.get(office.link())

    assert "<script" not in page.text
    assert html.unescape(page.text).count(text) >= 5
    assert "set-cookie" not in page.headers


def test_every_page_forbids_scripts_framing_referrers_and_caching(office):
    office.ask()
    link = office.link()
    for page in (office.get(link), office.get(link[:-1]), office.post(link), office.post(link)):
        policy = dict(
            part.split(" ", 1) for part in page.headers["content-security-policy"].split("; ")
        )
        assert policy.pop("style-src").startswith("'sha256-")
        assert policy == {
            "default-src": "'none'",
            "form-action": "'self'",
            "base-uri": "'none'",
            "frame-ancestors": "'none'",
        }
        assert page.headers["content-type"] == "text/html; charset=utf-8"
        assert page.headers["referrer-policy"] == "no-referrer"
        assert page.headers["cache-control"] == "no-store"
        assert not re.search(r"<script|\b(src|href|action)=|url\(", page.text)


def test_it_works_mounted_under_a_prefix(office):
    office.ask()
    office.app, inner = FastAPI(), office.app
    office.app.mount("/tools/flows", inner)
    link = office.link().replace(PUBLIC_URL, f"{PUBLIC_URL}/tools/flows")
    assert (office.get(link).status_code, office.post(link).status_code) == (200, 200)
    assert office.path[-1] == "done"


def test_a_link_with_another_persons_signature_is_refused(office):
    office.ask()
    mixed = office.link("bo").rpartition(".")[0] + "." + office.link("ada").rpartition(".")[2]
    for link in (mixed, office.link()[:-5], f"{PUBLIC_URL}/approve/%3Cb%3E%00"):
        office.refuses(link, 403, "This link does not work")


def test_an_expired_link_is_refused_while_the_approval_stays_open(office):
    office.ask({"approvers": users("ada"), "expires_in": "P60D"})
    office.harness.travel(timedelta(days=30))
    office.refuses(office.link(), 410, "This link has expired")
    assert office.post(sign(office.wf, office.approval.id)).status_code == 200


@pytest.mark.parametrize("move", ["jump", "travel"])
def test_a_late_decision_is_refused_whether_or_not_a_worker_has_noticed(office, move):
    office.ask()
    link = office.link()
    getattr(office.harness, move)(timedelta(days=3))
    office.refuses(link, 410, "The deadline has passed")
    assert office.path[-1] == "expired"


def test_a_decision_is_not_repeated_or_reversed(office):
    office.ask(BOTH)
    ada, bo = office.link("ada"), office.link("bo")
    office.post(ada)
    office.refuses(ada, 409, "already decided")
    office.post(bo)
    office.refuses(bo, 409, "already decided")
    assert office.decisions == [("ada", "approved", None), ("bo", "approved", None)]


def test_of_two_approvers_at_once_one_counts_and_the_other_is_told(office):
    office.ask()
    ada, bo = office.link("ada"), office.link("bo")
    pages = at_once(lambda: office.post(ada), lambda: office.post(bo))
    assert sorted(page.status_code for page in pages) == [200, 409]
    assert len(office.decisions) == 1


def test_a_cancelled_instances_approval_is_closed(office):
    office.ask()
    link = office.link()
    office.wf.instances.cancel(office.instance_id)
    office.harness.drain()
    office.refuses(link, 409, "This request is closed")


@pytest.mark.parametrize("right", ["active", "member"])
def test_the_right_to_decide_is_checked_at_each_request(office, right):
    office.ask(owner="acme")
    assert office.get(office.link()).status_code == 200
    office.change("ada", **{right: False})
    office.refuses(office.link(), 403, "not yours to decide")
    office.change("ada", **{right: True})
    assert office.post(office.link()).status_code == 200


def test_after_a_reassignment_only_the_new_approvers_link_works(office):
    level = {"after": "P1D", "actions": [{"type": "reassign", "to": users("cy")}]}
    office.ask(escalations=[level])
    old = office.link()
    office.harness.travel(timedelta(days=1))
    office.refuses(old, 409, "withdrawn or reassigned")
    assert "Cy Tran" in office.get(office.link("cy")).text
    assert office.post(office.link("cy")).status_code == 200
    assert office.path[-1] == "done"


def test_who_delegates_loses_the_page_and_the_delegate_sees_why(office):
    office.ask()
    office.wf.approvals.delegate(office.approval.id, user="ada", to="cy", comment="I am away")
    office.refuses(office.link(), 403, "not yours to decide")
    text = re.sub("<.*?>", "", office.get(office.link("cy")).text)
    assert "Ada Okoye delegated to Cy Tran" in text
    assert "I am away" in text


def test_a_double_click_does_not_decide_the_next_stage_too(office):
    office.ask({"stages": [{"name": n, "approvers": users("ada")} for n in ("Budget", "Legal")]})
    link = office.link()
    page = office.get(link)
    assert rows_of(page)["Stage"] == "Budget (1 of 2)"
    (stage,) = re.findall(r'name="stage" value="(\d+)"', page.text)

    first, second = office.post(link, stage=stage), office.post(link, stage=stage)

    assert ("stays open" in first.text, second.status_code) == (True, 409)
    assert rows_of(office.get(link))["Stage"] == "Legal (2 of 2)"


def test_a_link_finds_no_approval_of_another_owner(office):
    office.ask(owner="acme")
    office.refuses(sign(office.wf, office.approval.id, owner="globex"), 404, "no longer exists")
    office.refuses(sign(office.wf, "pruned", owner="acme"), 404, "no longer exists")


def test_a_bad_body_is_refused_and_changes_nothing(office):
    async def endless():
        while True:
            yield b"comment=" + b"x" * 1000

    office.ask()
    link, before = office.link(), everything(office.wf)
    for status, media_type, body in [
        (400, FORM, b""),
        (400, FORM, b"decision"),
        (400, FORM, b"comment=yes"),
        (400, FORM, b"decision=maybe"),
        (400, FORM, b"decision=approve&stage=0"),
        (400, FORM, b"decision=approve&stage=first"),
        (400, FORM, b"decision=reject&decision=approve"),
        (400, FORM, b"decision=approve&user=bo"),
        (400, FORM, b"decision=approve&comment=\xff"),
        (400, FORM, b"decision=approve&comment=%ED%A0%80"),
        (400, FORM, b"decision=approve&comment=a%00b"),
        (413, FORM, b"decision=approve&comment=" + b"x" * 2001),
        (413, FORM, b"decision=approve&comment=" + b"+" * 32_768),
        (413, FORM, endless()),
        (415, "application/json", b'{"decision": "approve"}'),
        (415, "", b"decision=approve"),
    ]:
        url = f"{link}?decision=approve"
        page = office.send("POST", url, content=body, headers={"content-type": media_type})
        assert (page.status_code, "Nothing was decided" in page.text) == (status, True), body
    assert everything(office.wf) == before


def test_the_longest_comment_fits_in_any_script(office):
    office.ask()
    assert office.post(office.link(), comment="🙂" * 2000).status_code == 200
    assert office.decisions == [("ada", "approved", "🙂" * 2000)]


def test_a_fault_in_the_hosts_directory_is_logged_and_not_shown(office, caplog):
    office.ask()
    link, office.staff = office.link(), None
    office.refuses(link, 500, "Something went wrong")
    ours = [record for record in caplog.records if record.name == "stepwell"]
    assert {record.exc_info[0] for record in ours} == {AttributeError}
    assert "AttributeError" not in office.get(link).text


def test_an_unreachable_database_gives_503(office, tmp_path):
    office.ask()
    link = office.link()
    office.app = Workflows(database_url=f"sqlite:///{tmp_path}/absent/x.db").asgi()
    assert (office.get(link).status_code, office.post(link).status_code) == (503, 503)
