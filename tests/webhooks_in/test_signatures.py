"""Each verifier takes what its sender signs, and nothing else."""

import time
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepwell import StepwellError
from stepwell.testing import Harness
from stepwell.workflows.features.webhooks_in import signatures
from stepwell.workflows.features.webhooks_in.deliveries import Delivery, Verified

from .senders import (
    SECRET,
    SQLITE_ONLY,
    Web,
    github,
    hooked,
    refusal,
    repeat_of,
    standard,
    stored,
    stripe,
)

INVALID, STALE = (401, "invalid_signature"), (401, "stale_signature")


def test_a_bad_signature_is_refused_before_the_body_is_parsed(wf, web):
    hook, body = hooked(wf), b"not JSON"
    good = standard(hook.secret, "d1", body)
    faults = [
        {},
        standard(SECRET, "d1", body),
        standard(hook.secret, "d1", b"{}"),
        good | {"webhook-id": "d2"},
        good | {"webhook-timestamp": str(int(good["webhook-timestamp"]) + 1)},
        *(good | {"webhook-timestamp": text} for text in ("nan", "-1", "9" * 11, "9" * 5000)),
        *(good | {"webhook-signature": text} for text in ("", "v1,", "v1", b"v1,\xff")),
    ]

    assert [refusal(web.post(hook.path, body, each)) for each in faults] == [INVALID] * len(faults)
    assert stored(wf) == 0


@SQLITE_ONLY
@pytest.mark.parametrize("window", [60, 3600])
def test_the_window_is_the_setting_and_follows_real_time(make, window):
    wf = make(webhook_window=window)
    with Harness(wf) as harness:
        hook, web = hooked(wf), Web(wf.asgi())
        harness.travel(timedelta(days=400))

        def send(age):
            return web.post(hook.path, b"{}", standard(hook.secret, "d1", b"{}", age))

        assert refusal(send(window + 30)) == refusal(send(-window - 30)) == STALE
        assert send(window - 30).status_code == send(30 - window).status_code == 202


def test_a_github_delivery_can_never_be_replayed_under_another_id(wf, web, harness):
    hooked(wf, source="header:X-GitHub-Delivery")
    hook = wf.hooks.configure("inbound", verify="github", secret="tell no one")

    def send(id, body=b'{"n": 1}', secret=hook.secret):
        return web.post(hook.path, body, github(secret, id, body))

    first = send("d1")
    assert refusal(send("d2", secret="a guess")) == refusal(web.post(hook.path, b"{}")) == INVALID
    assert send("d2").json() == repeat_of(first)
    harness.travel(timedelta(days=400))
    assert send("d3", b'{"n": 2}').json()["created"]
    assert send("d4").json() == repeat_of(first)

    wf.hooks.configure("inbound", verify="github_trusting_id", secret=hook.secret)
    assert send("d5").json()["created"]
    assert not send("d5").json()["created"]


@SQLITE_ONLY
def test_stripe_signs_a_time_and_keys_by_the_id_in_the_body(wf, web):
    hooked(wf, source=None, endpoint="stripe")
    hook, body = wf.hooks.configure("inbound", verify="stripe", secret="whsec_x"), b'{"id":"evt_1"}'

    assert refusal(web.post(hook.path, body, stripe("whsec_y", body))) == INVALID
    assert refusal(web.post(hook.path, body, stripe("whsec_x", body, age=400))) == STALE
    first = web.post(hook.path, body, stripe("whsec_x", body, age=60))
    assert web.post(hook.path, body, stripe("whsec_x", body)).json() == repeat_of(first)
    assert wf.instances.list(key="evt_1")[0].id == first.json()["instance"]


@SQLITE_ONLY
def test_a_hosts_verifier_passes_only_with_true_or_verified(wf, web, caplog):
    results = {"yes": True, "no": False, "truthy": "bad signature", "signed": Verified(signed="")}

    @wf.verifier("acme")
    def acme(delivery):
        assert delivery.secrets == ("shared",)
        if delivery.headers["answer"] == "raise":
            raise ValueError(delivery.secrets)
        return results[delivery.headers["answer"]]

    hooked(wf)
    hook = wf.hooks.configure("inbound", verify="acme", secret="shared")

    def send(answer, id):
        return web.post(hook.path, b"{}", {"Answer": answer, "Webhook-Id": id})

    assert [refusal(send(answer, "d1")) for answer in ("no", "truthy", "raise")] == [INVALID] * 3
    assert "ValueError" in caplog.text
    assert "shared" not in caplog.text
    assert [send("yes", id).json()["created"] for id in "aab"] == [True, False, True]
    assert [send("signed", id).json()["created"] for id in "cd"] == [True, False]


@SQLITE_ONLY
def test_a_process_that_lacks_the_verifier_takes_nothing(wf, web, make):
    other = make()
    other.verifier("acme")(lambda delivery: True)
    hooked(wf)
    hook = other.hooks.configure("inbound", verify="acme")

    assert refusal(web.post(hook.path, b"{}", {"Webhook-Id": "d1"})) == (500, "unknown_verifier")
    assert stored(wf) == 0


@SQLITE_ONLY
def test_unsigned_deliveries_pass_only_when_asked_for_by_name(wf, web):
    hook = hooked(wf)
    for verify in (None, False, "", "none"):
        with pytest.raises(StepwellError, match="unknown_verifier"):
            wf.hooks.configure("inbound", verify=verify)
    assert refusal(web.post(hook.path, b"{}", {"Webhook-Id": "d1"})) == INVALID

    assert wf.hooks.configure("inbound", verify="unsigned").secret is None
    assert web.post(hook.path, b"{}", {"Webhook-Id": "d1"}).json()["created"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(max_codepoint=255)), st.binary(), st.booleans())
def test_no_made_up_header_passes_or_breaks_a_verifier(text, body, timely):
    sent = str(int(time.time())) if timely else text
    names = ("webhook-id", "webhook-signature", "X-Hub-Signature-256")
    headers = dict.fromkeys(names, text)
    headers |= {"webhook-timestamp": sent, "Stripe-Signature": f"t={sent},v1={text}"}
    for verify in (signatures.standard, signatures.github, signatures.stripe):
        with pytest.raises(StepwellError, match="invalid_signature"):
            verify(Delivery(headers, body, (SECRET,)), 300)
