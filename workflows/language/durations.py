"""Durations: ISO 8601 text or an amount of a unit, in calendar time or business time."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Literal, get_args
from zoneinfo import ZoneInfo

import isodate

from .calendars import Calendars, Metered, Search, add_open_days, add_open_time, find_calendar
from .errors import StepwellError, did_you_mean
from .jsondata import shown

MAX_AMOUNT = 100_000
MAX_LENGTH = 100
Unit = Literal[
    "minutes",
    "hours",
    "days",
    "weeks",
    "months",
    "business_minutes",
    "business_hours",
    "business_days",
]
UNITS: tuple[Unit, ...] = get_args(Unit)

# isodate also takes fractions, a bare "PT" and more that the format does not.
_ISO = re.compile(
    r"(-)?P(?=.)((?:\d+Y)?(?:\d+M)?(?:\d+W)?(?:\d+D)?)(?:T(?=.)((?:\d+H)?(?:\d+M)?(?:\d+S)?))?",
    re.ASCII,
)
_LONGEST = timedelta(days=10_000 * 366)


@dataclass(frozen=True, slots=True)
class Duration:
    """Years, months and days move the local date; `time` elapses. All share one sign."""

    years: int = 0
    months: int = 0
    days: int = 0
    time: timedelta = timedelta()
    business: bool = False
    calendar: str | None = None

    @property
    def nominal(self) -> timedelta:
        """About how long it lasts: enough to tell its sign, or to hold it against a bound."""
        return timedelta(days=self.years * 365 + self.months * 30 + self.days) + self.time

    def after(
        self,
        start: datetime,
        zone: ZoneInfo,
        default_calendar: str,
        calendars: Calendars | None = None,
        search: Search | None = None,
    ) -> datetime:
        """`start` plus this duration, in UTC."""
        try:
            instant = start.astimezone(UTC)
            if self.business:
                calendar = find_calendar(self.calendar or default_calendar, zone, calendars)
                calendar = Metered(calendar, search or Search())
                instant = add_open_days(calendar, instant, self.days)
                return add_open_time(calendar, instant, self.time)
            if self.years or self.months or self.days:
                local = instant.astimezone(zone)
                # One at a time, because each clamps to the end of its month.
                local += isodate.Duration(years=self.years)
                local += isodate.Duration(months=self.months)
                instant = (local + timedelta(days=self.days)).replace(fold=0).astimezone(UTC)
            return instant + self.time
        except (OverflowError, ValueError):
            raise out_of_range(start) from None


def out_of_range(start: datetime) -> StepwellError:
    message = f"counting from {start.isoformat()} leads outside the years 1 to 9999"
    return StepwellError("duration_out_of_range", message)


def parse_duration(written: object) -> Duration:
    """Raises `invalid_duration` for anything but the format's two forms."""
    if isinstance(written, str):
        if len(written) > MAX_LENGTH:
            raise _invalid(written, f"it has over {MAX_LENGTH} characters")
        return _parse_text(written)
    if not isinstance(written, dict) or written.keys() - {"calendar"} != {"amount", "unit"}:
        raise _invalid(written, 'write "PT4H", "P2D" or {"amount": 2, "unit": "business_days"}')
    amount, unit, calendar = written["amount"], written["unit"], written.get("calendar")
    if isinstance(amount, float) and amount.is_integer():
        amount = int(amount)
    if type(amount) is not int or abs(amount) > MAX_AMOUNT:
        raise _invalid(written, f"amount must be a whole number, at most {MAX_AMOUNT} either way")
    if unit not in UNITS:
        raise _invalid(written, f"{shown(unit)} is not a unit{did_you_mean(unit, UNITS)}")
    if "calendar" in written and not (calendar and isinstance(calendar, str)):
        raise _invalid(written, "calendar must be a calendar's name")
    base = unit.removeprefix("business_")
    return Duration(
        months=amount if base == "months" else 0,
        days=amount * {"days": 1, "weeks": 7}.get(base, 0),
        time=timedelta(minutes=amount * {"minutes": 1, "hours": 60}.get(base, 0)),
        business=base != unit,
        calendar=calendar,
    )


@lru_cache(maxsize=1024)
def _parse_text(text: str) -> Duration:
    if not (found := _ISO.fullmatch(text)):
        raise _invalid(
            text, 'write ISO 8601 with whole numbers, such as "PT30M", "P2D" or "P1DT6H"'
        )
    sign = -1 if found[1] else 1
    try:
        # Parsed apart, or isodate would make PT24H a day, which can last 23 or 25 hours.
        dates = isodate.parse_duration(f"P{found[2] or '0D'}", as_timedelta_if_possible=False)
        time = isodate.parse_duration(f"PT{found[3] or '0S'}")
        duration = Duration(
            sign * int(dates.years), sign * int(dates.months), sign * dates.days, sign * time
        )
        if abs(duration.nominal) <= _LONGEST:
            return duration
    except ArithmeticError:
        pass
    raise _invalid(text, "it is longer than 10,000 years")


def _invalid(written: object, advice: str) -> StepwellError:
    return StepwellError("invalid_duration", f"{shown(written)} is not a duration: {advice}")
