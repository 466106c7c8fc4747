"""Reading JSON that a person or another system wrote."""

import json
import re
from decimal import Decimal, InvalidOperation
from typing import Any, Literal, NoReturn

from .errors import StepwellError

MAX_DIGITS = 4000  # Python refuses to convert an integer of over 4300 digits to or from text
_FLOAT_RANGE = 324
MAX_NESTING = 100
# Lines are kept for as many values, and as deep, as a graph of the default size can have.
MOST_LINES, DEEPEST_LINE = 300_000, 34
_TOKEN = re.compile(r'("[^"\\]*+(?>\\.[^"\\]*+)*+")(\s*:)?|[\[\]{}]|[^\s,:\[\]{}"]+')
_LINE_BREAK = re.compile(r"\r\n?|\n")
_KEY_NEXT: Any = object()

Language = Literal["JSON", "YAML"]


class Refused(Exception):
    def __init__(self, reason: str, token: str | None = None) -> None:
        self.reason = reason
        self.token = token


class Numeral(Decimal):
    """A JSON number with digits that a float would lose, if only the last 0 of 19.90."""

    def plain(self) -> float | str:
        return _nearest_float(self)


def parse(data: bytes | str, where: str, *, numerals: bool = False) -> Any:
    """JSON in UTF-8, UTF-16 or UTF-32, with or without a byte order mark.

    A fraction that a float would round is kept as text. With `numerals`, it and one that ends in
    a needless zero are a Numeral, for values that may have a declared type. Raises `invalid_json`.
    """
    text = decoded(data, where, "JSON")
    try:
        return json.loads(
            text,
            object_pairs_hook=_object,
            parse_constant=_constant,
            parse_float=_numeral if numerals else _fraction,
            parse_int=_integer,
        )
    except json.JSONDecodeError as error:
        reason, offset = _cause(error), error.pos
    except Refused as error:
        reason, offset = error.reason, _locate(text, error.token)
    except RecursionError:
        reason, offset = "nested too deeply", _locate_depth(text)
    raise malformed(where, "JSON", reason, text, offset)


def decoded(data: bytes | str, where: str, language: Language) -> str:
    try:
        text = data if isinstance(data, str) else data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        text = error.object[: error.start].decode(error.encoding, "replace")
        reason = f"the text is not {error.encoding.upper()}"
        raise malformed(where, language, reason, text, len(text)) from None
    return text.removeprefix("\ufeff")


def malformed(where: str, language: Language, reason: str, text: str, offset: int) -> StepwellError:
    if text.startswith("```", offset):
        reason = "there is a Markdown code fence"
    before = text[: max(offset, 0)].replace("\r\n", "\n").replace("\r", "\n")
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    message = f"{where} is not valid {language}: {reason} at line {line}, column {column}"
    return StepwellError(f"invalid_{language.lower()}", message, {"line": line, "column": column})


def number(token: str) -> int | float | str:
    """The value of a well-formed JSON number. Raises Refused."""
    return _integer(token) if token.removeprefix("-").isdecimal() else _fraction(token)


def lines_of(data: bytes) -> dict[tuple[str | int, ...], int]:
    """The line of each value in valid JSON; for an object's member, that of its key."""
    lines: dict[tuple[str | int, ...], int] = {}
    place: list[str | int] = []
    for line, text in enumerate(_LINE_BREAK.split(decoded(data, "", "JSON")), 1):
        for found in _TOKEN.finditer(text):
            token = found[1] or found[0]
            if len(lines) >= MOST_LINES or len(place) > DEEPEST_LINE:
                return lines
            if token in ("]", "}"):
                place.pop()
            elif place and place[-1] is _KEY_NEXT:
                place[-1] = json.loads(token)
                lines[tuple(place)] = line
                continue
            else:
                lines.setdefault(tuple(place), line)
                if token in ("[", "{"):
                    place.append(0 if token == "[" else _KEY_NEXT)
                    continue
            if place:
                place[-1] = place[-1] + 1 if isinstance(place[-1], int) else _KEY_NEXT
    return lines


def _cause(error: json.JSONDecodeError) -> str:
    """The json module says what it expected; for the usual slips, this says what is there."""
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 2]
    if not (before or after):
        return "it is empty"
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments, and there is one"
    if before.endswith(",") and after.startswith(("]", "}")):
        return f'a comma stands before the "{after[0]}"'
    return error.msg.removesuffix(" at")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise Refused("a key is repeated")
    return members


def _constant(token: str) -> NoReturn:
    raise Refused(f"{token} is not a JSON number", token)


def _integer(token: str) -> int:
    if len(token.removeprefix("-")) > MAX_DIGITS:
        raise _too_long(token)
    return int(token)


def _fraction(token: str) -> float | str:
    return _nearest_float(_exact(token))


def _numeral(token: str) -> float | str | Numeral:
    exact = _exact(token)
    nearest = _nearest_float(exact)
    return nearest if repr(nearest) == token or len(token) > MAX_DIGITS else Numeral(exact)


def _nearest_float(exact: Decimal) -> float | str:
    number = float(exact)
    return number if Decimal(repr(number)) == exact else format(exact, "f")


def _exact(token: str) -> Decimal:
    try:
        exact = Decimal(token)
    except InvalidOperation:
        raise _too_long(token) from None
    if abs(exact.adjusted()) > MAX_DIGITS:
        raise _too_long(token)
    if abs(exact.adjusted()) > len(token) + _FLOAT_RANGE:  # a few bytes would become thousands
        raise Refused("a number's exponent is out of range", token)
    return exact


def _too_long(token: str) -> Refused:
    return Refused(f"a number has more than {MAX_DIGITS} digits", token)


# The json module's hooks are not told where they are, so a refusal scans the text again.
def _locate(text: str, token: str | None) -> int:
    """Where `token` first stands or, without one, where a key is first repeated."""
    keys: list[set[str]] = []
    for found in _TOKEN.finditer(text):
        if token is not None:
            if found[0].startswith(token):
                return found.start()
        elif found[0] == "{":
            keys.append(set())
        elif found[0] == "}":
            keys.pop()
        elif found[2]:
            key = json.loads(found[1])
            if key in keys[-1]:
                return found.start()
            keys[-1].add(key)
    return 0


def _locate_depth(text: str) -> int:
    depth = 0
    for found in _TOKEN.finditer(text):
        depth += (found[0] in ("[", "{")) - (found[0] in ("]", "}"))
        if depth > MAX_NESTING:
            return found.start()
    return 0
