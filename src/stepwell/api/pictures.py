"""`wf.draw`."""

from .tenancy import Scoped


class Pictures(Scoped):
    pass
