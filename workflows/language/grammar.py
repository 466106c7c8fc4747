"""The form of a condition, apart from the fields and values that it names."""

from collections.abc import Iterator
from typing import Any

from .errors import did_you_mean
from .jsondata import Place, shown
from .shapes import Fault, unknown_key

MAX_DEPTH = 6
MAX_CLAUSES = 100
OPERATORS = (
    "equals",
    "in",
    "contains",
    "empty",
    "gt",
    "gte",
    "lt",
    "lte",
    "between",
    "before",
    "after",
)
_GROUPS = ("all", "any", "not")
_CLAUSE_KEYS = ("field", "op", "value", "case")
_FORMS = '{"field", "op", "value"}, {"all": [...]}, {"any": [...]} or {"not": {...}}'

Clause = tuple[Place, dict[str, Any]]


def read_condition(condition: object) -> tuple[list[Clause], list[Fault]]:
    """The well-formed clauses, and the faults. A limit's keyword is "depth" or "clauses"."""
    found = list(_parts(condition, (), 1))
    clauses = [part for part in found if not isinstance(part, Fault)]
    faults = [part for part in found if isinstance(part, Fault)]
    if len(clauses) > MAX_CLAUSES:
        message = f"the condition has {len(clauses)} clauses; the limit is {MAX_CLAUSES}"
        faults.append(Fault((), message, "clauses", MAX_CLAUSES))
    return clauses, faults


def _parts(part: object, place: Place, depth: int) -> Iterator[Clause | Fault]:
    if depth > MAX_DEPTH:
        yield Fault(place, f"conditions nest at most {MAX_DEPTH} deep", "depth", MAX_DEPTH)
        return
    if not isinstance(part, dict) or not part:
        yield Fault(place, f"a condition is {_FORMS}, not {shown(part)}", "type", "condition")
        return
    group = next((key for key in _GROUPS if key in part), None)
    if group is None:
        faults = list(_clause_faults(part, place))
        yield from faults
        if not faults:
            yield place, part
    elif len(part) > 1:
        yield Fault(place, f'"{group}" allows no other key beside it', "maxProperties", 1)
    elif group == "not":
        yield from _parts(part[group], (*place, group), depth + 1)
    elif isinstance(part[group], list) and part[group]:
        for index, inner in enumerate(part[group]):
            yield from _parts(inner, (*place, group, index), depth + 1)
    else:
        yield Fault((*place, group), "must be a list of one or more conditions", "minItems", 1)


def _clause_faults(clause: dict[str, Any], place: Place) -> Iterator[Fault]:
    for key in clause:
        if key not in _CLAUSE_KEYS:
            message = unknown_key(key, _CLAUSE_KEYS + _GROUPS)
            yield Fault((*place, key), message, "additionalProperties", list(_CLAUSE_KEYS))
    for key in ("field", "op"):
        if key not in clause:
            yield Fault(place, f'"{key}" is required', "required", key)
    if not isinstance(field := clause.get("field", ""), str):
        yield Fault((*place, "field"), f"must be a path, not {shown(field)}", "type", "string")
    if (op := clause.get("op", "equals")) not in OPERATORS:
        hint = did_you_mean(op, OPERATORS) or f"; known: {', '.join(OPERATORS)}"
        if str(op).startswith(("not", "!", "ne")):
            hint = '; to negate a clause, wrap it in {"not": ...}'
        yield Fault((*place, "op"), f"unknown operator {shown(op)}{hint}", "enum", list(OPERATORS))
    if (case := clause.get("case", "sensitive")) not in ("sensitive", "insensitive"):
        message = f'must be "sensitive" or "insensitive", not {shown(case)}'
        yield Fault((*place, "case"), message, "enum", ["sensitive", "insensitive"])
