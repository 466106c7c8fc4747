"""Checks, pruning, export and erasure."""

from .tenancy import Scoped


class Upkeep(Scoped):
    pass
