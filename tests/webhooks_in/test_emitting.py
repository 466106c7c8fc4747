"""`wf.webhook`: deliveries that become events."""

from functools import partial

import pytest

from stepwell import StepwellError
from tests.engine.steering import at_once, rows, step
from tests.support.graphs import chain, node, publish

from .senders import SECRET, SQLITE_ONLY, github, refusal, repeat_of, standard, stored

ON_PAID = {"trigger": "event", "event": "ticket.paid"}


@pytest.fixture
def send(wf, web):
    """Its body's `emit` is what `to_event` gives."""
    wf.webhook("bank", secret=[SECRET + "AAAA", SECRET], to_event=lambda d: d.payload["emit"])

    def send(emit, id="d1"):
        body = b'{"n": 9007199254740993, "emit": %s}' % emit.encode()
        return web.post("/webhooks/bank", body, standard(SECRET, id, body))

    return send


def test_a_delivery_resumes_its_subjects_wait_once(wf, harness, send):
    waits = [node(id, "wait", {"event": "ticket.paid"}) for id in ("one", "two")]
    publish(wf, "collect", chain(*waits), "ticket")
    for id in "ab":
        wf.subjects.put("ticket", id, {}, owner="acme")
    mine, other = (wf.start("collect", ("ticket", id)).id for id in "ab")
    harness.drain()
    paid = '{"event": "ticket.paid", "subject": ["ticket", "a"], "owner": "acme"}'

    replies = at_once(*[partial(send, paid)] * 3)
    harness.drain()

    assert sorted(reply.json()["created"] for reply in replies) == [False, False, True]
    assert (wf.instances.get(mine).node, wf.instances.get(other).node) == ("two", "one")
    assert step(wf.instances.get(mine), "one").output["payload"]["n"] == 9007199254740993
    send(paid, "d2")
    harness.drain()
    assert wf.instances.get(mine).status == "completed"


def test_the_hosts_key_joins_different_deliveries(wf, send):
    publish(wf, "thank", chain(trigger=ON_PAID))
    first = send('{"event": "ticket.paid", "key": 7}', "d1")

    assert send('{"event": "ticket.paid", "key": 7}', "d2").json() == repeat_of(first)
    assert wf.instances.count() == 1


def test_a_replay_cannot_become_another_event_by_its_headers(wf, web):
    wf.webhook(
        "hub",
        verify="github",
        secret="s",
        to_event=lambda d: {"event": d.headers["x-github-event"]},
    )

    def send(id, event):
        return web.post("/webhooks/hub", b"{}", github("s", id, b"{}") | {"X-GitHub-Event": event})

    first = send("d1", "push")
    assert send("d2", "delete").json() == repeat_of(first)
    assert rows(wf, "events") == 1


@SQLITE_ONLY
def test_without_any_id_the_body_is_the_key(wf, web):
    wf.webhook("own", verify=lambda d: True, to_event=lambda d: {"event": "seen"})

    replies = [web.post("/webhooks/own", body) for body in (b"{}", b"{}", b'{"a": 1}')]

    assert [reply.json()["created"] for reply in replies] == [True, False, True]


def test_what_is_ignored_or_refused_stores_nothing(wf, web, send):
    wf.subjects.put("ticket", "a", {}, owner="acme")
    foreign = '{"event": "e", "subject": ["ticket", "a"], "owner": "globex"}'

    assert send("null").json() == {"event": None, "created": False}
    assert refusal(web.post("/webhooks/bank", b"{}")) == (401, "invalid_signature")
    assert refusal(send(foreign)) == (404, "subject_missing")
    assert refusal(send('{"event": "@approval"}')) == (422, "invalid_event_key")
    assert refusal(send('{"evnt": "e"}')) == refusal(send('"e"')) == (500, "invalid_event")
    assert web.post("/webhooks/bank", b"{}", standard(SECRET, "d1", b"{}")).status_code == 500
    assert stored(wf) == 0


def test_a_start_that_a_pause_would_lose_is_refused_for_the_sender_to_retry(wf, send):
    publish(wf, "thank", chain(trigger=ON_PAID))
    paid = '{"event": "ticket.paid", "owner": "acme"}'
    wf.owners.pause("acme")

    assert refusal(send(paid)) == (423, "owner_paused")
    assert stored(wf) == 0
    assert send('{"event": "only.awaited", "owner": "acme"}', "d2").json()["created"]
    wf.owners.resume("acme")
    assert send(paid).json()["created"]
    assert wf.instances.count(owner="acme") == 1


@SQLITE_ONLY
def test_an_unsafe_or_mistaken_registration_is_refused(wf, send):
    async def later(delivery):
        return True

    for code, name, options in [
        ("invalid_secret", "a", {}),
        ("invalid_secret", "a", {"verify": "github", "secret": []}),
        ("invalid_secret", "a", {"verify": "stripe", "secret": [None]}),
        ("unknown_verifier", "a", {"verify": None}),
        ("plain function", "a", {"verify": later}),
        ("already", "bank", {"secret": SECRET}),
        ("name is", "a/b", {"secret": SECRET}),
    ]:
        with pytest.raises(StepwellError, match=code):
            wf.webhook(name, to_event=lambda delivery: None, **options)
