"""The format's cron dialect and presets, read into the values that each field allows.

croniter gets only lists of numbers. Its own dialect is wider, and reads "5-5" as "*".
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .errors import StepwellError
from .jsondata import shown

MAX_LENGTH = 1000

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELDS = (
    ("minute", 0, 59, ()),
    ("hour", 0, 23, ()),
    ("day of the month", 1, 31, ()),
    ("month", 1, 12, _MONTHS),
    ("day of the week", 0, 7, ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
)
_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_ITEM = re.compile(r"(?:\*|(\d{1,4}|[a-z]{3})(?:-(\d{1,4}|[a-z]{3}))?)(?:/(\d{1,4}))?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Cron:
    expression: str
    every_hour: bool


def parse_cron(text: str) -> Cron:
    """Raises `invalid_cron` for an expression that is malformed or can never fire."""
    if len(text) > MAX_LENGTH:
        raise _invalid(text, f"it has over {MAX_LENGTH} characters", text[:MAX_LENGTH])
    fields = _MACROS.get(text.strip().lower(), text).lower().split()
    if len(fields) != len(_FIELDS):
        raise _invalid(text, f"it needs five fields, or one of {', '.join(_MACROS)}", text)
    minutes, hours, days, months, weekdays = (
        {value for item in field.split(",") for value in _values(text, item, *bounds)}
        for field, bounds in zip(fields, _FIELDS, strict=True)
    )
    weekdays = {day % 7 for day in weekdays}
    if fields[4] == "*" and min(days) > max(_LONGEST_MONTHS[month - 1] for month in months):
        raise _invalid(text, f"it never fires, as none of its months has a day {min(days)}", text)
    if "*" not in (fields[2], fields[4]) and (len(days) == 31 or len(weekdays) == 7):
        fields[2] = fields[4] = "*"  # either day field may match, and one of them always does
    listed = (
        "*" if field == "*" else ",".join(map(str, sorted(values)))
        for field, values in zip(fields, (minutes, hours, days, months, weekdays), strict=True)
    )
    return Cron(" ".join(listed), every_hour=len(hours) == 24)


def preset_cron(preset: Mapping[str, Any]) -> str:
    """The cron expression of a preset that fits its schema."""
    hour, minute = map(int, preset.get("at", "00:00").split(":"))
    day = int(preset["day"]) if "day" in preset else None
    match preset["every"]:
        case "minutes":
            if "interval" not in preset:
                message = 'a preset of "minutes" needs an "interval"'
                raise StepwellError("invalid_cron", message, {"token": "interval"})
            return f"*/{int(preset['interval'])} * * * *"
        case "hour":
            return f"{minute} * * * *"
        case "weekday":
            return f"{minute} {hour} * * 1-5"
        case "week":
            return f"{minute} {hour} * * {day if day in range(7) else 1}"
        case "month":
            return f"{minute} {hour} {day or 1} * *"
    return f"{minute} {hour} * * *"


def _values(text: str, item: str, label: str, low: int, high: int, names: tuple[str, ...]) -> range:
    def number(word: str) -> int:
        if word in names:
            return low + names.index(word)
        if word.isdigit() and low <= int(word) <= high:
            return int(word)
        raise _invalid(text, f"the {label} runs from {low} to {high}, so not {shown(word)}", item)

    if not (found := _ITEM.fullmatch(item)):
        raise _invalid(text, f"the {label} {shown(item)} is none of *, a, a-b, */n, a-b/n", item)
    start, end, step = found.groups()
    first = number(start) if start else low
    last = number(end) if end else first if start and not step else high
    if last < first:
        raise _invalid(text, f"the range {shown(item)} descends; split it with a comma", item)
    if step and not int(step):
        raise _invalid(text, f"{shown(item)} has a step of zero", item)
    return range(first, last + 1, int(step or 1))


def _invalid(text: str, reason: str, token: str) -> StepwellError:
    return StepwellError("invalid_cron", f"cron {shown(text)}: {reason}", {"token": token})
