"""Reading any value as a number, text, day or instant. What cannot be read so is None."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, tzinfo
from decimal import Decimal
from typing import Any, TypeGuard
from uuid import UUID

from .jsontext import MAX_DIGITS

_DIGITS = rf"\d{{1,{MAX_DIGITS}}}"  # more would take quadratic time to convert
_DECIMAL = re.compile(rf"[+-]?{_DIGITS}(\.{_DIGITS})?", re.ASCII)
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_INTEGER = re.compile(rf"[+-]?{_DIGITS}", re.ASCII)
_ISO_TIME = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)?)?", re.ASCII | re.I
)
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def is_reference(value: object) -> TypeGuard[dict[str, Any]]:
    """Whether this is `{"ref": path}` or `{"relative": duration}`. All else is literal."""
    return (
        isinstance(value, dict)
        and len(value) == 1
        and ("relative" in value or isinstance(value.get("ref"), str))
    )


class Unresolved:
    """Stands for a reference, whose value only an instance knows, and so fits any schema."""

    def __repr__(self) -> str:
        return "<reference>"


def has_reference(value: object) -> bool:
    if isinstance(value, dict):
        return is_reference(value) or any(map(has_reference, value.values()))
    return isinstance(value, list) and any(map(has_reference, value))


def dig(data: Any, path: str) -> Any:
    """The value at a dotted path, where digits index lists; None if there is none."""
    for key in path.split("."):
        if isinstance(data, dict):
            data = data.get(key)
        elif isinstance(data, list) and key.isdecimal() and len(key) < 10 and int(key) < len(data):
            data = data[int(key)]
        else:
            return None
    return data


def dig_event(payload: Mapping[str, Any], path: str) -> Any:
    """In a wait's `where`, `payload.id` means `id` too, unless the payload has such a key."""
    return dig(payload, path if "payload" in payload else path.removeprefix("payload."))


def as_decimal(value: object) -> Decimal | None:
    match value:
        case bool():
            return None
        case int():
            return Decimal(value)
        case str():
            return Decimal(value.strip()) if _DECIMAL.fullmatch(value.strip()) else None
        case float() if math.isfinite(value):
            # Drops the noise of binary arithmetic (0.1 + 0.2), but no digit that was written.
            rounded = round(value, 10)
            return Decimal(str(rounded if math.isclose(rounded, value, rel_tol=1e-15) else value))
        case Decimal() if value.is_finite() and abs(value.adjusted()) <= MAX_DIGITS:
            return value
    return None


def as_plain_number(value: object) -> Decimal | None:
    """As `as_decimal`, but "007", "+420601" and " 7" may be ids, and are no numbers."""
    if isinstance(value, str) and not _PLAIN_NUMBER.fullmatch(value):
        return None
    return as_decimal(value)


def decimal_text(number: Decimal) -> str:
    """Every digit and no needless zero. `Decimal.normalize` would round to 28 digits."""
    text = format(number, "f")
    if "." in text:
        text = text.rstrip("0").removesuffix(".")
    return "0" if text == "-0" else text


def as_integer(value: object) -> int | None:
    """A whole number, or text of digits. A fraction is not truncated but refused."""
    if isinstance(value, str):
        return int(value) if _INTEGER.fullmatch(value) else None
    number = as_decimal(value)
    return int(number) if number is not None and number == int(number) else None


def as_boolean(value: object) -> bool | None:
    return _BOOLEANS.get((as_key(value) or "").lower())


def as_text(value: object) -> str | None:
    """A scalar as text to store, send or show. A decimal keeps its scale."""
    number = as_decimal(value) if isinstance(value, Decimal) else None
    return as_key(value) if number is None else format(number, "f")


def same_text(first: object, second: object) -> bool:
    """Whether two scalars are equal as text. A decimal has its spelling at every scale."""
    read = as_plain_number if isinstance(first, Decimal) or isinstance(second, Decimal) else as_key
    found = read(first)
    return found is not None and found == read(second)


def as_key(value: object) -> str | None:
    """A scalar as text to find it by: a number in its shortest spelling, and text as it is."""
    match value:
        case str():
            return value
        case bool():
            return "true" if value else "false"
        case date():
            return value.isoformat()
        case UUID():
            return str(value)
    number = as_decimal(value)
    return None if number is None else decimal_text(number)


def as_time(value: object) -> date | None:
    """A date or a datetime, which may be naive, as it is given or written in ISO 8601."""
    if isinstance(value, date):
        return value
    if not isinstance(value, str) or not (found := _ISO_TIME.fullmatch(value)):
        return None
    try:
        return datetime.fromisoformat(value.upper()) if found[1] else date.fromisoformat(value)
    except ValueError:
        return None


def as_instant(value: object, zone: tzinfo) -> datetime | None:
    """An aware datetime. A day is its midnight in `zone`; a time with no offset is UTC."""
    moment = as_time(value)
    if isinstance(moment, datetime):
        return moment if moment.utcoffset() is not None else moment.replace(tzinfo=UTC)
    return None if moment is None else datetime.combine(moment, time(), zone)


def as_day(value: object, zone: tzinfo) -> date | None:
    """The calendar day in `zone`."""
    instant = as_instant(value, zone)
    if instant is None:
        return None
    try:
        return instant.astimezone(zone).date()
    except OverflowError:  # 9999-12-31 often stands for "never"
        return instant.date()


def in_utc(instant: datetime | None) -> datetime | None:
    try:
        return None if instant is None else instant.astimezone(UTC)
    except OverflowError:
        return None


def paths_read(value: object) -> set[str]:
    """The text in a config, a condition or any part of one that may be a path."""
    if isinstance(value, str):
        return {value} if value.startswith(("steps.", "subject.", "trigger.")) else set()
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return {path for item in items for path in paths_read(item)}


def outputs_read(value: object) -> set[str]:
    """The nodes whose output it names."""
    return {path.split(".")[1] for path in paths_read(value) if path.startswith("steps.")}
