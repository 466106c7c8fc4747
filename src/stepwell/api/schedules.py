"""`wf.schedules`."""

from .tenancy import Scoped


class Schedules(Scoped):
    pass
