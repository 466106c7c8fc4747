"""`wf.forms`."""

from .tenancy import Scoped


class Forms(Scoped):
    pass
