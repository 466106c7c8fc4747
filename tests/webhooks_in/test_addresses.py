"""`wf.hooks`: addresses, secrets, owners and endpoints."""

import asyncio
from datetime import timedelta

import pytest
from sqlalchemy.orm import Session

from stepwell import StepwellError
from tests.engine.steering import at_once, rows
from tests.support.graphs import chain, publish

from .senders import SQLITE_ONLY, hooked, refusal, repeat_of, trigger


def test_callers_who_ask_at_once_get_one_address_which_outlasts_a_new_version(wf, harness):
    publish(wf, "inbound", chain(trigger=trigger()))

    (hook,) = set(at_once(*[lambda: wf.hooks.get("inbound")] * 4))

    assert hooked(wf, source="payload:id") == hook == asyncio.run(wf.aio.hooks.get("inbound"))
    assert (hook.path, hook.url, hook.verify) == (f"/hooks/{hook.id}", None, "standard")
    assert hook.secret not in repr(hook)


def test_the_old_secret_is_good_until_the_overlap_ends(wf, web, harness):
    old = hooked(wf)
    new = wf.hooks.rotate_secret("inbound", overlap=timedelta(hours=2))

    assert new.old_secret_until == harness.now + timedelta(hours=2)
    assert web.deliver(old, "d1").status_code == web.deliver(new, "d2").status_code == 202
    harness.travel(timedelta(hours=2))
    assert (web.deliver(old, "d3").status_code, web.deliver(new, "d3").status_code) == (401, 202)
    wf.hooks.rotate_secret("inbound", overlap=timedelta(0))
    assert web.deliver(new, "d4").status_code == 401


def test_the_old_address_stops_at_once_and_repeats_are_still_known(wf, web):
    old = hooked(wf)
    first = web.deliver(old)
    new = wf.hooks.rotate_address("inbound")

    assert refusal(web.deliver(old)) == (404, "unknown_hook")
    assert web.deliver(new).json() == repeat_of(first)


def test_a_rotation_rolls_back_with_the_callers_transaction(wf, harness, host):
    hook = hooked(wf)
    with Session(host) as session:
        assert wf.hooks.rotate_address("inbound", session=session).id != hook.id
        assert wf.hooks.rotate_secret("inbound", session=session).secret != hook.secret

    assert wf.hooks.get("inbound") == hook


def test_each_owner_has_its_own_address_secret_and_keys(wf, web):
    shared = hooked(wf)
    hooked(wf, key="private", owner="acme")
    acme, globex = (wf.for_owner(owner).hooks.get("inbound") for owner in ("acme", "globex"))

    started = [web.deliver(hook).json()["instance"] for hook in (shared, acme, globex)]
    wf.for_owner("globex").hooks.rotate_secret("inbound")

    assert [wf.instances.get(id).owner for id in started] == [None, "acme", "globex"]
    assert len({shared.secret, acme.secret, globex.secret}) == 3
    assert (wf.hooks.get("inbound"), wf.hooks.get("inbound", owner="acme")) == (shared, acme)
    with pytest.raises(StepwellError, match="unknown_definition"):
        wf.for_owner("globex").hooks.get("private")
    with pytest.raises(StepwellError, match="owner_mismatch"):
        wf.for_owner("globex").hooks.get("private", owner="acme")


def test_a_refused_call_stores_nothing(wf, harness):
    publish(wf, "inbound", chain(trigger=trigger()))
    publish(wf, "manual", chain())
    hooks = wf.hooks
    for code, call in [
        ("trigger_mismatch", lambda: hooks.get("manual")),
        ("unknown_verifier.*github", lambda: hooks.configure("inbound", verify="githib")),
        ("invalid_secret", lambda: hooks.configure("inbound", verify="stripe")),
        ("invalid_secret", lambda: hooks.configure("inbound", verify="github", secret="")),
        ("invalid_secret", lambda: hooks.configure("inbound", verify="unsigned", secret="x")),
        ("invalid_secret", lambda: hooks.rotate_secret("inbound", secret="whsec_" + "!" * 40)),
        ("invalid_argument", lambda: hooks.rotate_secret("inbound", overlap=5)),
    ]:
        with pytest.raises(StepwellError, match=code):
            call()
    assert rows(wf, "hooks") == 0


def test_an_endpoint_keeps_its_address_when_another_definition_takes_it_over(wf, web):
    hook = hooked(wf, key="first", owner="acme", source=None, endpoint=7)
    second = chain(trigger=trigger(None, endpoint="7"))
    first = web.deliver(hook, "d1")
    assert web.deliver(hook, "d1", b'{"other": "body"}').json() == repeat_of(first)

    (issue,) = wf.validate(second, owner="acme").errors
    assert (issue.code, issue.params["definition"]) == ("webhook_endpoint_taken", "first")
    assert hooked(wf, key="first", owner="globex", source=None, endpoint=7).id != hook.id
    assert hooked(wf, key="first", owner="acme", endpoint=7) == hook

    wf.definitions.retire("first", owner="acme")
    assert refusal(web.deliver(hook, "d2")) == (404, "unknown_hook")
    publish(wf, "second", second, owner="acme")
    assert wf.hooks.get("second", owner="acme").id == hook.id
    assert wf.instances.get(web.deliver(hook, "d2").json()["instance"]).definition == "second"


@SQLITE_ONLY
def test_an_endpoint_that_two_definitions_came_to_share_starts_neither(wf, web):
    hook = hooked(wf, key="first", source=None, endpoint="shop")
    wf.runtime.names["trigger_endpoint"] = lambda *_: {}  # as when both are published at once
    publish(wf, "second", chain(trigger=trigger(None, endpoint="shop")))

    assert refusal(web.deliver(hook)) == (409, "webhook_endpoint_taken")


@SQLITE_ONLY
def test_a_null_endpoint_uses_the_definitions_address_which_a_named_one_closes(wf, web):
    own = hooked(wf, source=None, endpoint=None)
    assert web.deliver(own).json()["created"]

    hooked(wf, source=None, endpoint="shop")
    assert refusal(web.deliver(own, "d2")) == (404, "unknown_hook")
    assert not wf.validate(chain(trigger=trigger(None, endpoint=""))).valid


@SQLITE_ONLY
def test_the_url_starts_with_the_public_one(make):
    hook = hooked(make(public_url="https://example.com/flows/"))

    assert hook.url == f"https://example.com/flows/hooks/{hook.id}"
