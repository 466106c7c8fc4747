"""What a caller may do."""

from enum import StrEnum
from typing import NoReturn

from ...language.errors import StepwellError
from ...language.jsondata import shown


class Role(StrEnum):
    """Each may do all that those before it may, and they compare in that order."""

    viewer = "viewer"
    approver = "approver"
    author = "author"
    operator = "operator"

    @classmethod
    def of(cls, value: object) -> "Role":
        """From a caller's raw argument, which `Role(value)` would spell out whole if unknown."""
        return cls(value) if isinstance(value, str) else cls._missing_(value)

    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        message = f"role must be one of {', '.join(cls)}, not {shown(value)}"
        raise StepwellError("invalid_argument", message)

    def __lt__(self, other: str) -> bool:
        order = list(Role)
        return order.index(self) < order.index(Role(other))

    def __gt__(self, other: str) -> bool:
        return Role(other) < self

    def __le__(self, other: str) -> bool:
        return not self > other

    def __ge__(self, other: str) -> bool:
        return not self < other
