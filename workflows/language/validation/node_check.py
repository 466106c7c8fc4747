"""The checks that a step type may ask for on the values in its config."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

from ..calendars import DEFAULT_CALENDAR, zone_names
from ..cycles import Links, depth_first
from ..durations import Duration, parse_duration
from ..errors import StepwellError, did_you_mean
from ..fields import Field
from ..grammar import read_condition
from ..graph import Input
from ..jsondata import Place, shown
from ..shapes import Fault
from ..values import as_text, is_reference
from .clauses import UNTYPED, operator_fault, value_faults
from .lookup import Lookup
from .report import NUMBER_AS_TEXT, Report

_ROOTS = ("subject", "owner", "input", "trigger", "steps", "now")
_PARTY_KEYS = {"user": "id", "field": "field", "role": "role"}


@dataclass(frozen=True)
class Surroundings:
    """What is known about the whole graph. None marks what an earlier fault has hidden."""

    document: dict[str, Any]
    lookup: Lookup
    key: str | None
    subject_type: str | None
    subject_fields: Mapping[str, Field] | None
    has_owner: bool
    inputs: Mapping[str, Input] | None
    sources: Links  # each node, with those that have an edge to it

    def leads(self, source: str, target: str | None) -> bool:
        """Whether some path leads from one node to the other."""
        bits, ancestors = self._ancestry
        return target in ancestors and bool(ancestors[target] & bits[source])

    @cached_property
    def _ancestry(self) -> tuple[dict[str, int], dict[str, int]]:
        """A bit for each node, and for each the bits of all before it. Cycles take more rounds."""
        order = depth_first(self.sources)[0]
        bits = {node: 1 << index for index, node in enumerate(order)}
        ancestors, before = dict(bits), None
        while ancestors != before:
            before = dict(ancestors)
            for node in order:
                for source in self.sources[node]:
                    ancestors[node] |= ancestors[source]
        return bits, ancestors


@dataclass(frozen=True, slots=True)
class NodeCheck:
    """Reports on one node. Each method ends with the place of its value in the config."""

    graph: Surroundings
    report: Report
    node: str | None
    base: Place = ()

    def at(self, *place: str | int) -> "NodeCheck":
        return NodeCheck(self.graph, self.report, self.node, (*self.base, *place))

    def error(self, code: str, message: str, /, *place: str | int, **params: Any) -> None:
        self.report.add(code, message, (*self.base, *place), node=self.node, **params)

    def warning(self, code: str, message: str, /, *place: str | int, **params: Any) -> None:
        self.error(code, message, *place, severity="warning", **params)

    def used_as_text(self, value: Any, /, *place: str | int) -> None:
        """A fraction does not remember whether it was written 1.1 or 1.10."""
        for index, item in enumerate(value) if isinstance(value, list) else ():
            self.used_as_text(item, *place, index)
        if isinstance(value, float):
            message = f'this number is used as the text "{as_text(value)}"; write it in quotes'
            self.warning(NUMBER_AS_TEXT, message, *place)

    def invalid(self, message: str, *place: str | int, keyword: str, expected: Any = None) -> None:
        self.error("invalid_config", message, *place, keyword=keyword, expected=expected)

    def fits(self, faults: Iterable[Fault], unknown_key_code: str = "invalid_config") -> bool:
        """Report a schema's faults, and tell whether there were none."""
        before = len(self.report.issues)
        for fault in faults:
            code = unknown_key_code if fault.keyword == "additionalProperties" else "invalid_config"
            params = {"keyword": fault.keyword, "expected": fault.expected}
            self.error(code, fault.message, *fault.place, **params)
        return len(self.report.issues) == before

    def exactly_one(self, config: Mapping[str, Any], *keys: str) -> None:
        if sum(key in config for key in keys) != 1:
            message = f"needs exactly one of {', '.join(map(shown, keys))}"
            self.invalid(message, keyword="oneOf", expected=list(keys))

    def field(self, path: str, *place: str | int) -> Field | None:
        """The declaration behind a path: UNTYPED if it has none, None if it cannot be read."""
        root, _, rest = path.partition(".")
        code, reason = "unknown_field", ""
        if path == "now":
            return Field("datetime")
        if root == "trigger":
            if rest:
                return UNTYPED
            reason = 'name a key in it, as in "trigger.payload.id"'
        elif root == "steps":
            code, reason = "invalid_reference", self._step_fault(rest)
            if not reason:
                return UNTYPED
        elif root == "subject" and self.graph.subject_type is None:
            reason = "the definition has no subject type"
        elif root == "owner" and not self.graph.has_owner:
            reason = "neither the definition nor its subject type has an owner"
        elif root in ("subject", "owner", "input"):
            declared = self._declared(root)
            if declared is None or rest in declared:
                return None if declared is None else declared[rest]
            code, reason = self._undeclared(root, rest)
            reason += self.report.near(rest, declared)
        else:
            near = did_you_mean(root, _ROOTS) if root != "now" else ""
            reason = f"a path is now, or starts with {', '.join(_ROOTS[:-1])}{near}"
        self.error(code, f"cannot read {shown(path)}: {reason}", *place, field=path)
        return None

    def value(self, value: Any, *place: str | int) -> None:
        """Check every reference in a value, at any depth."""
        if is_reference(value):
            if "ref" in value:
                self.field(value["ref"], *place, "ref")
            else:
                self.duration(value["relative"], *place, "relative", signed=True)
        elif isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                self.value(item, *place, key)

    def condition(self, condition: object, *place: str | int) -> None:
        check = self.at(*place)
        clauses, faults = read_condition(condition)
        for fault in faults:
            if fault.keyword in ("depth", "clauses"):
                params = {"kind": fault.keyword, "limit": fault.expected}
                check.error("condition_too_complex", fault.message, *fault.place, **params)
            else:
                check.fits([fault])
        for within, clause in clauses:
            check.at(*within)._clause(clause)

    def duration(self, written: object, *place: str | int, signed: bool = False) -> Duration | None:
        try:
            duration = parse_duration(written)
        except StepwellError as fault:
            self.invalid(fault.message, *place, keyword="format", expected="duration")
            return None
        if duration.calendar is not None:
            self.calendar(duration.calendar, *place, "calendar")
        if not signed and duration.nominal < timedelta():
            self.invalid("must not be negative", *place, keyword="minimum", expected=0)
            return None
        return duration

    def calendar(self, name: str, *place: str | int) -> None:
        if name != DEFAULT_CALENDAR:
            self.known("calendar", name, *place, also=[DEFAULT_CALENDAR])

    def known(
        self, kind: str, name: str, *place: str | int, also: Iterable[str] = (), code: str = ""
    ) -> None:
        """Report `unknown_<kind>`, or `code`, unless the application has something of this name."""
        names = [*also, *(self.graph.lookup.names(kind) or ())]
        if name not in names:
            hint = did_you_mean(name, names) or (
                f"; known: {', '.join(names[:10])}" if names else ""
            )
            message = f"there is no {kind} {shown(name)}{hint}"
            self.error(code or f"unknown_{kind}", message, *place, **{kind: name})

    def timezone(self, name: str, *place: str | int) -> None:
        if name not in zone_names():
            spellings = {zone.lower(): zone for zone in zone_names()}
            hint = did_you_mean(name, spellings)
            if hint:
                near = hint.split('"')[1]
                hint = hint.replace(near, spellings[near])
            message = f"{shown(name)} is not an IANA time zone{hint}"
            self.invalid(message, *place, keyword="format", expected="timezone")

    def party(self, party: Mapping[str, Any], *place: str | int) -> None:
        key = _PARTY_KEYS.get(party["kind"])
        if key and key not in party:
            message = f'a party of the kind "{party["kind"]}" needs "{key}"'
            self.invalid(message, *place, keyword="required", expected=key)
        elif key == "role" and self.graph.lookup.names("role") is None:
            message = "a role needs a resolver; register one with @wf.roles"
            self.error("roles_unavailable", message, *place, key, role=party[key])
        elif key == "field":
            field = self.field(party[key], *place, key)
            if field and field.type != "party":
                message = f"{party[key]} is not a field of the type party"
                self.error("invalid_value", message, *place, key, field=party[key])

    def parties(self, parties: Iterable[Mapping[str, Any]], *place: str | int) -> None:
        for index, party in enumerate(parties):
            self.party(party, *place, index)

    def allowed(self, step_type: str, *place: str | int) -> None:
        if not self.graph.lookup.allows(step_type):
            message = f"this owner's graphs may not use {step_type}"
            self.error("step_not_allowed", message, *place, type=step_type)

    def _clause(self, clause: dict[str, Any]) -> None:
        path = clause["field"]
        field = self.field(path, "field")
        self.value(clause.get("value"), "value")
        if field is None:
            return
        if message := operator_fault(clause, field):
            params = {"field": path, "op": clause["op"], "type": field.type}
            self.error("operator_not_allowed", message, "op", **params)
            return
        for place, message in value_faults(clause, field):
            self.error("invalid_value", message, "value", *place, field=path)
        if field.type in ("string", "text") and clause["op"] != "empty":
            self.used_as_text(clause.get("value"), "value")

    def _declared(self, root: str) -> Mapping[str, Field] | None:
        if root == "subject":
            return self.graph.subject_fields
        if root == "owner":
            return self.graph.lookup.owner_fields()
        inputs = self.graph.inputs
        return None if inputs is None else {name: given.field for name, given in inputs.items()}

    def _undeclared(self, root: str, name: str) -> tuple[str, str]:
        if root == "input":
            return "unknown_input", f"the trigger declares no input {shown(name)}"
        holder = "the owner" if root == "owner" else f"subject type {self.graph.subject_type}"
        return "unknown_field", f"{holder} has no field {shown(name)}"

    def _step_fault(self, rest: str) -> str:
        node, *keys = rest.split(".")
        sources = self.graph.sources
        if keys[:1] != ["output"] or not all(keys):
            return 'write "steps.<node>.output" or "steps.<node>.output.<key>"'
        if node not in sources:
            return f"there is no node {shown(node)}{self.report.near(node, sources)}"
        if node == self.node:
            return "a node cannot read its own output"
        if not self.graph.leads(node, self.node):
            return f"no path leads from {node} to {self.node}"
        return ""
