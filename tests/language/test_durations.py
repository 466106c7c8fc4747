from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepwell.workflows.language.calendars import add_open_days, add_open_time

from .support import NOW, graph_of, instant, quick, refused, scope_of

ZONE = "Europe/Bratislava"


def business(amount, unit):
    return {"amount": amount, "unit": f"business_{unit}"}


@pytest.mark.parametrize(
    ("start", "duration", "end"),
    [
        ("2027-03-27T12:00+01:00", "P1D", "2027-03-28T12:00+02:00"),
        ("2027-03-27T12:00+01:00", "PT24H", "2027-03-28T13:00+02:00"),
        ("2027-03-27T02:30+01:00", "P1D", "2027-03-28T03:30+02:00"),
        ("2027-11-01T02:30+01:00", "-P1D", "2027-10-31T02:30+02:00"),
        ("2027-10-31T02:30+01:00", "PT1M", "2027-10-31T02:31+01:00"),
        ("2028-02-29T12:00+01:00", "P1Y1M", "2029-03-28T12:00+02:00"),
        ("2027-01-31T12:00+01:00", "P1M1W1DT1H1M1S", "2027-03-08T13:01:01+01:00"),
        ("2027-01-08T15:00+01:00", business(2, "days"), "2027-01-12T15:00+01:00"),
        ("2027-01-09T10:00+01:00", business(2, "days"), "2027-01-12T10:00+01:00"),
        ("2027-01-11T10:00+01:00", business(-1, "days"), "2027-01-08T10:00+01:00"),
        ("2027-01-08T15:00+01:00", business(300, "days"), "2028-03-03T15:00+01:00"),
        ("2027-01-08T23:00+01:00", business(2, "hours"), "2027-01-11T01:00+01:00"),
        ("2027-01-08T23:00+01:00", business(60, "minutes"), "2027-01-09T00:00+01:00"),
        ("2027-01-09T10:00+01:00", business(0, "hours"), "2027-01-09T10:00+01:00"),
    ],
)
def test_a_duration_counts_in_the_zone(start, duration, end):
    result = scope_of(zone=ZONE).after(instant(start), duration)

    assert result == instant(end)
    assert result.tzinfo is UTC


@quick(40)
@given(st.integers(0, 365 * 24), st.integers(-300, 300))
def test_business_hours_agree_with_counting_hour_by_hour(offset, hours):
    start = end = NOW + timedelta(hours=offset)
    step, left = timedelta(hours=1 if hours > 0 else -1), abs(hours)
    while left:
        left -= (end + step / 2).astimezone(ZoneInfo("Asia/Jerusalem")).weekday() < 5
        end += step

    assert scope_of(zone="Asia/Jerusalem").after(start, business(hours, "hours")) == end


def test_another_calendar_needs_only_its_openings():
    def tuesdays(day):
        opens = datetime(day.year, day.month, day.day, 8, tzinfo=UTC)
        return [(opens, opens + timedelta(hours=9))] if day.weekday() == 1 else []

    calendar = SimpleNamespace(zone=UTC, openings=tuesdays)

    due = add_open_time(calendar, instant("2027-01-06T12:00Z"), timedelta(hours=10))

    assert due == instant("2027-01-19T09:00Z")


def test_a_calendar_that_never_opens_is_refused():
    with refused("calendar_never_open"):
        add_open_days(SimpleNamespace(zone=UTC, openings=lambda day: []), NOW, 1)


def test_a_relative_value_uses_the_calendar_in_settings():
    scope = scope_of(graph_of(settings={"calendar": "vanished"}))

    with refused("calendar_missing", '"vanished"'):
        scope.resolve({"relative": business(1, "days")})


@pytest.mark.parametrize("duration", ["P9000Y", "-P3000Y", {"amount": 100_000, "unit": "months"}])
def test_a_result_outside_the_calendar_is_refused(duration):
    with refused("duration_out_of_range"):
        scope_of().after(NOW, duration)


@pytest.mark.parametrize(
    "duration",
    [
        "P",
        "PT",
        "P1DT",
        "P0.5M",
        "P2H",
        "P1D\n",
        "P٣D",
        f"P{'9' * 30}D",
        5,
        {"amount": 1, "unit": []},
    ],
)
def test_a_malformed_duration_is_refused(duration):
    with refused("invalid_duration"):
        scope_of().after(NOW, duration)
