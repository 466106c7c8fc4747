"""Reading JSON that a person or another system wrote."""

import json
import re
from decimal import Decimal, InvalidOperation
from typing import Any, NoReturn

from .errors import StepwellError

MAX_DIGITS = 4000  # Python refuses to convert an integer of over 4300 digits to or from text
_FLOAT_RANGE = 324
_DEEP = 100
_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*")(\s*:)?|[\[\]{}]|[^\s,:\[\]{}"]+')


class _Refused(Exception):
    def __init__(self, reason: str, token: str | None = None) -> None:
        self.reason = reason
        self.token = token


def parse(data: bytes | str, where: str) -> Any:
    """JSON in UTF-8, UTF-16 or UTF-32, with or without a byte order mark.

    A fraction that a float would round is kept as text. Raises `invalid_json`.
    """
    text = ""
    try:
        text = data if isinstance(data, str) else data.decode(json.detect_encoding(data))
        text = text.removeprefix("\ufeff")
        return json.loads(
            text,
            object_pairs_hook=_object,
            parse_constant=_constant,
            parse_float=_fraction,
            parse_int=_integer,
        )
    except UnicodeDecodeError as error:
        text = error.object[: error.start].decode(error.encoding, "replace")
        reason, offset = f"the text is not {error.encoding.upper()}", len(text)
    except json.JSONDecodeError as error:
        reason, offset = error.msg.removesuffix(" at"), error.pos
    except _Refused as error:
        reason, offset = error.reason, _locate(text, error.token)
    except RecursionError:
        reason, offset = "nested too deeply", _locate_depth(text)
    line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
    message = f"{where} is not valid JSON: {reason} at line {line}, column {column}"
    raise StepwellError("invalid_json", message, {"line": line, "column": column})


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise _Refused("a key is repeated")
    return members


def _constant(token: str) -> NoReturn:
    raise _Refused(f"{token} is not a JSON number", token)


def _integer(token: str) -> int:
    if len(token.removeprefix("-")) > MAX_DIGITS:
        raise _too_long(token)
    return int(token)


def _fraction(token: str) -> float | str:
    try:
        exact = Decimal(token)
    except InvalidOperation:
        raise _too_long(token) from None
    if abs(exact.adjusted()) > MAX_DIGITS:
        raise _too_long(token)
    if abs(exact.adjusted()) > len(token) + _FLOAT_RANGE:  # a few bytes would become thousands
        raise _Refused("a number's exponent is out of range", token)
    number = float(token)
    return number if Decimal(repr(number)) == exact else format(exact, "f")


def _too_long(token: str) -> _Refused:
    return _Refused(f"a number has more than {MAX_DIGITS} digits", token)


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
        if depth > _DEEP:
            return found.start()
    return 0
