"""Time zones, business calendars, and counting in open time."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache, lru_cache
from typing import Protocol
from zoneinfo import ZoneInfo, available_timezones

from .errors import StepwellError
from .jsondata import shown

DEFAULT_CALENDAR = "weekdays"
MAX_CLOSED_DAYS = 366
MAX_SEARCH = 1_000_000  # days and shifts; 100,000 days from Monday to Friday take 240,000
_DAY = timedelta(days=1)

Opening = tuple[datetime, datetime]


class Calendar(Protocol):
    @property
    def zone(self) -> ZoneInfo: ...

    def openings(self, day: date) -> Sequence[Opening]:
        """The stretches that begin on this local day, in order, in UTC.

        One may reach into the next day, and no further. Time in two stretches counts once.
        """


@dataclass(frozen=True, slots=True)
class Weekdays:
    """Monday to Friday, all 24 hours, with no holidays."""

    zone: ZoneInfo

    def openings(self, day: date) -> Sequence[Opening]:
        if day.weekday() > 4:
            return ()
        opens = datetime.combine(day, time(), self.zone)
        return ((opens.astimezone(UTC), (opens + timedelta(days=1)).astimezone(UTC)),)


@dataclass(slots=True)
class Search:
    """The days and shifts that one attempt has looked at, for all its durations together."""

    seen: int = 0


@dataclass(frozen=True, slots=True)
class Metered:
    calendar: Calendar
    search: Search

    @property
    def zone(self) -> ZoneInfo:
        return self.calendar.zone

    def openings(self, day: date) -> Sequence[Opening]:
        found = self.calendar.openings(day)
        self.search.seen += 1 + len(found)
        if self.search.seen > MAX_SEARCH:
            message = f"counting business time would go through over {MAX_SEARCH} days and shifts"
            raise StepwellError("duration_out_of_range", message)
        return found


Calendars = Callable[[str], Calendar | None]


@cache
def zone_names() -> Collection[str]:
    """IANA's names and aliases. "localtime" would mean something else on each machine."""
    return available_timezones() - {"localtime"}


def find_calendar(name: str, zone: ZoneInfo, others: Calendars | None) -> Calendar:
    found = Weekdays(zone) if name == DEFAULT_CALENDAR else others and others(name)
    if found is None:
        raise StepwellError("calendar_missing", f"there is no calendar {shown(name)}")
    return found


def add_open_days(calendar: Calendar, start: datetime, days: int) -> datetime:
    """The same wall-clock time on the n-th open date after, or before, the start's date."""
    if not days:
        return start
    local = start.astimezone(calendar.zone)
    direction = 1 if days > 0 else -1
    open_days = _open_days(calendar.openings, local.date() + timedelta(days=direction), direction)
    for _ in range(abs(days)):
        day, _openings = next(open_days)
    return datetime.combine(day, local.time().replace(fold=0), calendar.zone).astimezone(UTC)


def add_open_time(calendar: Calendar, start: datetime, amount: timedelta) -> datetime:
    """The instant at which `amount` of open time has passed since, or remains until, `start`."""
    if not amount:
        return start
    forward, left = amount > timedelta(), abs(amount)
    direction = 1 if forward else -1
    # From the day behind: its shift may still be running, or the clocks went back over midnight.
    behind = start.astimezone(calendar.zone).date() - timedelta(days=direction)
    open_days = _open_days(_without_overlaps(calendar), behind, direction)
    while True:
        _day, openings = next(open_days)
        for opens, closes in openings if forward else reversed(openings):
            first, last = (max(opens, start), closes) if forward else (opens, min(closes, start))
            if left <= last - first:
                return first + left if forward else last - left
            left -= max(last - first, timedelta())


def _without_overlaps(calendar: Calendar) -> Callable[[date], Sequence[Opening]]:
    openings = lru_cache(maxsize=4)(calendar.openings)

    def disjoint(day: date) -> Sequence[Opening]:
        own = openings(day)
        if not own:
            return own
        kept = []
        reached = max((closes for _, closes in openings(day - _DAY)), default=own[0][0])
        for opens, closes in own:
            if closes > reached:
                kept.append((max(opens, reached), closes))
                reached = closes
        return kept

    return disjoint


def _open_days(
    openings_on: Callable[[date], Sequence[Opening]], day: date, direction: int
) -> Iterator[tuple[date, Sequence[Opening]]]:
    closed, step = 0, _DAY * direction
    while closed <= MAX_CLOSED_DAYS:
        if openings := openings_on(day):
            closed = 0
            yield day, openings
        else:
            closed += 1
        day += step
    raise StepwellError(
        "calendar_never_open", f"the calendar is closed for over {MAX_CLOSED_DAYS} days up to {day}"
    )
