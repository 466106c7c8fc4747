"""Keys that let an event find the few waits it may satisfy without testing them all.

If a wait's `where` holds for a payload, the payload has one of the wait's keys. The converse is
not promised, so `where` is still tested on each wait that a key finds.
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


def wait_correlations(where: Mapping[str, Any], scope: Scope) -> list[tuple[str, str]] | None:
    """Payload paths with 32-character keys, of which an event must have one; None if any may do."""
    if "all" in where:
        found = [(part, wait_correlations(part, scope)) for part in where["all"]]
        # A reference tells instances apart, where a literal is the same for all.
        ranked = [(not _refers(part), len(keys), keys) for part, keys in found if keys is not None]
        return min(ranked, key=lambda each: each[:2])[2] if ranked else None
    if "any" in where:
        parts = [wait_correlations(part, scope) for part in where["any"]]
        return None if None in parts else sorted({key for keys in parts for key in keys or ()})
    path, values = _pinned(where, scope)
    if not path or len(path) > MAX_PATH or any(isinstance(each, date) for each in values):
        return None
    return sorted({(path, key) for key in map(_key, values) if key})


def payload_correlation(payload: Mapping[str, Any], path: str) -> str | None:
    """An event's key at `path`. With None it satisfies no wait that is keyed by that path."""
    return _key(dig_event(payload, path))


def _refers(where: Mapping[str, Any]) -> bool:
    if parts := where.get("all") or where.get("any"):
        return any(map(_refers, parts))
    return any(isinstance(each, dict) for each in _written(where))


def _written(clause: Mapping[str, Any]) -> list[Any]:
    value = clause.get("value")
    return value if isinstance(value, list) else [value]


def _pinned(clause: Mapping[str, Any], scope: Scope) -> tuple[str, list[Any]]:
    """The payload path that the clause holds to fixed values, or "", and those values."""
    op, field = clause.get("op"), clause.get("field", "")
    if op not in ("equals", "in"):
        return "", []
    refs = [each.get("ref", "") for each in _written(clause) if is_reference(each)]
    if field.startswith(_PAYLOAD) and all(ref.startswith(_FIXED_WHILE_WAITING) for ref in refs):
        value = operand(clause.get("value"), scope)
        listed = op == "in" and isinstance(value, list)
        return field.removeprefix(_PAYLOAD), value if listed else [value]
    reads_payload = op == "equals" and refs and refs[0].startswith(_PAYLOAD)
    if reads_payload and field.startswith(_FIXED_WHILE_WAITING):
        return refs[0].removeprefix(_PAYLOAD), [scope.read(field)]
    return "", []


def _key(value: object) -> str | None:
    """Waits are stored with it, so it must not change. "007" and "7" share one."""
    number = as_decimal(value)
    text = as_text(value) if number is None else decimal_text(number)
    return None if text is None else hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
