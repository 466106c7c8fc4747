"""Liquid's filters for numbers. python-liquid's own work in floats, and round halves to even."""

import math
import operator
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext
from typing import Any

from liquid.filter import flatten, num_arg

from ...language.jsontext import MAX_DIGITS
from ...language.values import as_decimal
from .amounts import Amount

Number = int | float | Decimal

_EXACT = Context(prec=2 * MAX_DIGITS, rounding=ROUND_HALF_UP)
_PLACES = 16  # of a quotient that does not end


def _number(value: object) -> Number:
    """As in Liquid, what is no number counts as 0."""
    if isinstance(value, int | float):
        return value
    number = as_decimal(value)
    if number is None:
        loose = num_arg(value, default=0)  # such as ".5"
        return loose if as_decimal(loose) is not None else 0
    return number if isinstance(value, Amount) or "." in str(value) else int(number)


def _result(number: Number, *operands: Number) -> int | float | Amount:
    """A decimal if any operand is one, and otherwise what Liquid gives."""
    if not any(isinstance(each, Decimal) for each in operands):
        return float(number) if isinstance(number, Decimal) else number
    text = format(number or abs(number), "f")
    if as_decimal(text) is None:
        raise ValueError(f"a result has more than {MAX_DIGITS} digits")
    return Amount(text)


def _arithmetic(operation: Callable[[Any, Any], Any]) -> Callable[[object, object], object]:
    def apply(left: object, right: object) -> object:
        first, second = _number(left), _number(right)
        if isinstance(first, int) and isinstance(second, int):
            return operation(first, second)
        with localcontext(_EXACT):
            return _result(operation(Decimal(str(first)), Decimal(str(second))), first, second)

    return apply


def _divided(first: Any, second: Any) -> Any:
    if not second:
        raise ValueError("cannot divide by 0")
    if isinstance(first, int):
        return first // second
    quotient = first / second
    places = _PLACES - min(quotient.adjusted(), 0)
    return quotient if -quotient.as_tuple().exponent <= places else round(quotient, places)


def _modulo(first: Any, second: Any) -> Any:
    """With the sign of the divisor, which Decimal's own does not have."""
    if not second:
        raise ValueError("cannot divide by 0")
    return (first % second + second) % second


def _round(value: object, digits: object = 0) -> object:
    number, places = _number(value), max(-MAX_DIGITS, min(int(_number(digits)), MAX_DIGITS))
    with localcontext(_EXACT):
        rounded = round(Decimal(str(number)), places)
        return int(rounded) if places <= 0 or isinstance(number, int) else _result(rounded, number)


def _abs(value: object) -> object:
    with localcontext(_EXACT):
        number: Any = _number(value)
        return _result(abs(number), number)


def _choosing(pick: Callable[..., Number]) -> Callable[[object, object], object]:
    def choose(left: object, right: object) -> object:
        chosen = pick(_number(left), _number(right), key=as_decimal)
        return _result(chosen, chosen)

    return choose


def _sum(items: object, key: object = None) -> object:
    values = flatten(items) if isinstance(items, list | range) else [items]
    if isinstance(key, str | int):
        values = [item.get(key) if isinstance(item, dict) else None for item in values]
    total: object = 0
    for value in values:
        total = FILTERS["plus"](total, value)
    return total


FILTERS: dict[str, Callable[..., object]] = {
    "plus": _arithmetic(operator.add),
    "minus": _arithmetic(operator.sub),
    "times": _arithmetic(operator.mul),
    "divided_by": _arithmetic(_divided),
    "modulo": _arithmetic(_modulo),
    "at_least": _choosing(max),
    "at_most": _choosing(min),
    "ceil": lambda value: math.ceil(_number(value)),
    "floor": lambda value: math.floor(_number(value)),
    "abs": _abs,
    "round": _round,
    "sum": _sum,
}
