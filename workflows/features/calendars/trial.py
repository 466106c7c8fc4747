"""Counting a duration in a calendar, outside any instance."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from ...engine.runtime import Runtime
from ...language.arguments import instant
from ...language.calendars import DEFAULT_CALENDAR, Calendar, Weekdays
from ...language.durations import Duration, parse_duration
from ...language.errors import StepwellError
from ...language.jsondata import shown
from . import queries
from .opening_hours import OpeningHours
from .registry import PREFIX, Registry, missing


def add(runtime: Runtime, name: str, owner: str, start: object, duration: object) -> datetime:
    since, counted = instant(start, "start"), _business(duration)
    with runtime.acting_for(owner):
        calendar = _find(runtime, name, owner)
        return counted.after(since, calendar.zone, PREFIX, lambda _name: calendar)


def _business(written: object) -> Duration:
    if isinstance(written, timedelta):
        return Duration(time=written, business=True)
    duration = parse_duration(written)
    if not duration.business or duration.calendar:
        wanted = 'a timedelta of open time, or {"amount": 2, "unit": "business_days"} and the like'
        raise StepwellError("invalid_duration", f"give {wanted}, not {shown(written)}")
    return duration


def _find(runtime: Runtime, name: str, owner: str) -> Calendar:
    """Stored hours first, since the other calls take their names without the prefix too."""
    bare = name.removeprefix(PREFIX)
    with runtime.transaction() as tx:
        row = queries.in_effect(tx, bare, owner)
    if row is not None:
        return OpeningHours.of(row)
    if name == DEFAULT_CALENDAR:
        return Weekdays(ZoneInfo(runtime.settings.timezone))
    choose = runtime.feature(Registry).hosted.get(name)
    if choose and (hosted := choose(owner)):
        return hosted
    with runtime.transaction() as tx:
        raise missing(tx, bare, owner)
