"""Keys that let an event find the few waits it may satisfy without testing them all.

If a wait's `where` holds for a payload, their keys are equal. The converse is not promised, so
`where` is still tested on each wait that a key finds.
"""

import hashlib
from collections.abc import Mapping
from datetime import date
from typing import Any

from .conditions import operand
from .scope import Scope
from .values import as_decimal, as_text, decimal_text, dig_event, is_reference

MAX_PATH = 191
_PAYLOAD = "trigger."
_FIXED_WHILE_WAITING = ("input.", "steps.")


def wait_correlation(where: Mapping[str, Any] | None, scope: Scope) -> tuple[str, str] | None:
    """A payload path and the 32-character key that an event must have there, if there is one."""
    if not where:
        return None
    found = [
        (path, value)
        for clause in _required_clauses(where)
        for path, value in _equated(clause, scope)
        if len(path) <= MAX_PATH and not isinstance(value, date)
    ]
    for path, value in found:
        if key := _key(value):
            return path, key
    return None


def payload_correlation(payload: Mapping[str, Any], path: str) -> str | None:
    """An event's key at `path`. With None it satisfies no wait that is keyed by that path."""
    return _key(dig_event(payload, path))


def _required_clauses(where: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The `equals` clauses that must hold; those with a reference first, as they tell apart."""
    if "all" not in where:
        return [where] if where.get("op") == "equals" else []
    clauses = [clause for part in where["all"] for clause in _required_clauses(part)]
    return sorted(clauses, key=lambda clause: not isinstance(clause.get("value"), dict))


def _equated(clause: Mapping[str, Any], scope: Scope) -> list[tuple[str, Any]]:
    field, written = clause["field"], clause.get("value")
    ref = written.get("ref", "") if is_reference(written) else None
    if field.startswith(_PAYLOAD) and (ref is None or ref.startswith(_FIXED_WHILE_WAITING)):
        return [(field.removeprefix(_PAYLOAD), operand(written, scope))]
    if field.startswith(_FIXED_WHILE_WAITING) and ref and ref.startswith(_PAYLOAD):
        return [(ref.removeprefix(_PAYLOAD), scope.read(field))]
    return []


def _key(value: object) -> str | None:
    """Waits are stored with it, so it must not change. "007" and "7" share one."""
    number = as_decimal(value)
    text = as_text(value) if number is None else decimal_text(number)
    return None if text is None else hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
