import asyncio
import logging
from dataclasses import asdict
from datetime import timedelta

import pytest
from sqlalchemy import make_url
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from stepwell import StepwellError
from tests.engine.steering import at_once, rows
from tests.webhooks_out.receiver import answer

URL = "https://hooks.test/sesame"


def code_of(call, *arguments, **options):
    with pytest.raises(StepwellError) as refused:
        call(*arguments, **options)
    return refused.value.code


def test_the_secret_is_given_only_on_creation_and_rotation(wf):
    made = wf.endpoints.create("erp", URL)
    rotated = wf.endpoints.rotate("erp")
    assert made.secret.startswith("whsec_")
    assert made.secret != rotated.secret
    others = [wf.endpoints.get("erp"), wf.endpoints.update("erp"), *wf.endpoints.list()]
    assert "whsec_" not in f"{made} {rotated} {list(map(asdict, others))}"


def test_an_update_changes_only_what_it_names(wf):
    wf.endpoints.create("erp", URL, events=["b.c", "a", "a"])
    off = wf.endpoints.update("erp", enabled=False)
    assert (off.url, off.events, off.disabled_reason) == (URL, ["a", "b.c"], "manual")
    moved = wf.endpoints.update("erp", url=URL + "2", events=None)
    assert (moved.url, moved.events, moved.enabled) == (URL + "2", None, False)


def test_bad_input_is_refused_and_changes_nothing(wf):
    endpoints = wf.endpoints
    endpoints.create("erp", URL)
    before = endpoints.list()
    for values, code in [
        ({"url": "http://127.0.0.2/"}, "address_refused"),
        ({"url": "hooks.test"}, "invalid_url"),
        ({"url": URL, "events": "order.paid"}, "invalid_argument"),
        ({"url": URL, "events": []}, "invalid_argument"),
        ({"url": URL, "events": ["order.*"]}, "invalid_event_type"),
        ({"url": URL, "events": [["a"]]}, "invalid_event_type"),
        ({"url": URL, "enabled": "no"}, "invalid_argument"),
    ]:
        assert code_of(endpoints.create, "crm", **values) == code
        assert code_of(endpoints.update, "erp", **values) == code
    for name in ("", "a b", "a\n", "a\x00", "x" * 101, None, True):
        assert code_of(endpoints.create, name, URL) == "invalid_argument"
    for overlap in (60, timedelta(seconds=-1), timedelta(days=31)):
        assert code_of(endpoints.rotate, "erp", overlap=overlap) == "invalid_argument"
    assert code_of(endpoints.create, "erp", URL + "2") == "endpoint_exists"
    assert code_of(endpoints.deliveries, status="lost") == "invalid_argument"
    assert code_of(endpoints.list, limit=0) == "invalid_argument"
    assert endpoints.list() == before


def test_one_of_two_racing_creations_wins(wf):
    results = at_once(*[lambda: wf.endpoints.create("erp", URL)] * 2)
    assert sorted(getattr(each, "code", "") for each in results) == ["", "endpoint_exists"]


def test_no_call_for_one_owner_reads_or_changes_anothers(wf, endpoint, receiver, run):
    wf.endpoints.create("erp", receiver.url, owner="acme")
    run(), run(owner="acme")
    before = wf.endpoints.deliveries(), wf.endpoints.list(owner="acme"), wf.endpoints.list()
    other = wf.for_owner("globex").endpoints
    for call in (other.get, other.update, other.rotate, other.delete, other.deliveries):
        assert code_of(call, "erp") == "endpoint_not_found"
        assert code_of(call, "erp", owner="acme") == "owner_mismatch"
    for delivery in before[0]:
        assert code_of(other.delivery, delivery.id) == "unknown_delivery"
        assert code_of(other.resend, delivery.id) == "unknown_delivery"
        assert other.deliveries(instance=delivery.instance_id) == []
    assert code_of(other.create, "crm", URL, owner="acme") == "owner_mismatch"
    assert other.list() == other.deliveries() == []
    assert [each.owner for each in wf.for_owner("acme").endpoints.deliveries()] == ["acme"]
    assert (
        wf.endpoints.deliveries(),
        wf.endpoints.list(owner="acme"),
        wf.endpoints.list(),
    ) == before


def test_lists_are_filtered_and_paged(wf, endpoint, receiver, run):
    wf.endpoints.create("crm", receiver.url)
    receiver.answers.append(answer(500))
    first, second, third = (run().id for _ in range(3))

    def instances(*arguments, **filters):
        return [each.instance_id for each in wf.endpoints.deliveries(*arguments, **filters)]

    assert instances("erp", limit=2) == [third, second]
    assert instances(before=wf.endpoints.deliveries(limit=2)[-1].id) == [first]
    assert instances(status="pending") == instances(instance=first.upper()) == [first]
    assert instances("crm") == []
    assert [each.name for each in wf.endpoints.list(limit=1)] == ["crm"]
    assert [each.name for each in wf.endpoints.list(after="crm")] == ["erp"]


def test_every_write_rolls_back_with_the_callers_session(wf, host, harness, endpoint, run):
    run()
    before = wf.endpoints.list(), wf.endpoints.deliveries()
    with Session(host) as session:
        wf.endpoints.create("crm", URL, session=session)
        wf.endpoints.resend(before[1][0].id, session=session)
        wf.endpoints.rotate("erp", session=session)
        wf.endpoints.update("erp", enabled=False, session=session)
        wf.endpoints.delete("erp", session=session)
    assert (wf.endpoints.list(), wf.endpoints.deliveries()) == before
    assert rows(wf, "outbox") == 0


def test_the_applications_sql_log_shows_no_secret_or_url(wf, host, caplog):
    with caplog.at_level(logging.INFO, "sqlalchemy.engine"), Session(host) as session:
        wf.endpoints.create("erp", URL, session=session)
        wf.endpoints.rotate("erp", session=session)
    assert "stepwell_endpoints" in caplog.text
    assert "whsec_" not in caplog.text
    assert "sesame" not in caplog.text


def test_an_endpoint_is_created_in_an_async_session(wf, database_url, reachable):
    url = make_url(database_url)
    driver = "postgresql+asyncpg" if url.drivername == "postgresql" else "sqlite+aiosqlite"
    reachable.add((url.host, url.port))

    async def create():
        engine = create_async_engine(url.set(drivername=driver))
        async with AsyncSession(engine) as session, session.begin():
            await wf.aio.endpoints.create("erp", URL, session=session)
        await engine.dispose()

    asyncio.run(create())
    assert wf.endpoints.get("erp").url == URL
