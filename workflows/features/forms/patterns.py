"""A tenant's regular expressions. They run on pydantic's engine, which never backtracks."""

import re
from collections.abc import Callable
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from ...language.patterns import ESCAPE, respelled_class

# A match costs at most the product of these.
MAX_SIZE = 2000
MAX_TEXT = 10_000

_TOKEN = re.compile(
    rf"{ESCAPE}|\[(?:\\.|[^\\\]])*\]|\{{[0-9]{{1,9}}(?:,[0-9]{{0,9}})?\}}|\(\?:?|.", re.DOTALL
)
_SPACE = r"\t-\r\p{Zs}\u2028\u2029\ufeff"
# What the engine would read otherwise than ECMA-262 does, inside a class and outside.
_ESCAPES = {
    r"\d": "[0-9]",
    r"\D": "[^0-9]",
    r"\w": "[0-9A-Za-z_]",
    r"\W": "[^0-9A-Za-z_]",
    r"\s": f"[{_SPACE}]",
    r"\S": f"[^{_SPACE}]",
    r"\0": r"\x00",
}
_OUTSIDE = {
    ".": r"[^\n\r\u2028\u2029]",
    "[^]": "(?s:.)",
    "[]": r"[^\s\S]",
    r"\b": r"(?-u:\b)",
    r"\B": r"(?-u:\B)",
}
_UNREAD = {
    "(?": "of the groups that begin with (?, only (?:...) is allowed",
    "[": "a [ is not closed",
    "{": "a { that begins no count such as {2,5} must be escaped",
}


@lru_cache(maxsize=256)
def matcher(pattern: str) -> Callable[[str], bool]:
    """Tells whether the pattern occurs in a text. Raises ValueError for one that is not allowed."""
    if _size(pattern) > MAX_SIZE:
        raise ValueError(f"with its counts written out it has over {MAX_SIZE} parts")
    spelled = "".join(map(_respelled, _TOKEN.findall(pattern)))
    try:
        schema = core_schema.str_schema(pattern=spelled, regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python
    except SchemaError as error:
        raise ValueError(str(error).rpartition("rror: ")[2]) from None


def _respelled(token: str) -> str:
    if token in _OUTSIDE:
        return _OUTSIDE[token]
    if token.startswith("["):
        return respelled_class(token, _character)
    return _character(token) if token.startswith("\\") else token


def _character(token: str) -> str:
    """By its number, if it could be taken for syntax: the engine has `&&`, `--` and `\\<`."""
    character = token.removeprefix("\\")
    if token == r"\b":
        character = "\b"
    elif len(token) == 3 and token.startswith(r"\c"):
        character = chr(ord(token[2]) % 32)
    elif token.count(r"\u") == 2:
        character = bytes.fromhex(token.replace(r"\u", "")).decode("utf-16-be")
    elif len(character) != 1 or character.isalnum():
        return _ESCAPES.get(token, token)
    return rf"\x{{{ord(character):x}}}"


def _size(pattern: str) -> int:
    groups, last = [0], 0
    for token in _TOKEN.findall(pattern):
        if token in _UNREAD:
            raise ValueError(_UNREAD[token])
        if token[0] == "(":
            groups.append(0)
        elif token[0] == "{":
            more = last * (max(1, *(int(each or 0) for each in token[1:-1].split(","))) - 1)
            groups[-1], last = groups[-1] + more, last + more
        elif token not in "*+?":
            last = 1 + (groups.pop() if token == ")" and len(groups) > 1 else 0)
            groups[-1] += last
    return sum(groups)
