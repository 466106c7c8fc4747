"""Deciding whether a condition holds."""

import operator
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import repeat
from typing import Any

from .scope import Scope
from .values import as_day, as_decimal, as_instant, as_key, as_plain_number, is_reference, same_text

TRIGGERED_BY = {"kind": "triggered_by"}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TEXT_TYPES = ("string", "text", "enum", "party")
_NUMBER_TYPES = ("integer", "decimal")
_ITEM_OF_DATA = {"ref": ""}  # an item of a list that a reference gave: no literal, and untyped
_COMPARISONS = {
    "equals": operator.eq,
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
    "after": operator.gt,
    "before": operator.lt,
    "from": operator.ge,  # the two halves of `between`
    "to": operator.le,
}


def holds(condition: Mapping[str, Any], scope: Scope) -> bool:
    """Evaluate a well-formed condition. A null or incomparable side makes a clause false."""
    if "all" in condition:
        return all(holds(part, scope) for part in condition["all"])
    if "any" in condition:
        return any(holds(part, scope) for part in condition["any"])
    if "not" in condition:
        return not holds(condition["not"], scope)
    return _clause_holds(condition, scope)


def operand(written: Any, scope: Scope) -> Any:
    """The value that a clause compares its field with. It is no copy."""
    if isinstance(written, list):
        return [operand(item, scope) for item in written]
    if is_reference(written) and "ref" in written:
        return scope.read(written["ref"])
    return scope.starter if written == TRIGGERED_BY else scope.resolve(written)


def _clause_holds(clause: Mapping[str, Any], scope: Scope) -> bool:
    op, written = clause["op"], clause.get("value")
    left = scope.read(clause["field"])
    if op == "empty":
        return left is None or left in ("", [], {})
    if left is None:
        return False
    right = operand(written, scope)
    if op == "contains":
        return _contains(left, right, clause.get("case") == "insensitive")

    kind, zone = scope.type_of(clause["field"]), scope.graph.zone
    if op == "equals":
        return _equals(kind, left, right, written, scope)
    if op == "in":
        if not isinstance(right, list):
            return False
        sources = written if isinstance(written, list) else repeat(_ITEM_OF_DATA)
        return any(_equals(kind, left, *pair, scope) for pair in zip(right, sources, strict=False))
    if op == "between":
        return (
            isinstance(right, list)
            and len(right) == 2
            and _compares("from", kind, left, right[0], zone)
            and _compares("to", kind, left, right[1], zone)
        )
    return _compares(op, kind, left, right, zone)


def _equals(kind: str | None, left: Any, right: Any, written: Any, scope: Scope) -> bool:
    """`kind` is the declared type of `left`, and `written` is how the graph spells `right`."""
    if isinstance(left, bool) or isinstance(right, bool):
        return left is right
    path = written.get("ref") if is_reference(written) else None
    if kind in _NUMBER_TYPES:  # publishing has checked that a literal is a number
        return bool(left == (as_decimal if path is None else as_plain_number)(right))
    if kind in ("date", "datetime") or (kind is None and isinstance(right, date)):
        return _compares("equals", kind, left, right, scope.graph.zone)
    if kind is None and written != TRIGGERED_BY and scope.type_of(path or "") not in _TEXT_TYPES:
        first, second = as_plain_number(left), as_plain_number(right)
        if first is not None and second is not None:
            return first == second
    return same_text(left, right)


def _contains(left: Any, right: Any, insensitive: bool) -> bool:
    if isinstance(left, list):
        if isinstance(right, bool):
            return any(item is right for item in left)
        return any(not isinstance(item, bool) and same_text(item, right) for item in left)
    part = None if isinstance(right, bool) else as_key(right)
    if not part or not isinstance(left, str):
        return False
    return part.casefold() in left.casefold() if insensitive else part in left


def _compares(op: str, kind: str | None, left: Any, right: Any, zone: tzinfo) -> bool:
    if isinstance(left, bool) or isinstance(right, bool):
        return False
    kind = kind or _untyped_kind(op, left, right, zone)
    first, second = _comparable(kind, left, zone), _comparable(kind, right, zone)
    return first is not None and second is not None and _COMPARISONS[op](first, second)


def _untyped_kind(op: str, left: Any, right: Any, zone: tzinfo) -> str:
    if isinstance(right, date):
        return "datetime" if isinstance(right, datetime) else "date"
    if op in ("before", "after"):
        return "datetime"
    if as_decimal(left) is not None and as_decimal(right) is not None:
        return "decimal"
    if op in ("from", "to") and as_instant(left, zone) and as_instant(right, zone):
        return "datetime"
    return "text"


def _comparable(kind: str, value: Any, zone: tzinfo) -> Any:
    if kind in _NUMBER_TYPES:
        return as_decimal(value)
    if kind == "date":
        return as_day(value, zone)
    if kind == "datetime":
        # Two datetimes of one zone would compare by wall clock, wrongly in a repeated hour.
        instant = as_instant(value, zone)
        return None if instant is None else (instant - _EPOCH) // timedelta(seconds=1)
    return as_key(value)
