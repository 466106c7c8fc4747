"""Plain JSON: the only kind of data that an instance stores, sends or logs."""

import hashlib
import json
import math
import re
from collections.abc import Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import msgspec

from .errors import StepwellError
from .jsontext import MAX_DIGITS, Numeral, parse

__all__ = [
    "HIDDEN",
    "NotPlain",
    "Place",
    "TooHeavy",
    "check_json",
    "checksum",
    "clone",
    "converted",
    "dotted",
    "encode",
    "instant_text",
    "loggable",
    "parse",
    "plain",
    "plain_object",
    "pointer",
    "printable",
    "shown",
    "weight",
]

Place = tuple[str | int, ...]
"""The keys and indexes that lead to a value inside a document."""

MAX_DEPTH = 32
# Parts that are shared in memory are repeated in JSON, so a small object can stand for terabytes.
# A copy therefore stops at a weight: its characters, and so much for each value.
MAX_WEIGHT = 64 * 1024 * 1024
_VALUE_WEIGHT = 16  # a value takes two bytes or more, so no byte of JSON weighs this much
_MEASURED = 1024 * 1024  # beyond any limit, so that most refusals can give the size
TOO_MUCH = f"over {MAX_WEIGHT} characters, with {_VALUE_WEIGHT} counted for each value"
HIDDEN = "[redacted]"
_INTEGER_BOUND = 10**MAX_DIGITS
_SURROGATE = re.compile("[\ud800-\udfff]")
_RESPELLED = re.compile("e[-+][0-9]|\u2028|\u2029")
_STRING_OR_EXPONENT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|(\d)(\.\d+)?e([-+]\d+)')

_encoder = msgspec.json.Encoder()
_measurer = msgspec.json.Encoder(enc_hook=Numeral.plain)


class NotPlain(Exception):
    """A value that JSON cannot hold. The place is filled in as the error leaves each level."""

    def __init__(self, reason: str) -> None:
        self.reason = reason
        self.place: Place = ()


class TooHeavy(NotPlain):
    """A value so large that it was not measured to its end."""


def encode(value: Any) -> bytes:
    return _encoder.encode(value)


def plain(value: object, where: str, code: str) -> Any:
    """A copy as plain JSON, with decimals, dates and UUIDs as exact text.

    Raises `code`, naming the field under `where`, for whatever could not be stored and read back.
    """
    try:
        return _Copier().copy(value, MAX_DEPTH)
    except NotPlain as fault:
        raise _refusal(fault, where, code) from None


def plain_object(
    value: object, where: str, code: str, max_bytes: int, *, decimals: bool = False
) -> dict[str, Any]:
    """As `plain`, for a mapping of at most `max_bytes` once encoded. None gives `{}`.

    With `decimals`, those stay as they are, for a check against declared types that is to follow.
    """
    if value is None:
        return {}
    if type(value) is not dict and not isinstance(value, Mapping):
        raise StepwellError(code, f"{where} must be an object, not {type(value).__name__}")
    try:
        copy: dict[str, Any] = _Copier(max_bytes, decimals=decimals).copy(value, MAX_DEPTH)
    except TooHeavy as fault:
        raise _refusal(fault, where, code, max_bytes=max_bytes) from None
    except NotPlain as fault:
        raise _refusal(fault, where, code) from None
    size = len(_measurer.encode(copy))
    if size > max_bytes:
        message = f"{where} is {size} bytes, over the limit of {max_bytes}"
        raise StepwellError(code, message, {"bytes": size, "max_bytes": max_bytes})
    return copy


def converted(value: object) -> Any:
    """As `plain`, but raises NotPlain."""
    return _Copier().copy(value, MAX_DEPTH)


def check_json(value: object, max_bytes: int) -> None:
    """Raise NotPlain unless `value` is plain JSON as it stands; TooHeavy far past `max_bytes`."""
    _Copier(max_bytes, convert=False).copy(value, MAX_DEPTH)


def loggable(value: Mapping[str, Any], max_bytes: int) -> dict[str, Any]:
    """A step's input as its log keeps it. Never raises: a faulty value is described instead."""
    logged, copier = {}, _Copier()
    for given, item in value.items():
        key = printable(str(given))
        try:
            logged[key] = copier.copy(item, MAX_DEPTH - 1)
        except NotPlain as fault:
            logged[key] = printable(f"[not logged: {dotted(fault.place, key)} {fault.reason}]")
    size = len(_encoder.encode(logged))
    return logged if size <= max_bytes else {"truncated": True, "bytes": size}


def clone(value: Any) -> Any:
    """A copy that shares no dict or list with `value`. Nothing is checked or converted."""
    if type(value) is dict:
        return {key: clone(item) for key, item in value.items()}
    if type(value) is list:
        return [clone(item) for item in value]
    return value


def weight(value: Any) -> int:
    """What counts against MAX_WEIGHT."""
    if type(value) is str:
        return _VALUE_WEIGHT + len(value)
    if type(value) is dict:
        return _VALUE_WEIGHT + sum(len(str(key)) + weight(item) for key, item in value.items())
    return _VALUE_WEIGHT + (sum(map(weight, value)) if type(value) is list else 0)


def printable(text: str, limit: int = 2000) -> str:
    """Text that any database stores: NUL and lone surrogates escaped, at most `limit` long."""
    safe = text[: limit + 1].replace("\x00", "\\x00").encode(errors="backslashreplace").decode()
    return safe if len(safe) <= limit else safe[: limit - 1] + "…"


def shown(value: object) -> str:
    """A value as a message quotes it: short, and in JSON's spelling."""
    try:
        copy = _Copier(max_bytes=80).copy(value, MAX_DEPTH)
        return printable(json.dumps(copy, ensure_ascii=False), 80)
    except NotPlain:
        text = f"a value of type {type(value).__name__}"
        return printable(f'"{value[:80]}"' if isinstance(value, str) else text, 80)


def dotted(place: Place, root: str = "") -> str:
    """A place as Python would reach it: `output.items[2].name`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{printable(step, 60)}" for step in place)
    return (root + "".join(steps)).removeprefix(".")


def pointer(place: Place) -> str:
    """A place as a JSON pointer: `/output/items/2/name`."""
    return "".join(f"/{str(step).replace('~', '~0').replace('/', '~1')}" for step in place)


def checksum(graph: Any) -> str:
    """The format's SHA-256 of a graph: key order and `{}` against `[]` make no difference."""
    text = json.dumps(_canonical(graph), sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    if _RESPELLED.search(text):
        text = _STRING_OR_EXPONENT.sub(_as_the_format_spells_it, text)
    return hashlib.sha256(text.encode()).hexdigest()


def instant_text(instant: datetime) -> str:
    """An instant as the format writes it: in UTC, to the second."""
    return instant.astimezone(UTC).isoformat(timespec="seconds")


def _refusal(fault: NotPlain, where: str, code: str, **details: Any) -> StepwellError:
    return StepwellError(code, f"{dotted(fault.place, where)} {fault.reason}", details)


class _Copier:
    __slots__ = ("_convert", "_decimals", "_left", "_max_bytes")

    def __init__(
        self, max_bytes: int | None = None, convert: bool = True, decimals: bool = False
    ) -> None:
        self._max_bytes, self._convert, self._decimals = max_bytes, convert, decimals
        self._left = MAX_WEIGHT if max_bytes is None else _VALUE_WEIGHT * max_bytes + _MEASURED

    def copy(self, value: Any, room: int) -> Any:
        kind = type(value)
        if kind is str:
            self._spend(len(value))
            if "\x00" in value:
                raise NotPlain("holds a NUL character (U+0000)")
            if not value.isascii() and (found := _SURROGATE.search(value)):
                raise NotPlain(f"holds a lone surrogate (U+{ord(found[0]):X})")
            return value
        if kind is int:
            if (bits := value.bit_length()) > 64:
                if not -_INTEGER_BOUND < value < _INTEGER_BOUND:
                    raise NotPlain(f"is an integer of more than {MAX_DIGITS} digits")
                self._spend(bits)
            return value
        if kind is bool or value is None:
            return value
        if kind is float:
            if not math.isfinite(value):
                raise NotPlain(f"is {value}, not a finite number")
            return value
        if kind is dict or kind is list:
            return self._items(value, room)
        if not self._convert:
            raise NotPlain(f"is of type {kind.__name__}, which is not JSON")
        copy = self.copy(_nearest(value), room)
        return value if self._decimals and kind in (Decimal, Numeral) else copy

    def _items(self, value: dict[Any, Any] | list[Any], room: int) -> Any:
        if not room:
            raise NotPlain(f"is nested more than {MAX_DEPTH} deep, or contains itself")
        self._spend(_VALUE_WEIGHT * len(value))
        step: Any = 0
        try:
            if isinstance(value, list):
                items = []
                for step, item in enumerate(value):  # noqa: B007 - read when an item is refused
                    items.append(self.copy(item, room - 1))
                return items
            members = {}
            for step, item in value.items():
                # Most keys and values are short ASCII text, which the member's weight covers, and
                # a call for each costs more than the check.
                if type(step) is str and len(step) < 32 and step.isascii() and "\x00" not in step:
                    key = step
                elif isinstance(step, str):
                    key = self.copy(step, room)
                else:
                    break
                if type(item) is str and len(item) < 32 and item.isascii() and "\x00" not in item:
                    members[key] = item
                else:
                    members[key] = self.copy(item, room - 1)
            else:
                return members
        except TooHeavy:
            raise
        except NotPlain as fault:
            fault.place = (step, *fault.place)
            raise
        raise NotPlain(f"has a key of type {type(step).__name__}; keys must be text")

    def _spend(self, amount: int) -> None:
        self._left -= amount
        if self._left < 0:
            if self._max_bytes is None:
                raise TooHeavy(f"holds {TOO_MUCH}")
            raise TooHeavy(f"is far over the limit of {self._max_bytes} bytes")


def _nearest(value: object) -> object:
    match value:
        case Enum():
            return value.value
        case Numeral():
            return value.plain()
        case Decimal():
            if not value.is_finite():
                raise NotPlain(f"is {value}, not a finite number")
            if abs(value.adjusted()) > MAX_DIGITS:
                raise NotPlain(f"is a decimal of more than {MAX_DIGITS} digits")
            return format(value, "f")
        case date():
            return value.isoformat()
        case UUID():
            return str(value)
        case Mapping():
            return dict(value)
        case list() | tuple():
            return list(value)
        case str():
            return str.__str__(value)
        case int():
            return int(value)
        case float():
            return float(value)
    raise NotPlain(f"is of type {type(value).__name__}, which is not JSON")


def _as_the_format_spells_it(found: re.Match[str]) -> str:
    """The checksum was defined by PHP, which differs from Python in these spellings."""
    if found[1] is None:
        return found[0].replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")
    if found[3] == "+16":
        return f"{Decimal(found[0]):f}.0"
    return f"{found[1]}{found[2] or '.0'}e{int(found[3]):+}"


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        if not value or ("0" in value and value.keys() == set(map(str, range(len(value))))):
            return [_canonical(value[str(index)]) for index in range(len(value))]
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return value
