"""Export and erasure, checked against the text of every table."""

import hashlib
import json
import re
from collections import Counter

import pytest

from stepwell import StepwellError, Workflows
from stepwell.workflows.operations.upkeep.queries import ownership
from stepwell.workflows.store.tables import metadata
from tests.engine.steering import Crash
from tests.support.graphs import chain, node, publish
from tests.upkeep.support import NOBODYS, call, ids, rows_with, sizes, waiting
from tests.webhooks_in.senders import SQLITE_ONLY

OWNER, TICKET, TEXT = "gone-co", "gone-ticket", "gone-text"
SUBJECT = ("ticket", TICKET)


def test_erasing_an_owner_empties_every_table_of_it_and_of_nothing_else(shop):
    wf = shop.wf
    shop.furnish("kept-co", "kept-ticket", "kept-text")
    wf.owners.pause("kept-co")
    before, others = sizes(wf), ids(wf)
    shop.furnish(OWNER, TICKET, TEXT)
    wf.owners.pause(OWNER)
    grown = Counter(sizes(wf)) - Counter(before)
    # A new table fails here until the shop fills it, and below until an erasure empties it.
    assert {name.removeprefix("stepwell_") for name in metadata.tables} - NOBODYS <= grown.keys()
    kept, theirs = rows_with(wf, "kept-"), ids(wf) - others

    preview = wf.erase(owner=OWNER, dry=True)
    assert Counter(each["table"] for each in wf.export_data(owner=OWNER)) == preview.rows
    active = [each for each in wf.instances.list(owner=OWNER) if not each.ended_at]
    assert len(active) >= 3
    assert (preview.cancelled, shop.released, ids(wf)) == (len(active), [], others | theirs)
    erased = wf.erase(owner=OWNER, user="ops", reason="request 12")

    assert rows_with(wf, "gone-", *theirs) == {}
    assert rows_with(wf, "kept-") == kept
    assert (erased.rows, shop.released) == (preview.rows, [TEXT])
    left = Counter(sizes(wf)) - Counter(before)
    retried = {"webhook_attempts"}  # the other owner's, as time passed
    assert {name: left[name] for name in left.keys() - NOBODYS - retried} == {"audit": 1}
    ((entry,),) = rows_with(wf, "owner.erased").values()
    assert all(each in entry for each in ("ops", hashlib.sha256(OWNER.encode()).hexdigest()))
    shop.harness.drain()
    assert wf.erase(owner=OWNER, dry=True).rows == {}


def test_only_its_owner_can_erase_a_subject_and_that_leaves_all_else(shop):
    wf = shop.wf
    shop.furnish("kept-co", "kept-ticket", "kept-text")
    others = ids(wf)
    shop.add_ticket("kept-co", TICKET, TEXT)
    theirs, kept = ids(wf) - others, rows_with(wf, "kept-text", "kept-ticket")
    holding = rows_with(wf, "gone-")
    exported = list(wf.export_data(subject=SUBJECT))
    assert Counter(each["table"] for each in exported if "gone-" in json.dumps(each)) == {
        name: len(rows) for name, rows in holding.items()
    }
    assert not re.search("kept-text|kept-ticket", json.dumps(exported))

    stranger = wf.for_owner("other-co")
    assert list(stranger.export_data(subject=SUBJECT)) == []
    assert stranger.erase(subject=SUBJECT).rows == {}
    with pytest.raises(StepwellError, match="owner_mismatch"):
        stranger.erase(owner="kept-co")
    with pytest.raises(StepwellError, match="give an owner or a subject"):
        stranger.erase()
    assert rows_with(wf, "gone-") == holding

    active = sum(not wf.instances.get(each).ended_at for each in theirs)
    erased = wf.erase(subject=SUBJECT)

    assert rows_with(wf, "gone-", *theirs) == {}
    assert (rows_with(wf, "kept-text", "kept-ticket"), ids(wf)) == (kept, others)
    assert (erased.cancelled, erased.failed_calls, shop.released) == (active, 1, [TEXT])


@SQLITE_ONLY
def test_an_export_holds_no_signing_secret_or_approval_link(shop):
    shop.furnish(OWNER, TICKET, TEXT)
    own = shop.wf.for_owner(OWNER)
    hook, endpoint = own.hooks.get("hooked"), own.endpoints.rotate("main")
    links = [
        each.data["link"] for each in own.notifications.inbox(user="ada") if "link" in each.data
    ]
    text = json.dumps(list(own.export_data(owner=OWNER)))
    secrets = [hook.id, hook.secret, endpoint.secret, "whsec_", *(x.split("/")[-1] for x in links)]
    assert (bool(links), TEXT in text) == (True, True)
    assert [each for each in [*secrets, "failure_head"] if each in text] == []


def about_twin(definition, **config):
    return call(definition, subject={"field": "subject.twin"}, **config)


def test_a_parent_about_another_subject_goes_on(wf, harness):
    wf.subjects.put("ticket", TICKET, {})
    wf.subjects.put("ticket", "other", {"twin": TICKET})
    publish(wf, "child", waiting(), "ticket")
    publish(wf, "parent", chain(about_twin("child", wait=True)), "ticket")
    parent = wf.start("parent", ("ticket", "other")).id
    harness.drain()
    wf.erase(subject=SUBJECT)
    harness.drain()
    assert (ids(wf), wf.instances.get(parent).status) == ({parent}, "completed")


def test_a_child_about_another_subject_stays_without_what_it_was_given(wf, harness):
    wf.subjects.put("ticket", TICKET, {"twin": "other", "total": 7654321})
    wf.subjects.put("ticket", "other", {})
    publish(wf, "child", waiting(), "ticket")
    told = about_twin("child", id="told", input={"text": {"ref": "subject.total"}})
    publish(wf, "parent", chain(told, about_twin("child")), "ticket")
    wf.start("parent", SUBJECT)
    harness.drain()
    wf.erase(subject=SUBJECT)
    assert [each.status for each in wf.instances.list()] == ["waiting"] * 2
    assert rows_with(wf, "7654321") == {}


def test_an_erasure_that_died_is_finished_by_running_it_again(wf, harness, monkeypatch):
    wf.subjects.put("ticket", TICKET, {"twin": TEXT})
    publish(wf, "child", waiting())
    publish(wf, "parent", chain(call("child", input={"id": {"ref": "subject.twin"}})), "ticket")
    wf.start("parent", SUBJECT)
    harness.drain()
    delete = ownership.delete_instances

    def delete_one(tx, instance_ids):
        monkeypatch.setattr(ownership, "delete_instances", die)
        return delete(tx, instance_ids)

    def die(*_):
        raise Crash

    with monkeypatch.context():
        monkeypatch.setattr("stepwell.workflows.operations.upkeep.erasure.AT_ONCE", 1)
        monkeypatch.setattr(ownership, "delete_instances", delete_one)
        with pytest.raises(Crash):
            wf.erase(subject=SUBJECT)
    monkeypatch.setattr(ownership, "delete_instances", delete)
    assert len(ids(wf)) == 1
    wf.erase(subject=SUBJECT)
    assert rows_with(wf, "gone-") == {}


def test_a_step_that_is_running_during_the_erasure_stores_nothing(wf, harness):
    @wf.step("t.erase")
    def erase(ctx):
        wf.erase(subject=SUBJECT)
        return {"text": TEXT}

    wf.subjects.put("ticket", TICKET, {})
    wf.start(publish(wf, "flow", chain(node("work", "t.erase")), "ticket"), SUBJECT)
    harness.drain()
    assert (rows_with(wf, "gone-"), wf.outbox.failing()) == ({}, [])


@SQLITE_ONLY
def test_a_misspelt_type_or_a_missing_application_erases_nothing(wf, harness, database_url):
    wf.step("t.hold")(lambda ctx: ctx.wait("go"))
    wf.subjects.put("ticket", 7, {})
    run = wf.start(publish(wf, "flow", chain(node("a", "t.hold")), "ticket"), ("ticket", 7)).id
    harness.drain()
    with pytest.raises(StepwellError, match='unknown_subject_type.*did you mean "ticket"'):
        wf.erase(subject=("tickt", 7))
    with pytest.raises(StepwellError, match="application_needed.*t.hold"):
        Workflows(database_url=database_url).erase(subject=("ticket", 7))
    assert wf.instances.get(run).status == "waiting"
