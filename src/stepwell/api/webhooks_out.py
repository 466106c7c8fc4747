"""Signed deliveries to other systems."""

from .tenancy import Scoped


class Endpoints(Scoped):
    pass


class EndpointSetup(Scoped):
    pass
