"""Opening hours as users write them, checked and put in one form."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import pairwise
from typing import Any

from ...language.calendars import zone_names
from ...language.errors import StepwellError, did_you_mean
from ...language.jsondata import shown
from .public_holidays import region_code

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MAX_SHIFTS = 24
MAX_EXCEPTIONS = 1000

_DAY_MINUTES = 24 * 60
_CLOCK = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_SHIFT = re.compile(f"({_CLOCK})-({_CLOCK}|24:00)")
_DATE = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}")


@dataclass(frozen=True, slots=True)
class Rules:
    hours: dict[str, list[str]]
    timezone: str
    exceptions: dict[str, list[str]]
    holidays: str | None


def check_rules(hours: object, timezone: object, exceptions: object, holidays: object) -> Rules:
    """Raises `invalid_calendar`."""
    rules = Rules(
        _week(hours),
        _timezone(timezone),
        _exceptions({} if exceptions is None else exceptions),
        None if holidays is None else region_code(holidays),
    )
    if not rules.hours and not any(rules.exceptions.values()):
        raise _invalid("hours", "the calendar would never be open")
    return rules


@lru_cache(maxsize=4096)
def minutes(shift: str) -> tuple[int, int]:
    """When a checked shift opens and closes, from the midnight before it."""
    opens, closes = (int(clock[:2]) * 60 + int(clock[3:]) for clock in shift.split("-"))
    return opens, closes if closes > opens else closes + _DAY_MINUTES


def _week(hours: object) -> dict[str, list[str]]:
    if not isinstance(hours, Mapping):
        raise _invalid("hours", f'write {{"mon-fri": ["09:00-17:00"]}}, not {shown(hours)}')
    week: dict[str, list[str]] = {}
    for key, shifts in hours.items():
        for day in _days(key):
            if day in week:
                raise _invalid(f"hours.{key}", f"{day} is given twice")
            week[day] = _shifts(shifts, f"hours.{key}")
    return {day: week[day] for day in DAYS if week.get(day)}


def _days(key: object) -> list[str]:
    ends = key.split("-", 1) if isinstance(key, str) else []
    if not ends or not all(end in DAYS for end in ends):
        hint = did_you_mean(key, DAYS) or f'; use {", ".join(DAYS)} or a range such as "mon-fri"'
        raise _invalid("hours", f"{shown(key)} is not a day{hint}")
    first, last = DAYS.index(ends[0]), DAYS.index(ends[-1])
    return [DAYS[(first + offset) % 7] for offset in range((last - first) % 7 + 1)]


def _shifts(written: object, where: str) -> list[str]:
    if not isinstance(written, list | tuple):
        wanted = 'a list such as ["09:00-17:00"], or [] for closed'
        raise _invalid(where, f"write {wanted}, not {shown(written)}")
    if len(written) > MAX_SHIFTS:
        raise _invalid(where, f"{len(written)} shifts are over the limit of {MAX_SHIFTS} a day")
    for shift in written:
        found = _SHIFT.fullmatch(shift) if isinstance(shift, str) else None
        if not found:
            raise _invalid(where, f'{shown(shift)} is not HH:MM-HH:MM, as in "09:00-17:00"')
        if found[1] == found[2]:
            raise _invalid(where, f'"{shift}" closes as it opens; all day is "00:00-24:00"')
    shifts = sorted(written)
    for earlier, later in pairwise(shifts):
        if minutes(later)[0] < minutes(earlier)[1]:
            raise _invalid(where, f'"{earlier}" and "{later}" overlap')
    return shifts


def _timezone(name: object) -> str:
    if not isinstance(name, str) or name not in zone_names():
        hint = did_you_mean(name, zone_names())
        raise _invalid("timezone", f"{shown(name)} is not an IANA time zone{hint}")
    return name


def _exceptions(written: object) -> dict[str, list[str]]:
    if not isinstance(written, Mapping):
        raise _invalid("exceptions", f'write {{"2030-12-24": []}}, not {shown(written)}')
    if len(written) > MAX_EXCEPTIONS:
        raise _invalid("exceptions", f"{len(written)} dates are over the limit of {MAX_EXCEPTIONS}")
    dated: dict[str, list[str]] = {}
    for key, shifts in written.items():
        day = _date(key).isoformat()
        if day in dated:
            raise _invalid("exceptions", f"{day} is given twice")
        dated[day] = _shifts(shifts, f"exceptions.{day}")
    return dict(sorted(dated.items()))


def _date(key: Any) -> date:
    if type(key) is date:
        return key
    if isinstance(key, str) and _DATE.fullmatch(key):
        with suppress(ValueError):
            return date.fromisoformat(key)
    raise _invalid("exceptions", f'{shown(key)} is not a date such as "2030-12-24"')


def _invalid(where: str, reason: str) -> StepwellError:
    return StepwellError("invalid_calendar", f"{where}: {reason}", {"field": where})
