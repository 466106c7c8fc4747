"""What callers pass: checks on ids, keys and times, and the type of a progress callback."""

from collections.abc import Callable
from datetime import MAXYEAR, MINYEAR, datetime
from uuid import UUID

from .errors import StepwellError
from .jsondata import plain, shown
from .values import in_utc

MAX_LENGTH = 255

Progress = Callable[[int, int], object]  # is told how many are done, and of how many


def identifier(value: object, name: str) -> str:
    """An id or key as the text that is stored, so 7 and "7" are the same."""
    if isinstance(value, bool) or not isinstance(value, str | int | UUID):
        kind = f"the class {value.__name__}" if isinstance(value, type) else type(value).__name__
        raise StepwellError(
            "invalid_argument", f"{name} must be text, an integer or a UUID, not {kind}"
        )
    text = str(plain(value, name, "invalid_argument"))
    if not 0 < len(text) <= MAX_LENGTH:
        raise StepwellError(
            "invalid_argument", f"{name} must have 1 to {MAX_LENGTH} characters, not {len(text)}"
        )
    return text


def optional(value: object, name: str) -> str:
    """As `identifier`, with "" for None."""
    return "" if value is None else identifier(value, name)


def whole_number(value: object, name: str, most: int = 2**31 - 1) -> int:
    if type(value) is not int or not 0 < value <= most:
        message = f"{name} must be from 1 to {most}, not {shown(value)}"
        raise StepwellError("invalid_argument", message)
    return value


def instant(value: object, name: str, years: range = range(MINYEAR, MAXYEAR + 1)) -> datetime:
    """In UTC."""
    if not isinstance(value, datetime) or value.utcoffset() is None:
        message = f"{name} must be a datetime with a time zone, not {shown(value)}"
        raise StepwellError("invalid_argument", message)
    if value.year not in years or (utc := in_utc(value)) is None:
        message = f"{name} must be in the years {years[0]} to {years[-1]}, not {value.isoformat()}"
        raise StepwellError("invalid_argument", message)
    return utc
