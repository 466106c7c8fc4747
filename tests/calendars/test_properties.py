"""The arithmetic against a count that reads a wall clock once a minute."""

import random
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import holidays
import pytest

from tests.calendars.support import business

MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)
DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
REACH = 6
CHANGES = [
    ("Europe/Berlin", date(2027, 3, 28), "DE"),  # at Easter
    ("Europe/Berlin", date(2027, 10, 31), "DE-BY"),
    ("America/New_York", date(2027, 3, 14), None),
    ("America/New_York", date(2027, 11, 7), "US"),
    ("Australia/Lord_Howe", date(2027, 4, 4), None),  # by half an hour
    ("Australia/Lord_Howe", date(2027, 10, 3), "AU-NSW"),
    ("America/Santiago", date(2027, 4, 4), None),  # at midnight
    ("America/Santiago", date(2027, 9, 5), None),
    ("America/Nuuk", date(2027, 3, 27), None),  # the day's last hour is skipped
    ("America/St_Johns", date(2006, 10, 29), None),  # back from 00:01 to the day before
    ("Pacific/Apia", date(2011, 12, 30), None),  # the whole day is skipped
]


def wall_clock(zone, change):
    """Each minute around the change, with the latest time that the clock has shown so far."""
    first = datetime(change.year, change.month, change.day, tzinfo=UTC) - REACH * DAY
    latest, minutes = None, []
    for step in range(2 * REACH * 1440):
        instant = first + step * MINUTE
        shown = instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None)
        latest = max(latest or shown, shown)
        minutes.append((instant, shown, latest.date(), latest.hour * 60 + latest.minute))
    return minutes


def random_shifts(rng):
    """Pairs of minutes. They crowd around the night, where clocks change."""
    marks = [*range(0, 240, 15), *range(1320, 1440, 15), *rng.sample(range(1440), 8)]
    edges = sorted(rng.sample(sorted(set(marks)), 2 * rng.choice([0, 1, 1, 2, 3])))
    if edges and rng.random() < 0.5:
        edges[-1] = 1440 + rng.choice([0, *(mark for mark in marks if mark < edges[-2])])
        edges[-1] = min(edges[-1], edges[-2] + 1440)
    return list(zip(edges[::2], edges[1::2], strict=True))


def written(shifts):
    def clock(minute):
        return "24:00" if minute == 1440 else f"{minute // 60 % 24:02}:{minute % 60:02}"

    return [f"{clock(opens)}-{clock(closes)}" for opens, closes in shifts]


@pytest.mark.parametrize(("zone", "change", "region"), CHANGES)
def test_arithmetic_agrees_with_a_minute_by_minute_count(app, zone, change, region):
    rng, minutes = random.Random(f"{zone}{change}"), wall_clock(zone, change)
    country, _, subdivision = (region or "").partition("-")
    closed = holidays.country_holidays(country, subdiv=subdivision or None) if region else ()
    dates = [change + offset * DAY for offset in range(-REACH - 2, REACH + 2)]
    compared = 0

    for _ in range(8):
        week = [random_shifts(rng) for _ in DAYS]
        week[rng.randrange(7)] = [(60, 1499)]
        dated = {change + rng.randint(-3, 3) * DAY: random_shifts(rng) for _ in range(2)}
        app.calendars.put(
            "c",
            dict(zip(DAYS, map(written, week), strict=True)),
            timezone=zone,
            exceptions={day: written(shifts) for day, shifts in dated.items()},
            holidays=region,
        )
        on = {day: dated.get(day, [] if day in closed else week[day.weekday()]) for day in dates}
        open_on = {day: {n for shift in on[day] for n in range(*shift)} for day in dates}
        open_minutes, open_dates = [], set()
        for instant, _, day, minute in minutes:
            for began, since in (day, minute), (day - DAY, minute + 1440):
                if since in open_on[began]:
                    open_dates.add(began)
                    if open_minutes[-1:] != [instant]:
                        open_minutes.append(instant)

        for _ in range(4):
            start, shown, *_ = minutes[len(minutes) // 2 + rng.randint(-2500, 2500)]
            ahead = [instant + MINUTE for instant in open_minutes if instant >= start]
            behind = [instant for instant in reversed(open_minutes) if instant < start]
            later = sorted(day for day in open_dates if shown.date() < day < dates[-5])
            earlier = sorted(day for day in open_dates if dates[4] < day < shown.date())[::-1]
            for sign, instants, days in (1, ahead, later), (-1, behind, earlier):
                edges = [
                    n
                    for n in range(1, len(instants))
                    if abs(instants[n] - instants[n - 1]) > MINUTE
                ]
                for n in [
                    *rng.sample(range(1, len(instants) + 1), min(2, len(instants))),
                    *edges[:3],
                ]:
                    due = app.calendars.add("c", start, business(sign * n, "minutes"))
                    assert due == instants[n - 1], (app.calendars.get("c"), start, sign * n)
                    compared += 1
                for n, day in enumerate(days[:2], 1):
                    due = app.calendars.add("c", start, business(sign * n, "days"))
                    assert due == first_showing(minutes, datetime.combine(day, shown.time()))
    assert compared > 150


def first_showing(minutes, wanted):
    """A skipped time is as far after the gap's end as it is after its beginning."""
    index = next(index for index, minute in enumerate(minutes) if minute[1] >= wanted)
    instant, shown, *_ = minutes[index - 1]
    return instant + (wanted - shown)
