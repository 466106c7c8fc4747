"""Data is stored as it came, but only operators see its secret-looking values."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from stepwell.workflows.observability.redaction import scrub_data, secrets_in

from ..callers import Caller, Role

T = TypeVar("T")


def hidden(caller: Caller, items: Sequence[T], *names: str, beside: object = None) -> list[T]:
    """Copies of dataclasses, with the secrets in those fields hidden.

    A secret of any of them, or of the data `beside`, is hidden under other keys too.
    """
    if caller.role >= Role.operator:
        return list(items)
    held: list[Any] = list(items)
    parts = [{name: getattr(each, name) for name in names} for each in held]
    secrets = secrets_in(parts, beside)
    return [
        replace(each, **scrub_data(part, secrets)) for each, part in zip(held, parts, strict=True)
    ]


def each_hidden(caller: Caller, items: Sequence[T], *names: str) -> list[T]:
    """For items that have nothing to do with one another."""
    return [hidden(caller, [each], *names)[0] for each in items]
