"""A decision counts only for the values that its page showed."""

import re
import threading

import pytest

from stepwell import User
from stepwell.workflows.features.approvals import queries as approvals
from tests.engine.steering import PATIENCE, in_thread


def hidden(page):
    """What a browser would send along with the decision."""
    return dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)">', page.text))


def marks(page):
    return re.findall("<mark>Changed from <bdi>(.*?)</bdi>", page.text)


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_sum_that_was_never_shown_is_not_decided(office, decision):
    office.ask()
    link = office.link()
    opened = office.get(link)
    office.wf.subjects.put("order", "17", {"total": "99000", "note": "Rush"})

    again = office.post(link, decision, comment="<b>Fine</b>", **hidden(opened))

    assert (again.status_code, office.decisions) == (409, [])
    assert ("99000" in again.text, marks(again)) == (True, ["7250.50", "not set"])
    assert "&lt;b&gt;Fine&lt;/b&gt;</textarea>" in again.text
    assert office.post(link, decision, **hidden(again)).status_code == 200
    assert len(office.decisions) == 1


def test_a_change_while_the_decision_waits_for_its_lock_is_noticed(office, monkeypatch):
    office.ask()
    link, lock = office.link(), approvals.lock
    form, asks, changed = hidden(office.get(link)), threading.Event(), threading.Event()

    def slow_lock(tx, approval_id):
        asks.set()
        assert changed.wait(PATIENCE)
        return lock(tx, approval_id)

    monkeypatch.setattr(approvals, "lock", slow_lock)
    answer = in_thread(lambda: office.post(link, **form))
    assert asks.wait(PATIENCE)
    office.wf.subjects.put("order", "17", {"total": "99000"})
    changed.set()

    assert (answer.result(PATIENCE).status_code, office.decisions) == (409, [])


def test_a_decision_without_a_digest_is_taken(office):
    office.ask()
    office.wf.subjects.put("order", "17", {"total": "99000"})
    assert office.post(office.link()).status_code == 200


@pytest.mark.parametrize("entry", [User(active=False), User(member=False), None])
def test_a_leavers_open_page_decides_nothing_and_shows_no_change(office, entry):
    office.ask(owner="acme")
    form = hidden(office.get(office.link()))
    office.wf.subjects.put("order", "17", {"total": "99000"})
    office.staff["ada"] = entry

    page = office.post(office.link(), **form)

    assert (page.status_code, "99000" in page.text) == (403, False)
    office.refuses(office.link(), 403, "not yours to decide")


@pytest.mark.parametrize("seen", ["", "!", "é", "W1sxXV0", "W1siYSIsImIiXV0"])
def test_a_garbled_note_of_the_old_values_only_loses_the_marks(office, seen):
    office.ask()
    page = office.post(office.link(), digest="0" * 32, seen=seen)
    assert (page.status_code, marks(page), office.decisions) == (409, [], [])


def test_a_subject_with_many_long_fields_leaves_room_for_the_longest_comment(office):
    fields = [f"line_{n}" for n in range(200)]
    office.wf.subject("sheet", fields=dict.fromkeys(fields, "text"))
    office.wf.subjects.put("sheet", "1", dict.fromkeys(fields, "ž" * 61))
    office.ask(subject=("sheet", "1"))
    form = hidden(office.get(office.link()))
    office.wf.subjects.put("sheet", "1", {"line_7": "other"})

    again = office.post(office.link(), comment="😀" * 2000, **form)

    assert (again.status_code, marks(again)) == (409, ["…"])
