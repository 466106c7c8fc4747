"""Recognising some data again wherever it was copied to, and taking it out."""

import html
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote, quote_plus

import msgspec

ERASED = "[erased]"
# Anything shorter turns up by chance, so it is taken out only of a copy of its whole object.
SHORTEST_TEXT, SHORTEST_NUMBER = 3, 5

Scalar = str | bytes  # text, or the JSON of any other value, since 1 and True must differ

_FIELD_NAME = re.compile(r"[A-Za-z_][\w-]*")


def _json(value: Any) -> bytes:
    return msgspec.json.encode(value, order="sorted")


def _parts(data: Any) -> Iterator[Any]:
    """A key is data too, unless it looks like the name of a field."""
    yield data
    if isinstance(data, dict):
        yield from (key for key in data if not _FIELD_NAME.fullmatch(key))
        data = list(data.values())
    for each in data if isinstance(data, list) else ():
        yield from _parts(each)


def _scalar(value: Any) -> Scalar:
    return value if isinstance(value, str) else _json(value)


def scalars(*data: Any) -> set[Scalar]:
    parts = (part for each in data for part in _parts(each))
    return {_scalar(part) for part in parts if not isinstance(part, dict | list | None)}


def has_object(data: Any, wanted: Any) -> bool:
    return any(part == wanted for part in _parts(data))


@dataclass(frozen=True)
class Values:
    scalars: frozenset[Scalar] = frozenset()
    objects: frozenset[bytes] = frozenset()  # the JSON of those that the scalars came in

    @classmethod
    def of(cls, *data: Any) -> "Values":
        parts = (part for each in data for part in _parts(each))
        objects = frozenset(_json(part) for part in parts if part and isinstance(part, dict))
        return cls(frozenset(scalars(*data) - {"", ERASED}), objects)

    def __bool__(self) -> bool:
        return bool(self.scalars)

    def __or__(self, other: "Values") -> "Values":
        if not self:
            return other
        return Values(self.scalars | other.scalars, self.objects | other.objects)

    def without(self, known: Collection[Scalar]) -> "Values":
        left = frozenset(each for each in self.scalars if each not in known)
        return self if left == self.scalars else Values(left, self.objects)

    def are_in(self, *data: Any) -> bool:
        found: list[Any] = []
        self.removed(list(data), found)
        return bool(found)

    def removed(self, data: Any, found: list[Any], *, copied: bool = False) -> Any:
        """`data` with null for each value, or ERASED within a text. Adds them to `found`."""
        if isinstance(data, dict):
            copied = copied or _json(data) in self.objects
            return {
                self._key(key, found): self.removed(value, found, copied=copied)
                for key, value in data.items()
            }
        if isinstance(data, list):
            return [self.removed(each, found, copied=copied) for each in data]
        if (scalar := _scalar(data)) in self.scalars and (copied or _is_telling(scalar)):
            found.append(data)
            return None
        return self.masked(data, found) if isinstance(data, str) else data

    def masked(self, text: str, found: list[Any]) -> str:
        if self._pattern is None:
            return text
        found += self._pattern.findall(text)
        return self._pattern.sub(ERASED, text)

    def _key(self, key: str, found: list[Any]) -> str:
        return key if _FIELD_NAME.fullmatch(key) else self.masked(key, found)

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        """Whole words, in either case, also as a template, a URL or JSON would write them."""
        telling = filter(_is_telling, self.scalars)
        texts = {each if isinstance(each, str) else each.decode() for each in telling}
        forms = {
            form
            for text in texts
            for form in (text, html.escape(text), quote(text, ""), quote_plus(text))
        } | {_json(text).decode()[1:-1] for text in texts}
        if not forms:
            return None
        longest_first = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
        # Never the marker itself, or a value such as "erased" would be found without end.
        return re.compile(rf"(?<!\w)(?!erased\])(?:{longest_first})(?!\w)", re.IGNORECASE)


def _is_telling(scalar: Scalar) -> bool:
    if isinstance(scalar, str):
        return len(scalar) >= SHORTEST_TEXT and any(map(str.isalnum, scalar))
    return len(scalar) >= SHORTEST_NUMBER and scalar != b"false"
