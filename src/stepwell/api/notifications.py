"""Telling people: templates, the inbox and channels."""

from .tenancy import Scoped


class Notifications(Scoped):
    pass


class NotificationSetup(Scoped):
    pass
