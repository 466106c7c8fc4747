from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from unittest import mock

import pytest

from stepwell import StepwellError
from stepwell.workflows.features.delivery import attempts
from stepwell.workflows.features.webhooks_out import transport
from stepwell.workflows.features.webhooks_out.queries import deliveries as webhook_deliveries
from stepwell.workflows.features.webhooks_out.retries import retry_after
from stepwell.workflows.features.webhooks_out.sending import deliverer
from tests.engine.conftest import MONDAY
from tests.engine.steering import Crash, rows, send_now
from tests.webhooks_out.receiver import answer, silence

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")


def latest(wf):
    return wf.endpoints.deliveries(limit=1)[0]


def errors(wf):
    return [attempt.error for attempt in latest(wf).attempts]


def meanwhile(action, status):
    """An answer that is given only after `action`, which thus overlaps the request."""
    return lambda handler: (action(), answer(status)(handler))


def test_retries_keep_the_id_and_body_and_each_is_logged(wf, harness, endpoint, receiver, run):
    receiver.answers += [answer(500, b"\x00\xff" + b"x" * 5000), answer(404), answer(200, b"ok")]
    assert run().status == "completed"
    assert latest(wf).status == "pending"
    assert latest(wf).next_attempt_at == MONDAY + timedelta(seconds=5)
    harness.travel(timedelta(days=2))

    delivery = latest(wf)
    assert (delivery.status, delivery.next_attempt_at) == ("delivered", None)
    assert [(a.number, a.status, a.error, (a.at - MONDAY).seconds) for a in delivery.attempts] == [
        (1, 500, "bad_status", 0),
        (2, 404, "bad_status", 5),
        (3, 200, None, 65),
    ]
    first, _, last = (attempt.reply for attempt in delivery.attempts)
    assert (first[:7], len(first), last) == ("\\x00\ufffdxx", 1024, "ok")
    assert len({(each.headers["webhook-id"], each.body) for each in receiver.requests}) == 1
    assert all(each.is_signed_by(endpoint.secret) for each in receiver.requests)


def test_a_delivery_is_given_up_after_a_day_and_can_be_resent(wf, harness, endpoint, receiver, run):
    receiver.answers += [answer(503)] * 10
    run()
    harness.travel(timedelta(days=3))
    failed = latest(wf)
    assert (failed.status, len(failed.attempts), rows(wf, "outbox")) == ("failed", 9, 0)
    assert failed.attempts[-1].at - MONDAY == timedelta(hours=23, minutes=36, seconds=5)

    wf.endpoints.resend(failed.id)
    harness.travel(timedelta(seconds=5))
    assert (latest(wf).status, len(latest(wf).attempts)) == ("delivered", 11)
    assert {each.headers["webhook-id"] for each in receiver.requests} == {failed.id}


def test_retry_after_puts_the_next_attempt_off(wf, endpoint, receiver, run):
    receiver.answers.append(answer(429, headers={"Retry-After": "120"}))
    run()
    assert latest(wf).next_attempt_at == MONDAY + timedelta(seconds=120)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("0", 0),
        ("-9", 0),
        ("nan", 0),
        ("\u00b2", 0),
        ("Mon, 01 Jan 2001 00:00:00 GMT", 0),
        ("Mon, 99 Jan 99999999999999999999 00:00:00 GMT", 0),
        ("Fri, 31 Dec 9999 23:59:59 GMT", 8 * 3600),
        pytest.param("9" * 5000, 8 * 3600, id="huge"),
    ],
)
def test_retry_after_is_held_within_bounds(header, seconds):
    assert retry_after(header) == seconds


def test_retry_after_can_be_a_date():
    header = format_datetime(datetime.now(UTC) + timedelta(hours=2), usegmt=True)
    assert round(retry_after(header) / 3600) == 2


def test_a_410_disables_the_endpoint_and_ends_its_deliveries(wf, harness, endpoint, receiver, run):
    receiver.answers += [answer(500), answer(410)]
    run(), run()
    harness.travel(timedelta(days=2))
    assert (wf.endpoints.get("erp").disabled_reason, len(receiver.requests)) == ("gone", 2)
    ended = wf.endpoints.deliveries(status="failed")
    assert [each.attempts[-1].error for each in ended] == ["endpoint_gone", "endpoint_disabled"]
    with pytest.raises(StepwellError, match="endpoint_not_accepting:disabled"):
        wf.endpoints.resend(ended[0].id)

    wf.endpoints.update("erp", enabled=True)
    wf.endpoints.resend(ended[0].id)
    harness.drain()
    assert latest(wf).status == "delivered"


def test_a_410_from_a_former_url_disables_nothing(wf, harness, endpoint, receiver, run):
    receiver.answers.append(
        meanwhile(lambda: wf.endpoints.update("erp", url=receiver.url + "/new"), 410)
    )
    run()
    assert (wf.endpoints.get("erp").enabled, errors(wf)) == (True, ["endpoint_gone"])


def test_a_private_name_and_an_unknown_one_read_the_same(wf, harness, serve, names, run):
    private = serve("127.0.0.2")
    wf.endpoints.create("erp", f"http://inside.test:{private.port}/")
    run()
    names["inside.test"] = ["127.0.0.2"]
    run()
    one, other = ((d.status, d.next_attempt_at, d.attempts) for d in wf.endpoints.deliveries())
    assert one == other
    assert (latest(wf).status, errors(wf)) == ("pending", ["address_refused"])
    assert private.connections == 0


def test_a_worker_applies_its_own_allowed_networks(wf, make, receiver, run):
    wf.endpoints.create("erp", receiver.url)
    strict = make().runtime
    strict.clock.virtual = wf.runtime.clock.virtual
    wf.runtime.deliveries["webhook_out"] = lambda _, entry: deliverer.deliver(strict, entry)
    run()
    assert (errors(wf), receiver.connections) == (["address_refused"], 0)


def test_both_secrets_sign_until_the_overlap_ends(wf, harness, endpoint, receiver, run):
    rotated = wf.endpoints.rotate("erp", overlap=timedelta(hours=1))
    run()
    harness.travel(timedelta(hours=1))
    run()
    third = wf.endpoints.rotate("erp", overlap=timedelta())
    run()
    secrets = [endpoint.secret, rotated.secret, third.secret]
    assert [list(map(each.is_signed_by, secrets)) for each in receiver.requests] == [
        [True, True, False],
        [False, True, False],
        [False, False, True],
    ]


def test_resending_a_pending_delivery_replaces_its_retry(wf, harness, endpoint, receiver, run):
    receiver.answers.append(answer(500))
    run()
    wf.endpoints.resend(latest(wf).id)
    wf.endpoints.resend(latest(wf).id)
    harness.travel(timedelta(days=2))
    assert errors(wf) == ["bad_status", None]


def test_a_resend_during_an_attempt_starts_no_second_series(wf, harness, endpoint, receiver, run):
    receiver.answers.append(meanwhile(lambda: wf.endpoints.resend(latest(wf).id), 500))
    receiver.otherwise = answer(500)
    run()
    harness.travel(timedelta(seconds=5))
    assert [(each.at - MONDAY).seconds for each in latest(wf).attempts] == [0, 0, 5]


def test_a_repeated_outbox_entry_sends_nothing(wf, endpoint, receiver, run):
    run()
    send_now(deliverer, wf.runtime, {"delivery": latest(wf).id, "turn": 0})
    assert len(receiver.requests) == 1


def test_an_attempt_that_could_not_be_recorded_is_repeated(wf, harness, endpoint, receiver, run):
    with mock.patch.object(webhook_deliveries.progress, "settle", side_effect=OSError):
        run()
    harness.travel(timedelta(seconds=5))
    assert [each.headers["webhook-id"] for each in receiver.requests] == [latest(wf).id] * 2
    assert (latest(wf).status, errors(wf)) == ("delivered", [None])


def test_deleting_an_endpoint_drops_all_of_its_deliveries(wf, harness, endpoint, receiver, run):
    receiver.answers += [answer(500), meanwhile(lambda: wf.endpoints.delete("erp"), 500)]
    run(), run()
    harness.travel(timedelta(days=2))
    assert len(receiver.requests) == 2
    assert [rows(wf, each) for each in ("webhook_deliveries", "webhook_attempts", "outbox")] == [
        0
    ] * 3


@pytest.mark.parametrize("settings", [{"webhook_timeout": 0.05}], ids=[""])
def test_a_slow_endpoint_rests_and_waiting_costs_no_attempt(
    wf, harness, endpoint, receiver, run, monkeypatch
):
    monkeypatch.setattr(attempts, "SLOW", 0.04)
    receiver.otherwise = silence
    for _ in range(3):
        run()
    *waiting, first = wf.endpoints.deliveries()
    rest = waiting[0].next_attempt_at - MONDAY
    assert abs(rest.total_seconds() * 1000 - first.attempts[0].duration_ms) <= 1
    assert [(each.status, each.attempts) for each in waiting] == [("pending", [])] * 2

    harness.travel(timedelta(days=3))
    ended = [(d.status, [a.error for a in d.attempts]) for d in wf.endpoints.deliveries()]
    assert ended == [("failed", ["timeout"] * 9)] * 3


def test_a_slow_success_rests_only_its_own_endpoint(wf, endpoint, receiver, run, monkeypatch):
    monkeypatch.setattr(attempts, "SLOW", 0)
    wf.endpoints.create("erp", receiver.url, owner="acme")
    run(), run(), run(owner="acme")
    statuses = [each.status for each in wf.endpoints.deliveries()]
    assert statuses == ["delivered", "pending", "delivered"]


@pytest.fixture
def queued(wf, harness, endpoint, run):
    """The entries of three deliveries, which the test hands to workers itself."""
    entries = []
    with mock.patch.dict(wf.runtime.deliveries, webhook_out=lambda _, each: entries.append(each)):
        run(), run(), run()
    return entries


def test_an_endpoint_has_one_request_in_flight_and_the_others_follow_it(
    wf, harness, receiver, queued
):
    first, *others = queued
    receiver.answers.append(
        meanwhile(lambda: [send_now(deliverer, wf.runtime, each) for each in reversed(others)], 204)
    )
    send_now(deliverer, wf.runtime, first)
    assert len(receiver.requests) == 1
    harness.drain()
    assert [r.headers["webhook-id"] for r in receiver.requests] == [e["delivery"] for e in queued]
    harness.travel(timedelta(days=1))
    assert (len(receiver.requests), rows(wf, "outbox")) == (3, 0)


def kill_worker(wf, entry):
    with mock.patch.object(transport, "post", side_effect=Crash), pytest.raises(Crash):
        send_now(deliverer, wf.runtime, entry)


def test_the_claim_of_a_dead_worker_runs_out(wf, harness, receiver, queued):
    first, *others = queued
    kill_worker(wf, first)
    for each in others:
        send_now(deliverer, wf.runtime, each)
    assert receiver.requests == []
    harness.travel(timedelta(seconds=wf.settings.step_timeout))
    send_now(deliverer, wf.runtime, first)
    assert [each.status for each in wf.endpoints.deliveries()] == ["delivered"] * 3


def test_attempts_that_kill_their_worker_count(wf, receiver, queued):
    for _ in range(9):
        kill_worker(wf, queued[-1])
    send_now(deliverer, wf.runtime, queued[-1])
    assert (latest(wf).status, errors(wf), receiver.requests) == ("failed", ["worker_stopped"], [])
    send_now(deliverer, wf.runtime, queued[0])
    assert len(receiver.requests) == 1
