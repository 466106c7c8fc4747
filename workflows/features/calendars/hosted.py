"""The host's own calendars, whose answers are checked before they are counted."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime, tzinfo
from inspect import iscoroutinefunction
from typing import Any, TypeGuard

from ...language.calendars import Opening
from ...language.errors import StepwellError
from ...language.jsondata import shown

Chooser = Callable[[str], "HostCalendar | None"]


class HostCalendar:
    def __init__(self, name: str, calendar: Any) -> None:
        self._name = name
        self.zone: Any = getattr(calendar, "zone", None)
        self._openings: Any = getattr(calendar, "openings", None)
        if not isinstance(self.zone, tzinfo) or not _is_plain_function(self._openings):
            raise self._invalid("needs a `zone` (a ZoneInfo) and a plain method `openings(day)`")

    def openings(self, day: date) -> Sequence[Opening]:
        with _host_code(self._name):
            given = list(self._openings(day) or ())
        stretches = [self._checked(day, stretch) for stretch in given]
        return sorted((opens, closes) for opens, closes in stretches if opens < closes)

    def _checked(self, day: date, stretch: object) -> Opening:
        match stretch:
            case (opens, closes) if _is_aware(opens) and _is_aware(closes):
                first, last = (each.astimezone(self.zone) for each in (opens, closes))
                if first.date() == day and first <= last and (last.date() - day).days <= 1:
                    return opens.astimezone(UTC), closes.astimezone(UTC)
                rule = "must open on that day, and close later on it or on the next"
            case _:
                rule = "is a pair of datetimes with a time zone"
        raise self._invalid(f"gave {shown(stretch)} for {day}; an opening {rule}")

    def _invalid(self, reason: str) -> StepwellError:
        return StepwellError("invalid_calendar", f'the calendar "{self._name}" {reason}')


def chooser(name: str, given: Any) -> Chooser:
    """`given` is one calendar for all, or `function(owner)`, which gives a calendar or None."""
    if hasattr(given, "openings") or not _is_plain_function(given):
        fixed = HostCalendar(name, given() if isinstance(given, type) else given)
        return lambda owner: fixed

    def choose(owner: str) -> HostCalendar | None:
        with _host_code(name):
            chosen = given(owner or None)
        return None if chosen is None else HostCalendar(name, chosen)

    return choose


@contextmanager
def _host_code(name: str) -> Iterator[None]:
    """Date arithmetic would take a ValueError for a result outside the years 1 to 9999."""
    try:
        yield
    except ValueError as error:
        raise RuntimeError(f'the calendar "{name}" raised {error!r}') from error


def _is_plain_function(value: object) -> bool:
    return callable(value) and not iscoroutinefunction(value)


def _is_aware(value: object) -> TypeGuard[datetime]:
    return isinstance(value, datetime) and value.utcoffset() is not None
