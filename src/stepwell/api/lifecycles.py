"""State machines behind `transition`, and forms."""

from .tenancy import Scoped


class LifecycleSetup(Scoped):
    pass
