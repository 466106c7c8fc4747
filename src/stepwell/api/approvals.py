"""Asking people to approve or reject."""

from .tenancy import Scoped


class Approvals(Scoped):
    pass


class ApprovalSetup(Scoped):
    pass
