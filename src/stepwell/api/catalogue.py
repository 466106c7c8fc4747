"""`wf.catalogue`."""

from typing import Any

from stepwell.workflows.authoring.definitions.choices import (
    Choices,
    LifecycleChoice,
    SubjectType,
    field_choices,
)
from stepwell.workflows.authoring.definitions.lookup import Validator
from stepwell.workflows.features.approvals.config import Presets
from stepwell.workflows.features.lifecycles.registry import Lifecycles
from stepwell.workflows.features.webhooks_out.queries import endpoints
from stepwell.workflows.features.webhooks_out.step import DeclaredEvents
from stepwell.workflows.language.jsondata import clone

from .arguments import MAX_PAGE
from .tenancy import Scoped


class StepTypes(Scoped):
    def export(self, owner: object = None) -> dict[str, Any]:
        """The step types and escalation actions that the owner's graphs may use, as JSON."""
        return self.runtime.catalogue.export(self._validator(owner).allows)

    def choices(self, owner: object = None) -> Choices:
        """The subject types, fields and names that the owner's graphs may use."""
        from stepwell.workflows.features.lifecycles.forms import (
            Forms,  # jsonschema is slow to import
        )

        app, feature = self._validator(owner), self.runtime.feature

        def names(kind: str) -> list[str]:
            return sorted(app.names(kind) or ())

        with self.runtime.transaction() as tx:
            destinations = [row.name for row in endpoints.page(tx, app.owner, "", MAX_PAGE)]
        return Choices(
            subject_types=[self._subject_type(app, name) for name in sorted(app.subject_types())],
            owner_fields=field_choices(app.owner_fields()),
            definitions=list(app.definition_keys()),
            calendars=names("calendar"),
            notifications=names("notification"),
            forms=clone(feature(Forms).schemas),
            approval_presets=sorted(feature(Presets).named),
            endpoints=destinations,
            webhook_events=sorted(feature(DeclaredEvents).names),
            tasks=names("task"),
            secrets=names("secret"),
            timezone=self.runtime.settings.timezone,
        )

    def _subject_type(self, app: Validator, name: str) -> SubjectType:
        lifecycles = [
            LifecycleChoice(each.name, each.field, list(each.rules))
            for each in self.runtime.feature(Lifecycles).of(name)
        ]
        fields = field_choices(app.subject_fields(name))
        return SubjectType(name, app.subject_has_owner(name), fields, lifecycles)

    def _validator(self, owner: object) -> Validator:
        return Validator(self.runtime, self._owner(owner), self.runtime.transaction)
