from datetime import timedelta

import pytest

from stepwell import User
from stepwell.workflows.features.notifications.templates import Templates
from tests.notifications.support import log, notify, on_sqlite, run, titles, to
from tests.support.graphs import chain, graph, node, publish


def test_each_active_recipient_is_told_once(wf, harness, staff):
    staff["cy"] = User("Cy", active=False)
    instance = run(wf, harness, notify("ada", "bob", "ada", "cy", "nobody"))
    assert (instance.status, instance.steps[1].output) == ("completed", {"recipients": 2})
    assert [titles(wf, user) for user in staff] == [["Hello Ada"], ["Hello Bob"], []]


def test_no_recipients_is_a_success(wf, harness):
    instance = run(wf, harness, notify("nobody", data=[]))
    assert (instance.status, instance.steps[1].output) == ("completed", {"recipients": 0})


def test_a_template_sees_the_data_subject_input_people_and_instance(wf, harness):
    body = (
        "{{ amount }} {{ data.amount }} {{ lines[0].n }} {{ data.subject }} {{ subject.id }}"
        " {{ subject.total }} {{ subject.due | date: '%d %b' }} {{ input.cap }} {{ recipient.id }}"
        " {{ sender.name }} {{ instance.node }} {{ instance.id }}"
        "{% if amount > 9 and subject.total > input.cap %} over{% endif %}"
    )
    wf.notification("all", title="t", body=body)
    wf.subjects.put("ticket", "7", {"total": "10.25", "due": "2027-02-01"})
    total = {"ref": "subject.total"}
    data = {"amount": total, "lines": [{"n": total}], "subject": "mine"}
    instance = run(
        wf,
        harness,
        notify("ada", name="all", data=data, actor="triggered_by"),
        trigger={"trigger": "manual", "inputs": [{"name": "cap", "type": "decimal"}]},
        subject_type="ticket",
        subject=("ticket", "7"),
        input={"cap": "9.00"},
        user="bob",
    )
    (told,) = wf.notifications.inbox(user="ada")
    assert (
        told.body == f"10.25 10.25 10.25 mine 7 10.25 01 Feb 9.00 ada Bob tell {instance.id} over"
    )
    assert (told.name, told.sender, told.owner, told.created_at) == (
        "all",
        "bob",
        None,
        harness.now,
    )
    assert told.data == {"amount": "10.25", "lines": [{"n": "10.25"}], "subject": "mine"}


@on_sqlite
def test_only_declared_fields_show_and_there_is_no_sender_unless_asked(wf, harness):
    class Cards:
        def load(self, record_id):
            return {"label": "Visa", "number": "4111"}

    wf.subject("card", Cards(), fields={"label": "string"})
    wf.notification("card", title="{{ subject.label }}{{ subject.number }}{{ sender.id }}")
    step = notify("ada", name="card")
    run(wf, harness, step, subject_type="card", subject=("card", "1"), user="bob")
    assert titles(wf, "ada") == ["Visa"]


def test_each_visit_tells_again(wf, harness):
    nodes = [node("again", "loop", {"max": 2}), notify("ada")]
    edges = ["start again", "again continue tell", "tell again", "again exhausted done"]
    wf.start(publish(wf, "twice", graph(nodes, edges)))
    harness.drain()
    assert titles(wf, "ada") == ["Hello Ada"] * 2


@on_sqlite
@pytest.mark.parametrize(
    ("step", "code"),
    [
        (notify("ada", name="helo"), "unknown_notification_type"),
        (notify(), "invalid_config"),
        (notify("ada", url="mailto://example.com"), "invalid_config"),
        (notify("ada", actor="system"), "invalid_config"),
        (notify("ada", data={"a": [{"ref": "input.b"}]}), "unknown_input"),
        (notify(recipients=[{"kind": "role", "role": "finance"}]), "roles_unavailable"),
    ],
)
def test_publishing_reports_a_faulty_node_or_action(wf, step, code):
    level = {"after": "PT1H", "actions": [{"type": "notify"} | step["config"]]}
    for faulty in (step, node("hold", "wait", {"event": "go"}, escalations=[level])):
        assert [issue.code for issue in wf.validate(chain(faulty)).errors] == [code]


def test_a_template_that_fails_for_one_recipient_tells_nobody(wf, harness):
    wf.channel("sms")(lambda message: None)
    wf.notification("odd", title="{% if recipient.id == 'bob' %}{{ 1 | modulo: 0 }}{% endif %}")
    instance = run(wf, harness, notify("ada", "bob", name="odd"))
    assert instance.failure.code == "notification_refused:template_failed"
    assert (titles(wf, "ada"), log(wf)) == ([], [])


@on_sqlite
def test_a_worker_without_the_notification_refuses_it_until_it_is_registered(wf, harness):
    started = wf.start(publish(wf, "flow", chain(notify("ada"))))
    del wf.runtime.feature(Templates)._known["hello"]
    harness.drain()
    assert wf.instances.get(started.id).failure.code == "notification_refused:unknown_type"
    wf.notification("hello", title="Back")
    wf.instances.retry(started.id)
    harness.drain()
    assert titles(wf, "ada") == ["Back"]


@on_sqlite
def test_too_much_data_and_too_many_recipients_are_refused(wf, harness):
    instance = run(wf, harness, notify("ada", data={"note": "x" * 65_536}))
    assert instance.failure.code == "notification_refused:invalid_data"
    wf.users(lambda user, owner: User())
    wf.roles(lambda role, owner: range(1001))
    instance = run(wf, harness, notify(recipients=[{"kind": "role", "role": "all"}]))
    assert instance.failure.code == "notification_refused:too_many_recipients"


def test_each_action_of_an_escalation_tells_once(wf, harness):
    def action(user):
        data = {"note": {"ref": "trigger.kind"}, "at": {"ref": "now"}}
        return {"type": "notify", "notification": "hello", "recipients": to(user), "data": data}

    levels = [
        {"after": "PT1H", "actions": [action("ada"), action("bob")]},
        {"after": "PT1H", "actions": [action("ada")]},
    ]
    run(wf, harness, node("hold", "wait", {"event": "go"}, escalations=levels))
    assert titles(wf, "ada") == []
    harness.travel(timedelta(days=1))
    assert [each.data["at"] for each in wf.notifications.inbox(user="ada")] == [
        "2027-01-04T11:00:00+00:00",
        "2027-01-04T10:00:00+00:00",
    ]
    assert titles(wf, "bob") == ["Hello Bob"]
