"""`wf.schema`."""

from typing import Any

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
