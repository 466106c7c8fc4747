"""`wf.instances.results`."""

from .tenancy import Scoped


class Results(Scoped):
    pass
