"""References, and the conditions that are made of them."""

from collections.abc import Collection
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import NoReturn, Union
from uuid import UUID

from .values import Part, Party, Relative, given, refusal, written

Number = Union[int, float, Decimal, str, "Ref"]
Time = Union[date, str, Relative, "Ref"]
Scalar = Number | Time | bool | Enum | UUID | Party


class Condition(Part):
    """Join conditions with `&`, `|` and `~`."""

    def __and__(self, other: "Condition") -> "Condition":
        return self._joined("all", other)

    def __or__(self, other: "Condition") -> "Condition":
        return self._joined("any", other)

    def __invert__(self) -> "Condition":
        return Condition({"not": self.json})

    def __bool__(self) -> NoReturn:
        raise refusal("a condition holds only in an instance; write & | ~ in place of and, or, not")

    def _joined(self, group: str, other: "Condition") -> "Condition":
        # Flat, because conditions may nest only a few levels deep.
        parts = [part for each in (self, other) for part in each.json.get(group, [each.json])]
        return Condition({group: parts})


def all_of(*conditions: Condition) -> Condition:
    return Condition(given(all=conditions))


def any_of(*conditions: Condition) -> Condition:
    return Condition(given(any=conditions))


class Ref(Part):
    """The value at a path when a step runs. Its methods make conditions."""

    @property
    def path(self) -> str:
        return str(self.json["ref"])

    def equals(self, value: Scalar) -> Condition:
        return self._clause("equals", value)

    def one_of(self, values: Union[Collection[Scalar], "Ref"]) -> Condition:
        return self._clause("in", values)

    def contains(self, value: Scalar, *, ignore_case: bool = False) -> Condition:
        clause = self._clause("contains", value)
        return Condition(clause.json | {"case": "insensitive"}) if ignore_case else clause

    def empty(self) -> Condition:
        """Holds for null, "", [] and {}."""
        return Condition({"field": self.path, "op": "empty"})

    def gt(self, value: Number) -> Condition:
        return self._clause("gt", value)

    def gte(self, value: Number) -> Condition:
        return self._clause("gte", value)

    def lt(self, value: Number) -> Condition:
        return self._clause("lt", value)

    def lte(self, value: Number) -> Condition:
        return self._clause("lte", value)

    def between(self, low: Number | Time, high: Number | Time) -> Condition:
        """Both ends are included."""
        return self._clause("between", [low, high])

    def before(self, value: Time) -> Condition:
        return self._clause("before", value)

    def after(self, value: Time) -> Condition:
        return self._clause("after", value)

    def _clause(self, op: str, value: object) -> Condition:
        return Condition({"field": self.path, "op": op, "value": written(value)})

    def __bool__(self) -> NoReturn:
        raise refusal(f"{self.path} has a value only in an instance; test it with .equals(True)")


def ref(path: str) -> Ref:
    """A path such as "subject.total", "input.copies", "trigger.payload.id" or "now"."""
    return Ref({"ref": path})


def path_of(field: Ref | str | None) -> str | None:
    return field.path if isinstance(field, Ref) else field
