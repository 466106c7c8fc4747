"""The overview."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from stepwell.workflows.store.tables import instances

from .support import each


@pytest.fixture
def url(database_url):
    return database_url


def change(wf, id, **values):
    with wf.runtime.transaction() as tx:
        tx.run(update(instances).where(instances.c.id == id).values(**values))


def test_starts_and_endings_fall_in_their_own_buckets(api, wf):
    now = datetime.now(UTC)
    began, ended = now - timedelta(hours=5), now - timedelta(hours=2)
    change(wf, api.start("fails"), created_at=began, ended_at=ended)
    old = now - timedelta(days=2)
    change(wf, api.start("fails"), created_at=old, ended_at=old)
    change(wf, api.start(), created_at=old)
    found = api.ok("GET /overview")

    def hours(name):
        return [
            datetime.fromisoformat(b["at"]) for b in found["throughput"] for _ in range(b[name])
        ]

    assert len(found["throughput"]) == 24
    assert hours("started") == [began.replace(minute=0, second=0, microsecond=0)]
    assert hours("failed") == [ended.replace(minute=0, second=0, microsecond=0)]
    assert (found["totals"]["failed"], found["definitions"]["waits"]["waiting"]) == (1, 1)
    assert api.ok("GET /overview", hours=24 * 7, buckets=7)["totals"]["failed"] == 2


def test_each_owner_sees_its_own_failures_and_late_work(api, client_of, wf):
    late = datetime.now(UTC) - timedelta(minutes=5)
    ids = {}
    for owner, failures in (("acme", 2), ("other", 1)):
        for _ in range(failures):
            api.start("fails", owner=owner)
        unsent, sent, paused = ids[owner] = [api.start(owner=owner) for _ in range(3)]
        wf.instances.pause(paused)
        change(wf, paused, due_at=late)
        change(wf, unsent, due_at=late - timedelta(minutes=1))
        change(wf, sent, due_at=late, sent_at=late)
    everyone, acme = api.ok("GET /overview"), client_of("viewer", "acme").ok("GET /overview")
    assert (each(everyone["failures"], "count"), everyone["overdue"]) == ([3], 4)
    (failure,) = acme["failures"]
    assert (failure["code"], failure["node"], failure["count"]) == ("jammed", "work", 2)
    assert wf.instances.get(failure["example"]).owner == "acme"
    assert (acme["overdue"], each(acme["longest_overdue"])) == (2, ids["acme"][:2])
    assert each(acme["backlog"], "count") == [1]
    assert sum(each(acme["throughput"], "started")) == 5
    assert api.ok("GET /overview", owner="acme")["totals"] == acme["totals"]
    assert list(api.ok("GET /overview", definition="fails")["definitions"]) == ["fails"]
