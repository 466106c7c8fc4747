"""Verified deliveries from other systems."""

from .tenancy import Scoped


class Hooks(Scoped):
    pass


class HookSetup(Scoped):
    pass
