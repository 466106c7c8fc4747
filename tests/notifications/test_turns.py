"""On a worker, one owner's deliveries hold up neither another's nor any visit."""

import threading
from datetime import timedelta

import pytest

from stepwell.workflows.engine.background import schedules
from stepwell.workflows.features.notifications.chat import Chat
from stepwell.workflows.worker import deliveries
from stepwell.workflows.worker.process import Worker
from tests.engine.steering import PATIENCE, deliver, in_thread, lose_messages, rows
from tests.fleet.waiting import until
from tests.notifications.support import notify, on_sqlite
from tests.support.graphs import chain, publish
from tests.webhooks_out.conftest import announcing
from tests.webhooks_out.receiver import Receiver, answer


@pytest.fixture
def wf(make, staff):
    wf = make(allowed_networks=["127.0.0.1/32"])
    wf.users(lambda user, owner: staff.get(user))
    wf.notification("hello", title="Hello")
    return wf


@pytest.fixture
def worker(wf, harness, monkeypatch):
    monkeypatch.setattr(deliveries, "TIME_SLICE", PATIENCE)
    return Worker(wf.runtime)


@pytest.fixture
def release(worker):
    yield (event := threading.Event())
    event.set()
    worker.finish()


def queue(wf, graph, *owners):
    """Run an instance for each, and leave what they send in the outbox."""
    publish(wf, "flow", graph)
    for owner in owners:
        deliver(wf, wf.start("flow", owner=owner).id)
    lose_messages(wf)


def test_endpoints_that_do_not_answer_hold_up_nobody_but_a_shutdown(wf, worker, release):
    silent, prompt = Receiver("127.0.0.1"), Receiver("127.0.0.1")
    silent.otherwise = lambda handler: (release.wait(PATIENCE), answer(204)(handler))
    for owner, receiver in {"a": silent, "b": silent, "c": prompt}.items():
        wf.endpoints.create("erp", receiver.url, owner=owner)
    queue(wf, announcing(), "a", "b", "c")

    worker.deliveries.answer()
    until(lambda: len(silent.requests) == 2 and wf.endpoints.deliveries(status="delivered"))
    finishing = in_thread(worker.finish)
    assert [each.owner for each in wf.endpoints.deliveries(status="pending")] == ["b", "a"]
    assert not finishing.done()
    release.set()
    finishing.result(PATIENCE)
    assert (len(wf.endpoints.deliveries(status="delivered")), rows(wf, "outbox")) == (3, 0)
    silent.close(), prompt.close()


def test_an_owner_has_a_share_of_the_threads_and_none_runs_the_applications_code(
    wf, worker, release, staff, room, monkeypatch
):
    sending, asked_in = [], set()

    def send(_self, message):
        sending.append(message.owner)
        release.wait(PATIENCE)

    monkeypatch.setattr(Chat, "send", send)
    wf.chat_channel(room.url)
    queue(wf, chain(notify("ada")), *"aaaaab")
    monkeypatch.setattr(type(staff["ada"]), "may_act_for", lambda *_: note_thread(asked_in))

    worker.deliveries.answer()
    until(lambda: len(sending) == 4)
    assert (sorted(sending), asked_in) == ([*"aaab"], {threading.current_thread()})
    release.set()
    worker.finish()
    until(lambda: None in wf.runtime.dispatcher.messages)  # which asks for the rest
    worker.deliveries.answer()
    until(lambda: len(wf.notifications.deliveries(status="delivered")) == 6)


def note_thread(threads):
    threads.add(threading.current_thread())
    return True


def test_owners_take_turns_at_the_applications_channel_in_one_thread(wf, worker):
    sent = []
    wf.channel("sms")(lambda message: sent.append((message.owner, threading.current_thread())))
    queue(wf, chain(notify("ada")), *"aaaabbc")
    worker.deliveries.answer()
    assert sent == [(owner, threading.current_thread()) for owner in "abcabaa"]


@on_sqlite
def test_the_outbox_and_other_work_alternate_whatever_messages_wait(wf, worker, monkeypatch):
    sent, clock = [], [100.0]

    @wf.channel("sms")
    def slow(message):
        sent.append(message)
        clock[0] += 2 * PATIENCE

    queue(wf, chain(notify("ada")), *"aaaa")
    now = staticmethod(lambda: clock[0])
    monkeypatch.setattr(deliveries, "time", type("Time", (), {"time": now, "monotonic": now}))
    for _ in range(4):
        worker.deliveries.answer(sent_at=99.0)
    assert (len(sent), list(wf.runtime.dispatcher.messages)) == (1, [None])
    worker.deliveries.answer(sent_at=clock[0])
    assert len(sent) == 2

    worker.deliveries.between_visits()
    assert len(sent) == 2
    clock[0] += 2 * PATIENCE  # for which visits have kept the worker
    worker.deliveries.between_visits()
    assert len(sent) == 3


def test_many_schedules_of_one_owner_do_not_come_before_anothers(wf, harness, worker, monkeypatch):
    monkeypatch.setattr(schedules, "_BATCH", 4)
    for number, owner in enumerate("aaaaaab"):
        cron = "2 * * * *" if owner == "b" else "1 * * * *"
        publish(
            wf, f"flow{number}", chain(trigger={"trigger": "schedule", "cron": cron}), None, owner
        )
    wf.runtime.clock.set(harness.now + timedelta(minutes=2))
    schedules.take_due_slots(wf.runtime)
    worker.deliveries.answer()
    assert [each.owner for each in reversed(wf.instances.list())] == [*"abaa"]
