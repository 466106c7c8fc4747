"""Owners' opening hours and the host's calendars."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from stepwell.workflows.db.database import Caller
from stepwell.workflows.features.calendars import queries, trial
from stepwell.workflows.features.calendars.opening_hours import OpeningHours
from stepwell.workflows.features.calendars.registry import Registry, missing, stored_name
from stepwell.workflows.features.calendars.rules import check_rules
from stepwell.workflows.language.arguments import identifier

from .tenancy import Scoped


class Calendars(Scoped):
    """Graphs name these `opening_hours:<name>`. An owner's own replaces the app-wide one."""

    def put(
        self,
        name: str,
        hours: Mapping[str, Sequence[str]],
        *,
        timezone: str | None = None,
        exceptions: Mapping[Any, Sequence[str]] | None = None,
        holidays: str | Mapping[str, str] | None = None,
        owner: object = None,
        session: Caller = None,
    ) -> OpeningHours:
        """Create the calendar or replace all of it. Due times that are already set stay.

        `hours` maps days ("tue", "mon-fri") to shifts ("08:00-17:00"), and `exceptions` maps dates
        to shifts, [] for closed. `holidays` is a country or subdivision, such as "DE-BY".
        `timezone` is by default STEPWELL_TIMEZONE.
        """
        bare, owner_id = stored_name(name), self._owner(owner)
        zone = self.runtime.settings.timezone if timezone is None else timezone
        rules = check_rules(hours, zone, exceptions, holidays)
        with self.runtime.transaction(session) as tx:
            return OpeningHours.of(queries.put(tx, bare, owner_id, rules))

    def get(self, name: str, *, owner: object = None) -> OpeningHours:
        """The owner's own, else the app-wide one. Raises `calendar_missing`."""
        bare, owner_id = stored_name(name), self._owner(owner)
        with self.runtime.transaction() as tx:
            row = queries.in_effect(tx, bare, owner_id)
            if row is None:
                raise missing(tx, bare, owner_id)
        return OpeningHours.of(row)

    def list(self, *, owner: object = None) -> Sequence[OpeningHours]:
        """Those in effect for the owner, by name."""
        with self.runtime.transaction() as tx:
            return [OpeningHours.of(row) for row in queries.listed(tx, self._owner(owner))]

    def delete(self, name: str, *, owner: object = None, session: Caller = None) -> None:
        """Delete the owner's own, so that the app-wide one applies again if there is one."""
        bare, owner_id = stored_name(name), self._owner(owner)
        with self.runtime.transaction(session) as tx:
            if not queries.remove(tx, bare, owner_id):
                raise missing(tx, bare, owner_id)

    def add(
        self,
        name: str,
        start: datetime,
        duration: timedelta | Mapping[str, Any],
        *,
        owner: object = None,
    ) -> datetime:
        """`start` plus a graph's business duration or a timedelta of open time, in UTC."""
        named = identifier(name, "the calendar's name")
        return trial.add(self.runtime, named, self._owner(owner), start, duration)


class CalendarSetup(Scoped):
    def calendar(self, name: str, calendar: Any = None) -> Any:
        """Register an object with `zone` and `openings(day)`, or `function(owner)` giving one.

        Without `calendar` this is a decorator.
        """

        def register(given: Any) -> Any:
            self.runtime.feature(Registry).add(name, given)
            return given

        return register if calendar is None else register(calendar)
