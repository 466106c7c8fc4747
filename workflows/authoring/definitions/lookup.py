"""Validation against this application and one owner's definitions."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...engine.runtime import Opener, Runtime
from ...language import validation
from ...language.fields import Field
from ...language.templates import Template
from ...language.validation import ChildDefinition, Report, check_structure
from ...language.validation.portable import check_portable
from ...steps.catalogue import Catalogue
from ...store import definitions


@dataclass
class Validator:
    """Opens `transaction` only for a graph that names something stored, such as a definition.

    `unsaved` holds definitions to take as published in place of the stored ones.
    """

    runtime: Runtime
    owner: str
    transaction: Opener
    unsaved: Mapping[str, ChildDefinition] = field(default_factory=dict)
    portable: bool = False  # whether all that v1 lacks is an error
    _names: dict[str, Collection[str] | None] = field(default_factory=dict)
    _stored: dict[str, ChildDefinition | None] = field(default_factory=dict)

    def validate(self, graph: Any, subject_type: str | None, key: str | None) -> Report:
        report = validation.validate(
            graph,
            subject_type=subject_type,
            lookup=self,
            limits=self.runtime.settings,
            key=key,
            owned=bool(self.owner),
        )
        if self.portable and report.valid:
            check_portable(graph, subject_type, self.catalogue, report)
        return report

    def validate_draft(self, template: Template) -> Report:
        """Empty if the template can be saved; else all that publishing would find."""
        known = template.subject_type is None or template.subject_type in self.subject_types()
        if known and check_structure(template.graph, self.runtime.settings).valid:
            return Report()
        return self.validate(template.graph, template.subject_type, template.key)

    @property
    def catalogue(self) -> Catalogue:
        return self.runtime.catalogue

    def subject_types(self) -> Collection[str]:
        return self.runtime.subjects.types.keys()

    def subject_fields(self, type: str) -> Mapping[str, Field]:
        return self.runtime.subjects.types[type].fields

    def subject_has_owner(self, type: str) -> bool:
        """An owner's instance on a shared record has that owner."""
        subjects = self.runtime.subjects
        return subjects.types[type].has_owner or bool(self.owner and type in subjects.shared)

    def owner_fields(self) -> Mapping[str, Field]:
        owners = self.runtime.subjects.owners
        return owners.fields if owners else {}

    def definition_keys(self) -> Collection[str]:
        with self.transaction() as tx:
            return [*self.unsaved, *(row.key for row in definitions.listed(tx, [self.owner]))]

    def definition(self, key: str) -> ChildDefinition | None:
        if key in self.unsaved:
            return self.unsaved[key]
        if key not in self._stored:
            self._stored[key] = self.stored(key)
        return self._stored[key]

    def stored(self, key: str) -> ChildDefinition | None:
        with self.transaction() as tx:
            row = definitions.get(tx, key, self.owner)
            if row is None:
                return None
            graph = definitions.version(tx, row.version_id).graph if row.version_id else None
        return ChildDefinition(row.subject_type or None, graph)

    def names(self, kind: str) -> Collection[str] | None:
        if kind not in self._names:
            source = self.runtime.names.get(kind)
            self._names[kind] = source and source(self.transaction, self.owner)
        names = self._names[kind]
        if kind == "trigger_endpoint" and isinstance(names, Mapping):
            return self._with_unsaved_endpoints(names)
        return names

    def allows(self, step_type: str) -> bool:
        """Every graph needs a trigger and an end, and an app-wide one is the host's own."""
        rule = self.runtime.allows_step
        exempt = not self.owner or step_type in ("trigger", "end")
        return rule is None or exempt or bool(rule(step_type, self.owner))

    def _with_unsaved_endpoints(self, holders: Mapping[str, str]) -> dict[str, str]:
        graphs = {key: each.graph for key, each in self.unsaved.items() if each.graph}
        taken = {endpoint: key for endpoint, key in holders.items() if key not in graphs}
        for key, graph in graphs.items():
            trigger = next(node["config"] for node in graph["nodes"] if node["type"] == "trigger")
            if trigger["trigger"] == "webhook" and trigger.get("endpoint") is not None:
                taken[str(trigger["endpoint"])] = key
        return taken
