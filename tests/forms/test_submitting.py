from datetime import timedelta
from functools import partial

import pytest
from sqlalchemy.orm import Session

from tests.approvals.office import refused, stage
from tests.approvals.test_races import overlap  # noqa: F401
from tests.engine.conftest import MONDAY
from tests.forms.desk import ADDRESS, OSLO

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def test_a_form_is_announced_found_and_submitted_once(wf, desk):
    wf.subjects.put("ticket", 1, {"twin": "Bergen"})
    values = {"city": {"ref": "subject.twin"}}
    form = desk.ask("ada bob", title="Address", values=values, subject=("ticket", 1))
    assert (form.status, form.schema, form.values) == ("pending", ADDRESS, {"city": "Bergen"})
    assert (desk.forms.pending(user="bob"), desk.asked("cy")) == ([form], [])
    (notice,) = desk.told("bob")
    assert notice.body == f"You are asked to fill in Address for ticket 1.\nForm: {form.id}"

    with refused("invalid_form_data") as caught:
        desk.submit(form, data={"zip": "12", "town": "Oslo"})
    assert caught.value.details.keys() == {"city", "zip", "town"}
    assert caught.value.details["city"] == "data.city is required"
    assert desk.forms.get(form.id) == form

    done = desk.submit(form)
    assert (done.status, done.user, done.data) == ("submitted", "ada", OSLO)
    step = desk.step(form)
    assert (step.outcome, desk.asked("bob")) == ("submitted", [])
    assert step.output == {"form_id": form.id, "expires_at": None, "data": OSLO, "user": "ada"}
    with refused("already_submitted"):
        desk.submit(form, "bob")


def test_of_two_submissions_at_once_one_counts_and_the_loser_is_told(harness, desk, overlap):  # noqa: F811
    form = desk.ask("ada bob")
    submit = partial(desk.forms.submit, form.id)
    won, lost = overlap(
        partial(submit, user="ada", data=OSLO), partial(submit, user="bob", data={"city": "Rome"})
    )
    harness.drain()
    assert (won.status, lost.code) == ("submitted", "already_submitted")
    assert desk.step(form).output["data"] == OSLO


def test_a_submission_rolls_back_with_the_callers_transaction(desk, host):
    form = desk.ask()
    with Session(host) as session:
        desk.forms.submit(form.id, user="ada", data=OSLO, session=session)
        session.rollback()
    assert desk.forms.get(form.id) == form


def test_forms_and_approvals_never_pass_for_each_other(wf, desk):
    desk.roles["clerks"] = ["bob"]
    form, approval = desk.ask("ada @clerks"), desk.open(stage("ada @clerks"))
    for user in ("ada", "bob"):
        assert (desk.asked(user), desk.pending(user)) == ([form.id], [approval.id])
    assert wf.approvals.of_instance(form.instance_id) == []
    assert desk.forms.of_instance(approval.instance_id) == []
    with refused("unknown_approval"):
        wf.approvals.decide(form.id, user="ada", decision="approve")
    with refused("unknown_form"):
        desk.submit(approval)


def test_an_owner_reaches_only_its_own_forms(wf, desk):
    mine, theirs = desk.ask(owner="acme"), desk.ask(owner="other")
    forms = wf.for_owner("acme").forms
    assert forms.pending(user="ada") == [mine]
    with refused("unknown_form"):
        forms.submit(theirs.id, user="ada", data=OSLO)


@on_sqlite
def test_membership_counts_as_it_is_at_the_submission(desk):
    desk.roles["clerks"] = ["bob"]
    form = desk.ask("ada @clerks")
    desk.left.add("ada")
    desk.roles["clerks"] = ["cy"]
    for user in ("ada", "bob", "stranger"):
        assert desk.asked(user) == []
        with refused("not_an_assignee"):
            desk.submit(form, user)
    assert (desk.asked("cy"), desk.submit(form, "cy").user) == ([form.id], "cy")


@on_sqlite
def test_a_process_that_cannot_know_leavers_takes_no_submission(desk, make):
    with refused("application_needed"):
        make().forms.submit(desk.ask().id, user="ada", data=OSLO)


@on_sqlite
def test_from_the_expiry_on_nothing_counts_and_what_came_before_does(harness, desk):
    late, early = desk.ask(expires_in="PT1H"), desk.ask(expires_in="PT1H")
    assert late.expires_at == MONDAY + timedelta(hours=1)
    desk.forms.submit(early.id, user="ada", data=OSLO)
    harness.jump(timedelta(hours=1))
    assert desk.asked("ada") == []
    with refused("form_expired"):
        desk.submit(late)
    harness.travel(timedelta(minutes=1))
    assert [desk.step(each).outcome for each in (late, early)] == ["expired", "submitted"]
    assert desk.step(late).output["data"] is None


@on_sqlite
def test_the_largest_and_deepest_data_that_is_taken_fits_the_output(wf, desk):
    form, deep = desk.ask(schema={}), {}
    for _ in range(30):
        deep = {"a": deep}
    room = wf.settings.max_output_bytes - len('{"a":""}')
    for data in (None, [], {"a": "\0"}, {"a": "x" * (room + 1)}, {"a": deep}):
        with refused("invalid_form_data"):
            desk.submit(form, data=data)
    for each, data in ((form, {"a": "x" * room}), (desk.ask(schema={}), deep)):
        desk.submit(each, data=data)
        assert desk.step(each).output["data"] == data


@on_sqlite
def test_a_registered_form_keeps_its_full_dialect(wf, desk):
    wf.form("codes", {"patternProperties": {"^(?!x)": {"type": "integer"}}})
    form = desk.ask(form="codes")
    with refused("invalid_form_data"):
        desk.submit(form, data={"a": "1"})
    assert desk.submit(form, data={"x": "1"}).name == "codes"


@on_sqlite
def test_a_schema_is_never_read_as_a_reference(desk):
    form = desk.ask(schema={"properties": {"relative": {"const": {"ref": "now"}}}})
    assert desk.submit(form, data={"relative": {"ref": "now"}}).status == "submitted"
