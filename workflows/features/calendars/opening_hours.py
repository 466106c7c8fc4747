"""A stored calendar, and the instants at which it opens and closes."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Self
from zoneinfo import ZoneInfo

from ...language.calendars import Opening
from .public_holidays import holidays_in
from .queries import StoredCalendar
from .rules import DAYS, Rules, minutes

_SECOND = timedelta(seconds=1)


@dataclass(frozen=True, slots=True)
class OpeningHours(Rules):
    """What graphs call `opening_hours:<name>`. `owner` is None if it is app-wide."""

    name: str
    owner: str | None
    updated_at: datetime

    @classmethod
    def of(cls, row: StoredCalendar) -> Self:
        return cls(**row.rules, name=row.name, owner=row.owner or None, updated_at=row.updated_at)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def openings(self, day: date) -> Sequence[Opening]:
        """A shift belongs wholly to the date on which it begins."""
        shifts = self._shifts(day)
        if not shifts:
            return ()
        midnight = datetime.combine(day, time(), self.zone)
        stretches = (
            (_reached(midnight, opens), _reached(midnight, closes))
            for opens, closes in map(minutes, shifts)
        )
        return [(opens, closes) for opens, closes in stretches if opens < closes]

    def _shifts(self, day: date) -> list[str] | None:
        if self.exceptions and (dated := self.exceptions.get(day.isoformat())) is not None:
            return dated
        weekly = self.hours.get(DAYS[day.weekday()])
        if weekly and self.holidays and day in holidays_in(self.holidays, day.year):
            return None
        return weekly


def _reached(midnight: datetime, minute: int) -> datetime:
    """The first instant at which the clock shows this time or a later one.

    Moving a skipped time on by the whole gap would put 02:30 after 03:15, and reverse a shift.
    """
    local = midnight + timedelta(minutes=minute)
    instant = local.astimezone(UTC)
    gap = instant.astimezone(local.tzinfo) - local  # in one zone, wall-clock times are compared
    if not gap:
        return instant
    before = instant - gap

    def changed(seconds: int) -> bool:
        return (before + seconds * _SECOND).astimezone(local.tzinfo) >= local

    return before + bisect_left(range(gap // _SECOND), True, key=changed) * _SECOND
