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
# A word or an amount, such as anyone's data may hold.
_ORDINARY = re.compile(r"[^\W\d]+|-?\d{1,6}(\.\d{1,4})?")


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


def _text(scalar: Scalar) -> str:
    return scalar if isinstance(scalar, str) else scalar.decode()


def _forms(scalar: Scalar) -> set[str]:
    """Also as a template, a URL or JSON would write it."""
    text = _text(scalar)
    return {text, html.escape(text), quote(text, ""), quote_plus(text), _json(text).decode()[1:-1]}


def is_ordinary(scalar: Scalar) -> bool:
    return bool(_ORDINARY.fullmatch(_text(scalar)))


def scalars(*data: Any) -> set[Scalar]:
    parts = (part for each in data for part in _parts(each))
    return {_scalar(part) for part in parts if not isinstance(part, dict | list | None)}


def has_object(data: Any, wanted: Any) -> bool:
    return any(part == wanted for part in _parts(data))


@dataclass(frozen=True)
class Values:
    scalars: frozenset[Scalar] = frozenset()
    objects: frozenset[bytes] = frozenset()  # the JSON of those that the scalars came in
    spared: frozenset[str] = frozenset()  # the holder's own texts, in which a scalar occurs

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
        either = self.spared | other.spared
        spared = frozenset(each for each in either if self._leaves(each) and other._leaves(each))
        return Values(self.scalars | other.scalars, self.objects | other.objects, spared)

    def without(self, *known: Collection[Scalar]) -> "Values":
        """For a holder that has the `known` values from elsewhere, which then stay whole."""
        left = frozenset(each for each in self.scalars if not any(each in own for own in known))
        rest = Values(left, self.objects)
        if rest._pattern is None:
            return rest
        texts = (each for own in (self.spared, *known) for each in own if isinstance(each, str))
        return Values(left, self.objects, frozenset(filter(rest._pattern.search, texts)))

    def within(self, *data: Any) -> "Values":
        """Those that are in `data`."""
        found: list[Any] = []
        self.removed(list(data), found)
        if not found:
            return Values()
        texts = {_text(_scalar(each)).casefold() for each in found}
        met = (each for each in self.scalars if texts & set(map(str.casefold, _forms(each))))
        return Values(frozenset(met), self.objects, self.spared)

    def make_up(self, *data: Any) -> bool:
        """Whether `data` has some of them, and nothing else that could tell of anyone."""
        others = scalars(*data) - self.scalars
        return self.are_in(*data) and not any(map(_is_telling, others))

    def have_object_in(self, data: Any) -> bool:
        return any(isinstance(part, dict) and _json(part) in self.objects for part in _parts(data))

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

        def mask(match: re.Match[str]) -> str:
            if match[0] in self._spared_forms:
                return match[0]
            found.append(match[0])
            return ERASED

        return self._pattern.sub(mask, text)

    def _leaves(self, text: str) -> bool:
        return text in self.spared or not self.are_in(text)

    def _key(self, key: str, found: list[Any]) -> str:
        return key if _FIELD_NAME.fullmatch(key) else self.masked(key, found)

    @cached_property
    def _spared_forms(self) -> set[str]:
        return {form for text in self.spared for form in _forms(text)}

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        """Whole words, in either case. A spared text matches too, so that nothing in it does."""
        telling = filter(_is_telling, self.scalars)
        forms = {form: _matching(form) for each in telling for form in _forms(each)}
        if not forms:
            return None
        forms = {form: f"(?-i:{re.escape(form)})" for form in self._spared_forms} | forms
        longest_first = "|".join(forms[each] for each in sorted(forms, key=len, reverse=True))
        # Never the marker itself, or a value such as "erased" would be found without end.
        return re.compile(rf"(?<!\w)(?!erased\])(?:{longest_first})(?!\w)", re.IGNORECASE)


def _matching(form: str) -> str:
    """An ordinary word within an e-mail address does not make the address the same person's."""
    escaped = re.escape(form)
    return rf"(?<!@){escaped}(?![\w.+-]*@)" if is_ordinary(form) else escaped


def _is_telling(scalar: Scalar) -> bool:
    if isinstance(scalar, str):
        return len(scalar) >= SHORTEST_TEXT and any(map(str.isalnum, scalar))
    return len(scalar) >= SHORTEST_NUMBER and scalar != b"false"
