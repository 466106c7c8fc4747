"""`wf.draw`."""

import os
import re
from collections.abc import Mapping
from typing import Any, Literal

from stepwell.workflows.authoring.definitions import editing, files
from stepwell.workflows.authoring.pictures.dot import as_dot
from stepwell.workflows.authoring.pictures.graphs import picture_of
from stepwell.workflows.authoring.pictures.mermaid import as_mermaid
from stepwell.workflows.authoring.pictures.paths import mark_path
from stepwell.workflows.authoring.pictures.picture import Picture
from stepwell.workflows.engine.read.views import view
from stepwell.workflows.engine.start.calls import instance_key
from stepwell.workflows.engine.start.starts import find_definition
from stepwell.workflows.engine.state import operations
from stepwell.workflows.language.errors import StepwellError
from stepwell.workflows.language.jsondata import shown
from stepwell.workflows.language.templates import is_bare_graph
from stepwell.workflows.store import definitions, history

from .tenancy import Scoped

_WRITERS = {"mermaid": as_mermaid, "dot": as_dot}
_INSTANCE_ID = re.compile("[0-7][0-9a-hjkmnp-tv-z]{25}", re.IGNORECASE)


class Pictures(Scoped):
    def draw(
        self,
        source: str | os.PathLike[str] | Mapping[str, Any],
        *,
        version: int | Literal["draft"] | None = None,
        format: Literal["mermaid", "dot"] = "mermaid",
        owner: object = None,
    ) -> str:
        """Draw a definition by its key, an instance by its id, or a template or graph.

        The last two are a dict or a `Path`; text never names a file. A definition's `version` is
        by default the published one, or else its draft.
        """
        if not isinstance(format, str) or format not in _WRITERS:
            message = f'format must be "mermaid" or "dot", not {shown(format)}'
            raise StepwellError("invalid_argument", message)
        if isinstance(source, str) and not _INSTANCE_ID.fullmatch(source):
            picture = self._picture_of_definition(source, version, owner)
        elif version is not None:
            raise StepwellError("invalid_argument", "a version goes only with a definition's key")
        elif isinstance(source, str):
            picture = self._picture_of_instance(source, owner)
        else:
            picture = self._picture_of_document(source)
        return _WRITERS[format](picture)

    def _picture_of_definition(self, key: str, wanted: object, owner: object) -> Picture:
        with self.runtime.transaction() as tx:
            definition = find_definition(tx, key, self._owner(owner), app_wide=False)
            version = editing.version(tx, definition, wanted)
        draft = " (draft)" if version.status == "draft" else ""
        title = f"{definition.name}, version {version.number}{draft}"
        return picture_of(self.runtime.catalogue, version.graph, title)

    def _picture_of_instance(self, instance_id: str, owner: object) -> Picture:
        equal = {"id": instance_key(instance_id)}
        if whose := self._owner(owner):
            equal["owner"] = whose
        with self.runtime.transaction() as tx:
            rows = history.find(tx, equal)
            if not rows:
                raise operations.not_found(equal["id"])
            origin = rows[0].origin
            graph = definitions.version(tx, origin.version_id).graph
        instance = view(self.runtime, rows[0])
        title = (
            f"{instance.definition}, version {instance.version}: {instance.id} {instance.status}"
        )
        picture = picture_of(self.runtime.catalogue, graph, title)
        mark_path(picture, instance, origin.renames.earlier if origin.renames else {})
        return picture

    def _picture_of_document(self, source: files.Source) -> Picture:
        loaded, title = files.load_one(source, self.runtime.settings), ""
        graph: Any = loaded.document.value if loaded.document else source
        if not is_bare_graph(graph):
            template = loaded.require()
            graph, title = template.graph, template.name
        loaded.require_structure(graph, self.runtime.settings)
        return picture_of(self.runtime.catalogue, graph, title)
