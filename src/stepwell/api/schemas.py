"""`wf.schema`."""

from typing import Any

from stepwell.workflows.authoring.definitions.lookup import Validator
from stepwell.workflows.language import schemas

from .tenancy import Scoped


class Schemas(Scoped):
    """The format's JSON Schemas, with this engine's limits in them."""

    def graph(self) -> dict[str, Any]:
        return schemas.graph_schema(self.runtime.settings)

    def template(self) -> dict[str, Any]:
        return schemas.template_schema(self.runtime.settings)

    def definitions(self) -> dict[str, Any]:
        return schemas.shared_definitions()

    def editor(self, owner: object = None) -> dict[str, Any]:
        """One schema for template files and bare graphs, with the types that the owner may use."""
        from stepwell.workflows.authoring.editor.schema import editor_schema  # slow to import

        app = Validator(self.runtime, self._owner(owner), self.runtime.transaction)
        subject_types = list(app.subject_types())
        paths = {f"subject.{name}" for kind in subject_types for name in app.subject_fields(kind)}
        paths |= {f"owner.{name}" for name in app.owner_fields()}
        return editor_schema(
            app.catalogue, app.allows, self.runtime.settings, subject_types, [*sorted(paths), "now"]
        )
