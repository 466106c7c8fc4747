"""Schedules: slots, clock changes, outages and `for_each`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from sqlalchemy.orm import Session

from stepwell.testing import Harness
from tests.engine.conftest import MONDAY
from tests.engine.models import Order, Team, register_orders
from tests.engine.steering import at_once
from tests.support.graphs import chain, publish

HOUR = timedelta(hours=1)
NIGHTLY = Path(__file__).parents[3] / "shared" / "recipes" / "nightly.json"


@pytest.fixture
def dispatch():
    return "run_on"


def scheduled(**config):
    return chain(trigger={"trigger": "schedule", **config})


def started(wf):
    return [each.trigger["at"][:16] for each in reversed(wf.instances.list())]


def slots(wf):
    return [(slot.at.hour, slot.status) for slot in reversed(wf.definitions.slots("flow"))]


@pytest.mark.skipif(not NIGHTLY.exists(), reason="../shared/recipes/nightly.json is absent")
def test_the_nightly_recipe_runs_on_its_schedule(wf):
    tasks = []
    wf.step("acme.create_task")(lambda ctx: tasks.append(ctx.config["title"]))
    with Harness(wf, datetime(2026, 11, 9, 12, tzinfo=UTC)) as harness:
        assert wf.definitions.sync(NIGHTLY, publish=True)[0].status == "published"
        harness.travel(datetime(2026, 11, 10, 0, 59, tzinfo=UTC))
        assert tasks == []
        harness.travel(datetime(2026, 11, 10, 1, 5, tzinfo=UTC))
    (instance,) = wf.instances.list()
    assert (instance.path, tasks) == (["start", "report", "done"], ["Nightly report"])
    assert instance.trigger == {
        "slot": "2026-11-10T02:00",
        "timezone": "Europe/Bratislava",
        "at": "2026-11-10T01:00:00+00:00",
    }


@pytest.mark.parametrize(
    ("cron", "start", "hours", "expected"),
    [
        (
            "30 2 * * *",
            "2027-03-27T00:00",
            72,
            ["2027-03-27T01:30", "2027-03-28T01:00", "2027-03-29T00:30"],
        ),
        (
            "30 2 * * *",
            "2027-10-30T00:00",
            72,
            ["2027-10-30T00:30", "2027-10-31T00:30", "2027-11-01T01:30"],
        ),
        (
            "*/30 * * * *",
            "2027-10-30T23:45",
            2,
            ["2027-10-31T00:00", "2027-10-31T00:30", "2027-10-31T01:00", "2027-10-31T01:30"],
        ),
    ],
)
def test_clock_changes_neither_drop_nor_double_a_run(wf, cron, start, hours, expected):
    with Harness(wf, datetime.fromisoformat(f"{start}Z")) as harness:
        publish(wf, "flow", scheduled(cron=cron, timezone="Europe/Bratislava"))
        harness.travel(hours * HOUR)
    assert started(wf) == expected


def test_after_an_outage_two_sweeps_start_the_latest_slot_once_and_record_the_rest(wf):
    with Harness(wf, datetime(2027, 1, 4, 0, 55, tzinfo=UTC)) as harness:
        publish(wf, "flow", scheduled(cron="0 * * * *"))
        harness.jump(5 * HOUR)
        assert at_once(wf.sweep, wf.sweep) == [None, None]
        harness.travel(timedelta(minutes=5))
    assert started(wf) == ["2027-01-04T05:00", "2027-01-04T06:00"]
    assert slots(wf) == [(n, "skipped") for n in (1, 2, 3, 4)] + [(5, "started"), (6, "started")]


@pytest.mark.parametrize(("missed", "hours"), [("all", [10, 11, 12, 13]), ("none", [13])])
def test_missed_slots_can_all_run_or_none(wf, harness, missed, hours):
    publish(wf, "flow", scheduled(preset={"every": "hour"}, missed=missed))
    harness.jump(3.5 * HOUR)
    harness.travel(HOUR)
    assert started(wf) == [f"2027-01-04T{hour}:00" for hour in hours]
    assert len(slots(wf)) == 4


def test_a_years_outage_of_a_minutely_schedule_is_recorded_in_bounded_space(wf, harness):
    publish(wf, "flow", scheduled(cron="* * * * *"))
    harness.jump(timedelta(days=365))
    harness.drain()
    latest, rest, *listed = wf.definitions.slots("flow", limit=5000)
    assert (latest.at, latest.status, len(listed)) == (harness.now, "started", 999)
    assert rest.through == harness.now - timedelta(minutes=1)


def test_publishing_just_before_a_sweep_keeps_the_due_slot(wf, harness):
    publish(wf, "flow", scheduled(cron="0 * * * *"))
    harness.jump(HOUR + timedelta(seconds=1))
    publish(wf, "flow", scheduled(cron="0 * * * *", missed="latest"))
    harness.drain()
    assert started(wf) == ["2027-01-04T10:00"]


def test_a_retired_schedule_rests_and_does_not_catch_up(wf, harness):
    publish(wf, "flow", scheduled(cron="0 * * * *"))
    wf.definitions.retire("flow")
    harness.travel(2.5 * HOUR)
    wf.definitions.activate("flow")
    harness.travel(HOUR)
    assert started(wf) == ["2027-01-04T12:00"]


def test_a_schedule_published_before_the_harness_follows_its_clock(wf):
    publish(wf, "flow", scheduled(cron="0 * * * *"))
    with Harness(wf, datetime(2020, 1, 1, tzinfo=UTC)) as harness:
        harness.travel(HOUR)
    assert started(wf) == ["2020-01-01T01:00"]


def test_for_each_pages_through_every_owners_matching_subjects(wf, harness, host):
    register_orders(wf)
    with Session(host) as session:
        session.add_all(Team(id=n) for n in (1, 2, 3))
        session.add_all(
            Order(id=n, team_id=n % 3 + 1, lines=n, state="open" if n % 7 else "shut")
            for n in range(1, 460)
        )
        session.commit()
    where = {
        "all": [
            {"field": "subject.state", "op": "equals", "value": "open"},
            {"field": "subject.lines", "op": "gt", "value": 10},
        ]
    }
    publish(wf, "flow", scheduled(cron="0 * * * *", for_each={"where": where}), "order")
    publish(
        wf,
        "flow",
        scheduled(cron="0 * * * *", for_each={"where": where, "limit": 2}),
        "order",
        owner=3,
    )
    harness.travel(HOUR)

    found = sorted((int(each.subject[1]), each.owner) for each in wf.instances.list(limit=1000))
    common = [(n, str(n % 3 + 1)) for n in range(11, 460) if n % 7 and n % 3 != 2]
    assert found == sorted([*common, (11, "3"), (17, "3")])


def test_for_each_covers_kept_records_and_an_adapters_pages(wf, harness):
    class Pages:
        def load(self, record_id):
            return {}

        def page(self, owner, after, limit):
            return [each for each in "abc" if each > (after or "")][:2]

    wf.subject("page", Pages())
    for ticket, owner in ((1, "a"), (2, "b")):
        wf.subjects.put("ticket", ticket, {}, owner)
    publish(wf, "tickets", scheduled(cron="0 * * * *", for_each={}), "ticket", owner="a")
    publish(
        wf,
        "pages",
        scheduled(cron="0 * * * *", for_each={}),
        "page",
    )
    harness.travel(MONDAY + HOUR)
    assert sorted(each.subject for each in wf.instances.list()) == [
        ("page", "a"),
        ("page", "b"),
        ("page", "c"),
        ("ticket", "1"),
    ]
