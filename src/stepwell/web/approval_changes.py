"""Telling which fields have changed since the approval page was served.

The page runs no script and the server keeps no copy of it, so its form carries the old values back.
They are only ever displayed: the digest decides whether an answer counts.
"""

import hashlib
from base64 import urlsafe_b64decode, urlsafe_b64encode

import msgspec

from .words import Fact

_BRIEF = 60  # characters kept of an old value
_MAX_SEEN = 7000  # with the longest comment, this still fits the form's body


def seen(fields: list[Fact]) -> str:
    """For a subject with very many fields, the old values are left out, and then all of it."""
    for length in (_BRIEF, 0):
        notes = [(_checksum(each), _brief(each, length)) for each in fields]
        text = urlsafe_b64encode(msgspec.json.encode(notes)).decode().rstrip("=")
        if len(text) <= _MAX_SEEN:
            return text
    return ""


def rows(fields: list[Fact], earlier: str) -> list[dict[str, str | None]]:
    """Each field's `label` and `value`, and in `was` its old value if that differs."""
    try:
        notes = msgspec.json.decode(urlsafe_b64decode(earlier + "=="), type=list[tuple[str, str]])
    except ValueError:
        notes = []
    was = {
        index: brief
        for index, (field, (checksum, brief)) in enumerate(zip(fields, notes, strict=False))
        if len(notes) == len(fields) and checksum != _checksum(field)
    }
    return [
        {"label": each.label, "value": each.value, "was": was.get(index)}
        for index, each in enumerate(fields)
    ]


def _checksum(field: Fact) -> str:
    return hashlib.sha256(ascii(field.value).encode()).hexdigest()[:8]


def _brief(field: Fact, length: int) -> str:
    text = field.value or "not set"
    return text if len(text) <= length else f"{text[:length]}…"
