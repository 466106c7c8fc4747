import asyncio
from contextlib import contextmanager
from datetime import timedelta

import pytest

from stepwell import StepwellError, User
from stepwell.workflows.features.delivery import attempts
from stepwell.workflows.features.notifications.channels import Undeliverable
from stepwell.workflows.features.notifications.delivery import deliverer
from stepwell.workflows.features.notifications.sending import send
from stepwell.workflows.store import secrets
from tests.engine.steering import Crash, send_now
from tests.notifications.support import log, notify, on_sqlite, run
from tests.support.sql_log import logged_session


def recording(wf, name="sms", failing=None, **options):
    """A channel that raises `failing[recipient]`, and the messages that it was given."""
    seen = []

    @wf.channel(name, **options)
    def channel(message):
        seen.append(message)
        if failing and message.recipient.id in failing:
            raise failing[message.recipient.id]

    return seen


def test_each_recipient_has_a_delivery_on_each_channel(wf, harness):
    plain, awaited = recording(wf), []

    @wf.channel("push")
    async def push(message):
        await asyncio.sleep(0)
        awaited.append(message)

    instance = run(wf, harness, notify("ada", "bob", data={"note": "Hi"}), owner="acme")
    for seen in (plain, awaited):
        assert [(each.recipient.address, each.title, each.body, each.owner) for each in seen] == [
            ("ada@example.com", "Hello Ada", "Hi", "acme"),
            ("bob@example.com", "Hello Bob", "Hi", "acme"),
        ]
    assert len({each.idempotency_key for each in plain + awaited}) == 4
    assert (
        log(wf, instance_id=instance.id, user="bob", status="delivered")
        == [("bob", "delivered", 1)] * 2
    )


def test_a_failing_delivery_backs_off_and_is_given_up_alone(wf, harness):
    failing = {"ada": ConnectionError("no signal")}
    seen = recording(wf, failing=failing)
    assert run(wf, harness, notify("ada", "bob")).status == "completed"
    assert log(wf) == [("ada", "pending", 1), ("bob", "delivered", 1)]
    pauses = []
    while pending := wf.notifications.deliveries(status="pending"):
        pauses.append((pending[0].next_attempt_at - harness.now).total_seconds())
        harness.travel(pending[0].next_attempt_at)
    assert pauses == [30, 120, 600, 1800, 3600, 14_400, 43_200]
    (failed,) = wf.notifications.deliveries(status="failed")
    assert (failed.attempts, failed.error, failed.next_attempt_at) == (
        8,
        "ConnectionError: no signal",
        None,
    )
    assert wf.outbox.failing() == []

    failing.clear()
    wf.notifications.resend(failed.id)
    with pytest.raises(StepwellError, match="delivery_pending"):
        wf.notifications.resend(failed.id)
    harness.drain()
    assert log(wf) == [("ada", "delivered", 1), ("bob", "delivered", 1)]
    assert [each.idempotency_key for each in seen if each.recipient.id == "ada"] == [failed.id] * 9


def test_a_hopeless_delivery_is_given_up_at_once(wf, harness):
    recording(wf, failing={"ada": Undeliverable("no such number")})
    run(wf, harness, notify("ada"))
    assert log(wf) == [("ada", "failed", 1)]
    assert wf.notifications.deliveries()[0].error == "no such number"


def test_resending_what_was_sent_has_a_new_key(wf, harness):
    seen = recording(wf)
    run(wf, harness, notify("ada"))
    wf.notifications.resend(wf.notifications.deliveries()[0].id)
    harness.drain()
    assert len({each.idempotency_key for each in seen}) == 2


@pytest.mark.parametrize("now", [None, User(active=False), User(member=False)])
@on_sqlite
def test_one_who_has_left_gets_nothing(wf, harness, staff, now):
    seen = recording(wf, failing={"ada": ConnectionError()})
    run(wf, harness, notify("ada"), owner="acme")
    staff["ada"] = now
    harness.travel(timedelta(days=1))
    assert (len(seen), log(wf)) == (1, [("ada", "skipped", 2)])


def test_a_repeated_outbox_entry_sends_nothing_more(wf, harness):
    seen = recording(wf, failing={"bob": ConnectionError()})
    run(wf, harness, notify("ada", "bob"))
    for each in wf.notifications.deliveries():
        send_now(deliverer, wf.runtime, {"delivery": each.id, "turn": 0})
    assert len(seen) == 2


def test_of_two_overlapping_attempts_only_one_schedules_the_next(wf, harness):
    calls = []

    @wf.channel("sms")
    def overtaken(message):
        calls.append(harness.now)
        if len(calls) == 1:
            send_now(deliverer, wf.runtime, {"delivery": message.idempotency_key, "turn": 0})
        raise ConnectionError

    run(wf, harness, notify("ada"))
    harness.travel(timedelta(minutes=3))
    assert [(each - calls[0]).seconds for each in calls] == [0, 0, 120]


@on_sqlite
def test_attempts_that_kill_their_worker_count(wf, harness):
    failing = {"ada": ConnectionError()}
    seen = recording(wf, failing=failing)
    run(wf, harness, notify("ada"))
    failing["ada"] = Crash()
    for _ in range(7):
        with pytest.raises(Crash):
            send_now(deliverer, wf.runtime, {"delivery": seen[0].idempotency_key, "turn": 1})
    harness.travel(timedelta(days=1))
    assert (len(seen), log(wf)) == (8, [("ada", "failed", 8)])


@on_sqlite
def test_a_channel_may_be_for_some_notifications_or_one_owner(wf, harness):
    wf.notification("other", title="t")
    some, owned = recording(wf, only=["other"]), recording(wf, "push", owner="acme")
    run(wf, harness, notify("ada"), owner="acme")
    run(wf, harness, notify("ada", name="other"), owner="globex")
    assert [[each.name for each in seen] for seen in (some, owned)] == [["other"], ["hello"]]


@on_sqlite
def test_a_channel_runs_in_its_owners_context(wf, harness):
    entered, seen = [], []

    @wf.owner_context
    @contextmanager
    def context(owner):
        entered.append(owner)
        yield
        entered.pop()

    wf.channel("sms")(lambda message: seen.extend(entered))
    run(wf, harness, notify("ada"), owner="acme")
    assert seen == ["acme"]


def test_personal_variables_reach_no_other_recipient_and_no_shared_channel(wf, harness):
    wf.notification("ask", title="{{ link }}", body="{{ what }} {{ data.link }}")
    own, room = recording(wf), recording(wf, "room", shared=True)
    instance = run(wf, harness)
    with wf.runtime.transaction() as tx:
        count = send(
            wf.runtime,
            tx,
            "ask",
            [User(id="ada"), User(id="bob"), User(id="cy"), User(id="ada")],
            owner="",
            instance_id=instance.id,
            data={"what": "Sign"},
            personal=lambda user: {} if user.id == "cy" else {"link": f"/{user.id}"},
        )
    harness.drain()
    assert count == 3
    assert [(each.title, each.body, each.data.get("link")) for each in own] == [
        ("/ada", "Sign /ada", "/ada"),
        ("/bob", "Sign /bob", "/bob"),
        ("", "Sign ", None),
    ]
    assert [(each.title, each.body, each.data) for each in room] == [("", "Sign ", {})] * 3
    assert wf.notifications.inbox(user="bob")[0].body == "Sign /bob"


@on_sqlite
def test_a_channel_needs_a_name_of_its_own(wf):
    recording(wf)
    with pytest.raises(StepwellError, match="channel_taken"):
        recording(wf)
    for register in (lambda: recording(wf, "No Good"), lambda: wf.channel(print)):
        with pytest.raises(StepwellError, match="invalid_channel"):
            register()


def test_a_channel_that_fails_slowly_rests_alone(wf, harness, monkeypatch):
    monkeypatch.setattr(attempts, "SLOW", 1e-9)
    failing = {"ada": TimeoutError()}
    silent, other = recording(wf, failing=failing), recording(wf, "push")
    run(wf, harness, notify("ada", "bob", "cy"))
    assert (len(silent), len(other)) == (1, 3)
    assert [count for _, _, count in log(wf, status="pending")] == [1, 0, 0]
    failing.clear()
    harness.travel(timedelta(minutes=1))
    assert [each.recipient.id for each in silent] == ["ada", "bob", "cy", "ada"]


def test_personal_links_and_their_key_stay_out_of_the_hosts_sql_log(
    wf, harness, database_url, caplog
):
    wf.notification("ask", title="{{ link }}", body="{{ link }}")
    about = {"owner": "", "instance_id": run(wf, harness).id, "data": {}}
    with logged_session(database_url, caplog) as session, wf.runtime.transaction(session) as tx:
        secrets.add(tx, "links", key := "the-key-of-the-links")
        for users in ([User(id="ada")], [User(id="bob"), User(id="cy")]):
            send(wf.runtime, tx, "ask", users, **about, personal=lambda _: {"link": "/t0ken"})
    assert "INSERT INTO stepwell_notifications" in caplog.text
    assert [each for each in (key, "t0ken") if each in caplog.text] == []
    assert wf.notifications.inbox(user="cy")[0].data == {"link": "/t0ken"}
