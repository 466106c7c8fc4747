"""A decimal as a template sees it."""

import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from ...language.values import as_decimal


def _comparing(holds: Callable[[Any, Any], bool]) -> Callable[[Any, object], Any]:
    def compare(self: Any, other: object) -> Any:
        numeric = isinstance(other, int | float | Decimal | Amount)
        number = as_decimal(other) if numeric else None
        return NotImplemented if number is None else holds(Decimal(self), Decimal(number))

    return compare


class _AsWritten:
    """Python takes the float 19.9 for a little less than the decimal 19.90."""

    __eq__, __ne__ = _comparing(operator.eq), _comparing(operator.ne)
    __lt__, __le__ = _comparing(operator.lt), _comparing(operator.le)
    __gt__, __ge__ = _comparing(operator.gt), _comparing(operator.ge)

    def __hash__(self) -> int:
        return hash(Decimal(str(self)))


class _Comparable(_AsWritten, Decimal):
    pass


class Amount(_AsWritten, str):
    """A decimal's exact text, which Liquid compares and sorts as a number."""

    def __liquid__(self) -> Decimal:
        return _Comparable(self)
