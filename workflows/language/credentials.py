"""Secrets that an author has written into a graph: finding them, and hiding them."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from .jsondata import HIDDEN, Place, clone
from .redaction import scrub
from .secret_names import Secrecy, describes, secrecy_of
from .values import is_reference

HTTP = "stepwell.http"
_FORM = "stepwell.form"
# A condition, a `set_field` and a declared input name a value in one key and give it in another.
_NAMED_BY = {"value": "field", "default": "name"}
_SAMPLES = ("const", "default", "enum", "examples")  # the values in a form's schema


class Literal(NamedTuple):
    place: Place
    value: Any
    secrecy: Secrecy  # of its name; NONE for text that only holds a secret, as a URL may
    shown: str


def literals_in(part: Any, *, in_text: bool = True) -> Iterator[Literal]:
    """In a graph, which may be any draft, or in one of its nodes."""
    for place, value, secrecy in _values(part, (), Secrecy.NONE, None):
        if secrecy:
            yield Literal(place, value, secrecy, HIDDEN)
        elif in_text and isinstance(value, str) and (shown := scrub(value)) != value:
            yield Literal(place, value, secrecy, shown)


def hidden(part: Any) -> Any:
    """A copy for those who may not see them, or `part` itself if it has none."""
    return replaced(part, {each.place: each.shown for each in literals_in(part)})


def replaced(part: Any, values: Mapping[Place, Any]) -> Any:
    copy = clone(part) if values else part
    for place, value in values.items():
        holder = copy
        for step in place[:-1]:
            holder = holder[step]
        holder[place[-1]] = value
    return copy


def _values(
    value: Any, place: Place, secrecy: Secrecy, kind: object
) -> Iterator[tuple[Place, Any, Secrecy]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _values(item, (*place, index), secrecy, kind)
    elif isinstance(value, dict):
        if not place or (len(place) == 2 and place[0] == "nodes"):
            kind = value.get("type")
        if is_reference(value) or (kind == HTTP and _names_a_secret(value, place)):
            return
        for key, item in value.items():
            yield from _values(item, (*place, key), _under(key, value, place, secrecy, kind), kind)
    elif value not in (None, "") and not isinstance(value, bool):
        yield place, value, secrecy


def _under(key: str, holder: dict[str, Any], place: Place, outer: Secrecy, kind: object) -> Secrecy:
    if kind == _FORM and "schema" in place:
        fields = [step for before, step in pairwise(place) if before == "properties"]
        return max([outer, *map(secrecy_of, fields)]) if key in _SAMPLES else outer
    name = holder.get(_NAMED_BY[key], key) if key in _NAMED_BY else key
    return max(secrecy_of(name), Secrecy.NONE if describes(key) else outer)


def _names_a_secret(value: dict[str, Any], place: Place) -> bool:
    is_a_value = place[-1:] != ("config",)
    return (
        is_a_value and isinstance(value.get("secret"), str) and value.keys() <= {"secret", "prefix"}
    )
