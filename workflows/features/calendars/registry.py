"""Finding the calendar behind a name."""

from ...db.transaction import Transaction
from ...engine.runtime import Opener, Runtime
from ...language.calendars import DEFAULT_CALENDAR, Calendar
from ...language.errors import StepwellError, did_you_mean
from ...language.jsondata import shown
from ...language.names import spelled
from ...subjects.sources import Reader
from . import queries
from .hosted import Chooser, chooser
from .opening_hours import OpeningHours

PREFIX = "opening_hours:"
_STORED_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,79}"
_HOST_NAME = r"[A-Za-z0-9][A-Za-z0-9._:-]{0,99}"


class Registry:
    def __init__(self, runtime: Runtime) -> None:
        self.hosted: dict[str, Chooser] = {}

    def add(self, name: object, calendar: object) -> None:
        if not spelled(name, _HOST_NAME):
            reason = 'is not a name; use up to 100 letters, digits, ".", "_", ":" and "-"'
        elif name == DEFAULT_CALENDAR or name.startswith(PREFIX):
            reason = f'is reserved; "{PREFIX}" calendars are stored with wf.calendars.put'
        elif name in self.hosted:
            reason = "is already registered"
        else:
            self.hosted[name] = chooser(name, calendar)
            return
        raise StepwellError("invalid_calendar", f"{shown(name)} {reason}")

    def find(self, reader: Reader, owner: str, name: str) -> Calendar | None:
        """Stored hours are read each time, so that an edit holds at once in every process."""
        if name.startswith(PREFIX):
            with reader.transaction() as tx:
                row = queries.in_effect(tx, name.removeprefix(PREFIX), owner)
            return None if row is None else OpeningHours.of(row)
        return self.hosted[name](owner) if name in self.hosted else None

    def names(self, transaction: Opener, owner: str) -> list[str]:
        """An app-wide graph runs under its subject's owner, so it may name any owner's hours."""
        with transaction() as tx:
            return [*self.hosted, *(PREFIX + name for name in queries.names(tx, owner))]


def stored_name(name: object) -> str:
    """The name without its prefix, which callers may write or leave out."""
    bare = name.removeprefix(PREFIX) if isinstance(name, str) else name
    if not spelled(bare, _STORED_NAME):
        wanted = 'up to 80 letters, digits, ".", "_" and "-", starting with a letter or digit'
        raise StepwellError("invalid_calendar", f"{shown(name)} is not a name; use {wanted}")
    return bare


def missing(tx: Transaction, name: str, owner: str) -> StepwellError:
    known = [row.name for row in queries.listed(tx, owner) if row.name != name]
    message = (
        f'the owner "{owner}" has no calendar' if owner else "there is no app-wide calendar"
    ) + f' "{name}"{did_you_mean(name, known)}'
    return StepwellError("calendar_missing", message)
