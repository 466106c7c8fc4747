"""Owners' opening hours and the host's calendars."""

from .tenancy import Scoped


class Calendars(Scoped):
    pass


class CalendarSetup(Scoped):
    pass
