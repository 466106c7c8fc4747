from datetime import date, timedelta

import pytest

from tests.calendars.support import OFFICE, at, business
from tests.language.support import refused

LUNCH = {"hours": {"mon-fri": ["13:00-17:00", "08:00-12:00"]}}
NIGHTS = {"hours": {"mon-fri": ["22:00-06:00"]}}
NIGHT_OFF = NIGHTS | {"exceptions": {"2027-01-05": []}}
BAVARIA = {"hours": OFFICE, "holidays": "DE-BY"}  # 6 January is a holiday there
OVERLAP = {"hours": {"mon": ["22:00-10:00"], "tue": ["05:00-07:00", "09:00-11:00"]}}


def sundays(shift):
    """Berlin skips 02:00-03:00 on 28 March, and repeats it on 31 October."""
    return {"hours": {"sun": [shift]}, "timezone": "Europe/Berlin"}


CASES = {
    "over a weekend": ({"hours": OFFICE}, "01-08T16:00", 2, "hours", "01-11T10:00"),
    "from closing time": ({"hours": OFFICE}, "01-04T17:00", 30, "minutes", "01-05T09:30"),
    "onto closing time": ({"hours": OFFICE}, "01-04T16:00", 1, "hours", "01-04T17:00"),
    "back onto opening time": ({"hours": OFFICE}, "01-05T10:00", -1, "hours", "01-05T09:00"),
    "zero while closed": ({"hours": OFFICE}, "01-09T03:00", 0, "hours", "01-09T03:00"),
    "days outside hours": ({"hours": OFFICE}, "01-08T20:00", 1, "days", "01-11T20:00"),
    "more than a year": ({"hours": OFFICE}, "01-04T10:00", 255, "days", "12-27T10:00"),
    "over a break": (LUNCH, "01-04T11:30", 1, "hours", "01-04T13:30"),
    "until 24:00": ({"hours": {"mon": ["23:00-24:00"]}}, "01-04T00:00", 1, "hours", "01-05T00:00"),
    "a range over sunday": (
        {"hours": {"sat-mon": ["09:00-10:00"]}},
        "01-05T00:00",
        3,
        "hours",
        "01-11T10:00",
    ),
    "inside friday's night": (NIGHTS, "01-09T05:00", 2, "hours", "01-11T23:00"),
    "back into friday's night": (NIGHTS, "01-11T23:00", -2, "hours", "01-09T05:00"),
    "saturday begins no shift": (NIGHTS, "01-08T23:00", 1, "days", "01-11T23:00"),
    "a closed date keeps the night before": (NIGHT_OFF, "01-04T22:00", 8, "hours", "01-05T06:00"),
    "a closed date loses its own night": (NIGHT_OFF, "01-05T06:00", 1, "hours", "01-06T23:00"),
    "overlap counts once": (OVERLAP, "01-04T22:00", 14, "hours", "01-11T23:00"),
    "overlap counts once backwards": (OVERLAP, "01-05T12:00", -13, "hours", "01-04T22:00"),
    "a subdivision's holiday": (BAVARIA, "01-05T10:00", 1, "days", "01-07T10:00"),
    "not the country's": (BAVARIA | {"holidays": "DE"}, "01-05T10:00", 1, "days", "01-06T10:00"),
    "an observed holiday": (
        {"hours": OFFICE, "holidays": {"country": "US"}},
        "07-02T10:00",
        1,
        "days",
        "07-06T10:00",
    ),
    "an exception opens a holiday": (
        BAVARIA | {"exceptions": {date(2027, 1, 6): ["10:00-11:00"]}},
        "01-05T17:00",
        90,
        "minutes",
        "01-07T09:30",
    ),
    "a short day": (sundays("00:00-24:00"), "03-27T12:00", 23, "hours", "03-29T00:00+02:00"),
    "a long day": (sundays("00:00-24:00"), "10-30T12:00", 25, "hours", "11-01T00:00+01:00"),
    "opening in a gap": (sundays("02:30-03:15"), "03-27T12:00", 15, "minutes", "03-28T03:15+02:00"),
    "days into a gap": (sundays("09:00-10:00"), "03-21T01:30", 1, "days", "03-28T03:30+02:00"),
    "days into a repeat": (sundays("09:00-10:00"), "10-24T00:30", 1, "days", "10-31T02:30+02:00"),
}


@pytest.mark.parametrize("case", CASES)
def test_open_time_is_counted(app, case):
    rules, start, amount, unit, due = CASES[case]
    app.calendars.put("c", **rules)

    assert app.calendars.add("c", at(start), business(amount, unit)) == at(due)


@pytest.mark.parametrize(
    ("start", "unit", "due"),
    [
        ("01-08T15:00", "days", "01-12T15:00"),
        ("01-09T10:00", "days", "01-12T10:00"),
        ("01-08T23:00", "hours", "01-11T01:00"),
    ],
)
def test_weekdays_are_open_all_day(app, start, unit, due):
    assert app.calendars.add("weekdays", at(start), business(2, unit)) == at(due)


def test_a_timedelta_is_open_time_to_the_microsecond(app):
    app.calendars.put("c", OFFICE)

    due = app.calendars.add("opening_hours:c", at("01-04T16:59:59.25"), timedelta(seconds=1))

    assert due == at("01-05T09:00:00.25")


def test_only_a_closed_stretch_is_bounded(app):
    app.calendars.put("sparse", {"tue": ["08:00-17:00"]})
    app.calendars.put("once", {}, exceptions={"2027-06-01": ["08:00-09:00"]})
    tuesday = at("01-05T10:00")

    due = app.calendars.add("sparse", tuesday, business(300, "days"))

    assert due == tuesday + timedelta(weeks=300)
    with refused("calendar_never_open"):
        app.calendars.add("once", tuesday, business(2, "hours"))


@pytest.mark.parametrize(
    ("code", "start", "duration"),
    [
        ("invalid_argument", at("01-04T09:00").replace(tzinfo=None), business(1, "days")),
        ("invalid_duration", at("01-04T09:00"), "PT4H"),
        ("invalid_duration", at("01-04T09:00"), business(1, "days", "other")),
        ("duration_out_of_range", at("01-04T09:00").replace(year=9999), business(999, "days")),
    ],
)
def test_a_count_that_makes_no_sense_is_refused(app, code, start, duration):
    app.calendars.put("c", OFFICE, holidays="DE")

    with refused(code):
        app.calendars.add("c", start, duration)
