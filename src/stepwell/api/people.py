"""Telling stepwell about the application's users."""

from stepwell.workflows.features.people.authority import Authority
from stepwell.workflows.features.people.directory import Directory

from .tenancy import F, Scoped


class PeopleSetup(Scoped):
    def users(self, function: F) -> F:
        """Register `function(user_id, owner)`, which gives a `User`, a dict like one, or None."""
        self.runtime.feature(Directory).find_user = function
        return function

    def roles(self, function: F) -> F:
        """Register `function(role, owner)`, which gives the ids of the role's members."""
        self.runtime.feature(Directory).find_members = function
        return function

    def authorize(self, function: F) -> F:
        """Register `function(actor, ability, ctx)`. A side effect happens only if it gives True."""
        self.runtime.feature(Authority).authorizer = function
        return function

    def allow_step(self, function: F) -> F:
        """Register `function(type, owner)`: whether that owner's graphs may use the step type."""
        self.runtime.allows_step = function
        return function
