from datetime import timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stepwell import StepwellError
from stepwell.workflows.features.approvals import links as signing
from stepwell.workflows.features.approvals.links import link_for, read_link
from tests.approval_links.conftest import sign
from tests.engine.conftest import MONDAY
from tests.engine.steering import PATIENCE, Crash, Gate, in_thread, rows

KEY = "k" * 32


def read(wf, link):
    return read_link(wf.runtime, link.rpartition("/")[2])


def refusal(wf, link):
    with pytest.raises(StepwellError) as caught:
        read(wf, link)
    return caught.value.code


def test_without_a_public_url_there_is_no_link_and_no_key(make):
    wf = make(public_url=None)
    assert sign(wf) is None
    assert rows(wf, "secrets") == 0


@pytest.mark.parametrize("url", ["https://stepwell.test/flows", "https://stepwell.test/flows/"])
def test_a_link_lies_under_the_public_url(make, url):
    assert sign(make(public_url=url)).rpartition("/")[0] == "https://stepwell.test/flows/approve"


@settings(
    max_examples=30,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(user=st.text(min_size=1, max_size=255), owner=st.text(max_size=255))
def test_a_link_gives_back_any_user_and_owner(make, user, owner):
    wf = make(secret_key=KEY)
    assert read(wf, sign(wf, "a1", user, owner))[:3] == ("a1", user, owner)
    wf.close()


def test_a_link_with_any_character_changed_or_cut_off_is_invalid(make):
    wf = make()
    token = sign(wf).rpartition("/")[2]
    changed = [token[:i] + "ab"[token[i] == "a"] + token[i + 1 :] for i in range(len(token))]
    cut = [token[:i] for i in range(len(token))]
    extended = [token + "0", token + "\n", "é" + token]
    assert {refusal(wf, each) for each in changed + cut + extended} == {"invalid_link"}


def test_a_link_expires_after_link_days_by_the_engines_clock(make):
    wf = make(link_days=2)
    wf.runtime.clock.set(MONDAY)
    link = sign(wf)
    wf.runtime.clock.set(MONDAY + timedelta(days=2, seconds=-1))
    assert read(wf, link).user_id == "ada"
    wf.runtime.clock.set(MONDAY + timedelta(days=2))
    assert refusal(wf, link) == "link_expired"


def test_a_link_is_not_judged_under_another_key(make):
    link = sign(make(secret_key=KEY))
    assert read(make(secret_key=KEY), link).approval_id == "a1"
    assert refusal(make(secret_key="x" * 32), link) == "secret_key_missing"


def test_withdrawing_ends_links_at_once_in_every_process(make):
    wf = make()
    old = sign(wf)
    assert read(make(), old) == read(wf, old)
    make().withdraw_links()
    assert refusal(wf, old) == "invalid_link"
    assert read(wf, sign(wf)).user_id == "ada"
    assert refusal(wf, old) == "invalid_link"


def sign_and_hold(wf, gate, *, crash):
    with wf.runtime.transaction() as tx:
        tx.atomic()
        link = link_for(wf.runtime, tx, "a1", "ada", "")
        gate()
        if crash:
            raise Crash
    return link


@pytest.mark.parametrize("crash", [False, True], ids=["commits", "rolls back"])
def test_two_processes_that_make_the_key_at_once_end_with_the_same(make, monkeypatch, crash):
    first, second, made, missed = make(), make(), Gate(), Gate()
    holding = in_thread(lambda: sign_and_hold(first, made, crash=crash))
    made.wait()
    monkeypatch.setattr(signing, "token_urlsafe", lambda size: (missed(), "second")[1])
    racing = in_thread(lambda: sign(second))
    missed.wait()
    missed.open()
    made.open()

    links = [racing.result(PATIENCE)]
    if crash:
        assert isinstance(holding.exception(PATIENCE), Crash)
    else:
        links.append(holding.result(PATIENCE))
    for link in [*links, sign(first)]:
        assert read(make(), link).user_id == "ada"
    assert rows(first, "secrets") == 1
