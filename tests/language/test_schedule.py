from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepwell.workflows.language.cron import parse_cron
from stepwell.workflows.language.graph import compile_graph
from stepwell.workflows.language.schedule import schedule_of

from .support import NOW, graph_of, instant, quick, refused

SECOND = timedelta(seconds=1)


def schedule(zone="Europe/Bratislava", **config):
    return schedule_of(compile_graph(graph_of(trigger={"trigger": "schedule", **config}), zone))


def slots(plan, start, count):
    found = [instant(start)]
    for _ in range(count):
        found.append(plan.after(found[-1]))
    return [slot.astimezone(plan.zone).strftime("%m-%d %H:%M%z")[:-2] for slot in found[1:]]


def test_a_time_in_the_gap_runs_as_the_gap_ends():
    assert slots(schedule(cron="30 2 * * *"), "2027-03-27T12:00Z", 2) == [
        "03-28 03:00+02",
        "03-29 02:30+02",
    ]


def test_several_times_in_one_gap_run_once():
    assert slots(schedule(cron="0,30 2,3 * * *"), "2027-03-27T12:00Z", 2) == [
        "03-28 03:00+02",
        "03-28 03:30+02",
    ]


def test_a_repeated_time_runs_the_first_time_only():
    assert slots(schedule(cron="30 2 * * *"), "2027-10-30T12:00Z", 2) == [
        "10-31 02:30+02",
        "11-01 02:30+01",
    ]


def test_a_schedule_of_every_hour_keeps_its_pace_through_both_changes():
    assert slots(schedule(cron="*/30 * * * *"), "2027-10-31T00:00Z", 4) == [
        "10-31 02:30+02",
        "10-31 02:00+01",
        "10-31 02:30+01",
        "10-31 03:00+01",
    ]
    assert slots(schedule(cron="30 * * * *"), "2027-03-28T00:00Z", 2) == [
        "03-28 01:30+01",
        "03-28 03:30+02",
    ]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"cron": "@weekly"}, ["01-10 00:00", "01-17 00:00"]),
        ({"cron": "5-5 0 * * 7"}, ["01-10 00:05", "01-17 00:05"]),
        ({"cron": "50/5 3 * feb Mon"}, ["02-01 03:50", "02-01 03:55"]),
        ({"cron": "0 0 13 * FRI"}, ["01-13 00:00", "01-15 00:00"]),
        ({"cron": "0 0 1-31 * 1"}, ["01-09 00:00", "01-10 00:00"]),
        ({"cron": "0 0 31 2 1"}, ["02-01 00:00", "02-08 00:00"]),
        ({"preset": {"every": "minutes", "interval": 25}}, ["01-08 14:25", "01-08 14:50"]),
        ({"preset": {"every": "hour", "at": "09:15"}}, ["01-08 14:15", "01-08 15:15"]),
        ({"preset": {"every": "day"}}, ["01-09 00:00", "01-10 00:00"]),
        ({"preset": {"every": "weekday", "at": "09:00"}}, ["01-11 09:00", "01-12 09:00"]),
        ({"preset": {"every": "week", "day": 9}}, ["01-11 00:00", "01-18 00:00"]),
        ({"preset": {"every": "month", "day": 31}}, ["01-31 00:00", "03-31 00:00"]),
    ],
)
def test_expressions_and_presets_give_their_slots(config, expected):
    found = slots(schedule("UTC", **config), NOW.isoformat(), 2)

    assert found == [f"{slot}+00" for slot in expected]


def test_the_latest_slot_is_found_however_old_it_is():
    assert schedule("UTC", cron="0 0 29 2 *").latest(NOW) == instant("2024-02-29T00:00Z")


def test_a_slot_is_described_in_the_zone_of_the_trigger():
    plan = schedule("UTC", cron="@daily", timezone="Asia/Seoul", for_each=[])

    assert plan.trigger_data(plan.after(NOW)) == {
        "slot": "2027-01-09T00:00",
        "timezone": "Asia/Seoul",
        "at": "2027-01-08T15:00:00+00:00",
    }
    assert (plan.missed, plan.for_each) == ("latest", {})


CHANGES = [
    ("Europe/Bratislava", "2027-03-28T01:00Z"),
    ("Europe/Bratislava", "2027-10-31T01:00Z"),
    ("Australia/Lord_Howe", "2027-04-03T15:00Z"),
    ("Australia/Lord_Howe", "2027-10-02T15:30Z"),
    ("America/Havana", "2027-03-14T05:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
]


@quick(300)
@given(
    st.sampled_from(CHANGES),
    st.sampled_from(["*/20", "0", "15,45"]),
    st.sampled_from(["*", "2", "0-3", "*/2"]),
    st.sampled_from(["* * *", "31 * *", "28-31 2,3,10 *", "30 * 0", "31 2 1", "* * 6"]),
    st.integers(-9000, 9000),
)
def test_looking_back_and_looking_ahead_find_the_same_slots(change, minute, hour, days, seconds):
    plan = schedule(change[0], cron=f"{minute} {hour} {days}")
    now = instant(change[1]) + seconds * SECOND

    before, after = plan.latest(now), plan.after(now)

    assert before <= now < after
    assert (plan.after(before), plan.after(before - SECOND)) == (after, before)
    assert (plan.latest(after), plan.latest(after - SECOND)) == (after, before)


@pytest.mark.parametrize(
    ("cron", "reason"),
    [
        ("0 0 30,31 2 *", "never fires"),
        ("* * * * * *", "five fields"),
        ("60 * * * *", "the minute runs from 0 to 59"),
        ("0 0 L * *", "is none of"),
        ("R * * * *", "is none of"),
        ("0 22-2 * * *", "descends"),
        ("*/0 * * * *", "step of zero"),
    ],
)
def test_an_unusable_expression_says_why(cron, reason):
    with refused("invalid_cron", reason):
        parse_cron(cron)
