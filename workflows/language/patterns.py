"""JSON Schema's patterns: ECMA-262's regular expressions, with its Unicode flag."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from regress import Regex, RegressError

ESCAPE = (
    r"\\(?:[pPux]\{[^}]*\}|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}"
    r"|c[A-Za-z]|.)"
)
_TOKEN = re.compile(rf"{ESCAPE}|\[(?:\\.|[^\\\]])*\]|\{{[0-9,]+\}}|[\]}}]", re.DOTALL)
_MEMBER = re.compile(rf"({ESCAPE}|.)(?:-({ESCAPE}|.))?", re.DOTALL)
_SET = re.compile(r"\\[dDsSwWpP]")


def pattern_fault(pattern: str) -> str | None:
    """Why this is no regular expression of ECMA-262, or None if it is one."""
    try:
        _compiled(pattern)
    except RegressError as error:
        return f"{error}; JSON Schema's patterns are written as in JavaScript"
    return None


@lru_cache(maxsize=1024)
def matcher(pattern: str) -> Callable[[str], object]:
    """Gives a true value for a text in which the pattern occurs. Raises `re.error`."""
    try:
        return _compiled(pattern).find
    except RegressError:  # a pydantic model's may have Python's syntax, as in (?i)
        return re.compile(pattern).search


def respelled_class(token: str, member: Callable[[str], str]) -> str:
    """A class such as `[^a-z_]` with each member respelled. A dash beside `\\w` is a dash."""
    opening = "[^" if token.startswith("[^") else "["

    def parts() -> Iterator[str]:
        for first, last in _MEMBER.findall(token[len(opening) : -1]):
            yield member(first)
            if last:
                yield member("-") if _SET.match(first) or _SET.match(last) else "-"
                yield member(last)

    return f"{opening}{''.join(parts())}]"


def _compiled(pattern: str) -> Regex:
    return Regex(_TOKEN.sub(lambda found: _strict(found[0]), pattern), "u")


def _strict(token: str) -> str:
    """The flag forbids `\\-`, `\\@` and a lone `]`, whose meaning every dialect agrees on."""
    if token.startswith("[") and len(token) > 1:
        return respelled_class(token, _strict)
    character = token.removeprefix("\\")
    return (
        rf"\u{{{ord(character):x}}}" if len(character) == 1 and not character.isalnum() else token
    )
