import pytest
from sqlalchemy.orm import Session

from stepwell import StepwellError
from tests.notifications.support import log, notify, on_sqlite, run, titles


def test_the_inbox_is_paged_newest_first(wf, harness):
    steps = [notify("ada", data={"note": n}) | {"id": f"tell{n}"} for n in range(5)]
    run(wf, harness, *steps)
    first = wf.notifications.inbox(user="ada", limit=3)
    rest = wf.notifications.inbox(user="ada", before=first[-1].id)
    assert ([each.body for each in first], [each.body for each in rest]) == ([*"432"], [*"10"])


def test_a_user_marks_only_their_own_as_read_and_only_once(wf, harness):
    for _ in range(3):
        run(wf, harness, notify("ada", "bob"))
    inbox = wf.notifications
    newest, *older = inbox.inbox(user="ada")
    assert inbox.mark_read(newest.id, user="bob") == 0
    assert inbox.mark_read([], user="ada") == 0
    assert [inbox.mark_read([newest.id, "unknown"], user="ada") for _ in range(2)] == [1, 0]
    assert inbox.inbox(user="ada")[0].read_at == harness.now
    assert inbox.inbox(user="ada", unread=True) == older
    assert inbox.mark_all_read(user="ada") == 2
    assert (inbox.unread_count(user="ada"), inbox.unread_count(user="bob")) == (0, 3)


def test_writes_roll_back_with_the_callers_session(wf, harness, host):
    wf.channel("sms")(lambda message: None)
    run(wf, harness, notify("ada"))
    (delivery,) = wf.notifications.deliveries()
    with Session(host) as session:
        assert wf.notifications.mark_all_read(user="ada", session=session) == 1
        wf.notifications.resend(delivery.id, session=session)
        session.rollback()
    assert (wf.notifications.unread_count(user="ada"), log(wf)) == (1, [("ada", "delivered", 1)])


def test_no_call_for_one_owner_reaches_anothers(wf, harness):
    wf.channel("sms")(lambda message: None)
    theirs = run(wf, harness, notify("ada"), owner="acme")
    run(wf, harness, notify("ada"))
    (told,) = wf.notifications.inbox(user="ada", owner="acme")
    (delivery,) = wf.for_owner("acme").notifications.deliveries()
    other = wf.for_owner("globex")
    assert (titles(other, "ada"), log(other), log(other, instance_id=theirs.id)) == ([], [], [])
    assert other.notifications.unread_count(user="ada") == 0
    assert other.notifications.mark_read(told.id, user="ada") == 0
    assert other.notifications.mark_all_read(user="ada") == 0
    with pytest.raises(StepwellError, match="unknown_delivery"):
        other.notifications.resend(delivery.id)
    with pytest.raises(StepwellError, match="owner_mismatch"):
        titles(other, "ada", owner="acme")
    assert wf.for_owner("acme").notifications.mark_all_read(user="ada") == 1
    assert wf.notifications.unread_count(user="ada") == 1


@on_sqlite
def test_bad_arguments_are_refused(wf):
    for call in (
        lambda inbox: inbox.inbox(user=None),
        lambda inbox: inbox.inbox(user="ada", limit=0),
        lambda inbox: inbox.unread_count(user="a\x00"),
        lambda inbox: inbox.mark_read(None, user="ada"),
        lambda inbox: inbox.mark_read(["a"] * 1001, user="ada"),
        lambda inbox: inbox.deliveries(status="lost"),
    ):
        with pytest.raises(StepwellError, match="invalid_argument"):
            call(wf.notifications)
