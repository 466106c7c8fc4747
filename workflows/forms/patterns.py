"""A tenant's regular expressions. They run on pydantic's engine, which never backtracks."""

import re
from collections.abc import Callable
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

# A match costs at most the product of these.
MAX_SIZE = 2000
MAX_TEXT = 10_000

_TOKEN = re.compile(r"\\.|\[\^?(?:\\.|[^\\\[\]])+\]|\{\d{1,9}(?:,\d{0,9})?\}|\(\?:?|.", re.DOTALL)
_TO_RESPELL = re.compile(r"\\.|[&~]|--", re.DOTALL)
# What the engine would read otherwise than JSON Schema does.
_RESPELLED = {
    # These are ASCII.
    r"\d": "[0-9]",
    r"\D": "[^0-9]",
    r"\w": "[0-9A-Za-z_]",
    r"\W": "[^0-9A-Za-z_]",
    r"\b": r"(?-u:\b)",
    r"\B": r"(?-u:\B)",
    # These are plain characters, and neither the edges of a word nor operations on classes.
    r"\<": "<",
    r"\>": ">",
    "&": r"\&",
    "~": r"\~",
    "--": r"-\-",
}
_UNREAD = {
    "(?": "of the groups that begin with (?, only (?:...) is allowed",
    "[": "a [ is not closed, or has a [ or ] inside that is not escaped",
    "{": "a { that begins no count such as {2,5} must be escaped",
}


@lru_cache(maxsize=256)
def matcher(pattern: str) -> Callable[[str], bool]:
    """Tells whether the pattern occurs in a text. Raises ValueError for one that is not allowed."""
    if _size(pattern) > MAX_SIZE:
        raise ValueError(f"with its counts written out it has over {MAX_SIZE} parts")
    spelled = _TO_RESPELL.sub(lambda found: _RESPELLED.get(found[0], found[0]), pattern)
    try:
        schema = core_schema.str_schema(pattern=spelled, regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python
    except SchemaError as error:
        raise ValueError(str(error).rpartition("rror: ")[2]) from None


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
