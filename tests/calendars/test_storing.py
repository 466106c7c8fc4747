import asyncio
from datetime import date, timedelta

import pytest
from sqlalchemy.orm import Session

from tests.calendars.support import OFFICE, at
from tests.engine.steering import at_once
from tests.language.support import refused

EVENINGS = {"mon": ["18:00-20:00"]}


def test_a_calendar_is_read_back_in_one_form(wf, harness):
    wf.calendars.put(
        "opening_hours:shop",
        {"sat": [], "thu-fri": ("13:00-17:00", "08:00-12:00")},
        timezone="Europe/Vienna",
        exceptions={date(2027, 12, 24): []},
        holidays={"country": "DE", "subdivision": "BY"},
    )

    shop = wf.calendars.get("shop")

    shifts = ["08:00-12:00", "13:00-17:00"]
    assert (shop.name, shop.owner, shop.hours) == ("shop", None, {"thu": shifts, "fri": shifts})
    assert (shop.exceptions, shop.holidays) == ({"2027-12-24": []}, "DE-BY")
    assert (shop.timezone, shop.updated_at) == ("Europe/Vienna", harness.now)


def test_putting_again_replaces_all_of_it(make):
    wf = make(timezone="Asia/Tokyo")
    wf.calendars.put("shop", OFFICE, timezone="UTC", holidays="DE")

    wf.calendars.put("shop", EVENINGS)

    (shop,) = asyncio.run(wf.aio.calendars.list())
    assert (shop.hours, shop.timezone, shop.holidays) == (EVENINGS, "Asia/Tokyo", None)


def test_an_owners_own_replaces_the_app_wide_one_until_it_is_deleted(wf):
    acme = wf.for_owner("acme").calendars
    wf.calendars.put("shop", OFFICE)
    wf.calendars.put("Yard", OFFICE)
    acme.put("shop", EVENINGS)

    assert [(each.name, each.owner) for each in acme.list()] == [("Yard", None), ("shop", "acme")]
    assert acme.add("shop", at("01-04T00:00"), timedelta(hours=1)) == at("01-04T19:00")
    acme.delete("shop")
    assert acme.add("shop", at("01-04T00:00"), timedelta(hours=1)) == at("01-04T10:00")
    with refused("calendar_missing", "acme"):
        acme.delete("shop")
    assert wf.calendars.get("shop").owner is None


def test_another_owners_calendar_is_not_found(wf):
    wf.calendars.put("shop", OFFICE, owner="acme")
    globex = wf.for_owner("globex").calendars

    assert globex.list() == wf.calendars.list() == []
    for call in globex.get, globex.delete, lambda n: globex.add(n, at("01-04T00:00"), timedelta(1)):
        with refused("calendar_missing"):
            call("shop")
    with refused("owner_mismatch"):
        globex.put("shop", EVENINGS, owner="acme")
    assert wf.calendars.get("shop", owner="acme").hours["mon"] == ["09:00-17:00"]


def test_writes_roll_back_with_the_callers_session(wf, host):
    wf.calendars.put("kept", OFFICE)

    with Session(host) as session:
        wf.calendars.put("undone", OFFICE, session=session)
        wf.calendars.delete("kept", session=session)

    assert [each.name for each in wf.calendars.list()] == ["kept"]


def test_two_first_puts_at_once_leave_one_calendar(wf):
    put = at_once(*[lambda: wf.calendars.put("shop", EVENINGS).hours] * 2)

    assert (put, len(wf.calendars.list())) == ([EVENINGS] * 2, 1)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"name": "a b"}, "not a name"),
        ({"name": None}, "not a name"),
        ({"hours": None}, "hours: write"),
        ({"hours": {"sat": []}}, "never be open"),
        ({"hours": {"tues": []}}, 'did you mean "tue"'),
        ({"hours": {1: []}}, "not a day"),
        ({"hours": OFFICE | {"fri": []}}, "fri is given twice"),
        ({"hours": {"mon": "09:00-17:00"}}, "hours.mon: write a list"),
        ({"hours": {"mon": ["9:00-17:00"]}}, "HH:MM"),
        ({"hours": {"mon": ["24:00-02:00"]}}, "HH:MM"),
        ({"hours": {"mon": ["09:00-17:00\n"]}}, "HH:MM"),
        ({"hours": {"mon": ["09:00-09:00"]}}, "closes as it opens"),
        ({"hours": {"mon": ["20:00-02:00", "23:00-23:30"]}}, "overlap"),
        ({"hours": {"mon": ["09:00-10:00"] * 25}}, "limit of 24"),
        ({"timezone": "Europe/Berln"}, "Europe/Berlin"),
        ({"timezone": ""}, "timezone"),
        ({"exceptions": ["2027-12-24"]}, "exceptions: write"),
        ({"exceptions": {"2027-02-30": []}}, "not a date"),
        ({"exceptions": {at("01-04T00:00"): []}}, "not a date"),
        ({"exceptions": {"2027-02-03": None}}, "exceptions.2027-02-03"),
        ({"exceptions": {"2027-02-03": [], date(2027, 2, 3): []}}, "twice"),
        ({"exceptions": dict.fromkeys(range(1001), ())}, "limit of 1000"),
        ({"holidays": "QQ"}, "none are known"),
        ({"holidays": "utils"}, "country code"),
        ({"holidays": "DE-XX"}, "BY"),
        ({"holidays": {"country": "DE", "state": "BY"}}, "holidays: write"),
    ],
)
def test_a_bad_calendar_is_refused_and_not_stored(app, given, words):
    with refused("invalid_calendar", words):
        app.calendars.put(**{"name": "shop", "hours": OFFICE} | given)

    assert app.calendars.list() == []
