"""Hiding secrets in text and data that leave the engine.

Every pattern is possessive or bounded, and a scan goes on from where its last match ended, so
the time is linear in the text.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from traceback import format_exception
from typing import Any
from urllib.parse import quote, quote_plus

from ..language.jsondata import MAX_DEPTH, redact

HIDDEN = "[redacted]"

_SHORTEST = 4  # a shorter value would be found in ordinary words
_MOST_SECRETS = 1000

_KEY = re.compile(
    r"""(?<![\w-])(?P<key>(?i:(?:api|private|access)[ ])?+[\w-]++)(?P<quote>\\{0,7}+["'])?+"""
    r"[ \t]*+(?P<sign>=>|=(?!=)|:)(?P<gap>[ \t]*+)"
)
_EXCEPTION = re.compile(r"[A-Z]\w*(?:Error|Exception|Warning)|(?:Invalid|Expired|Missing)\w+")
_STRING = r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?"""
# The second form is a string inside the repr or JSON of another.
_QUOTED = re.compile(
    rf"""b?(?:{_STRING}|(?P<quote>\\{{1,7}}+["']).*?(?:(?<!\\)(?P=quote)|\Z))""", re.DOTALL
)
_OPENING = re.compile(r"[\w.]*+[(\[{]")
_BRACKET = re.compile(rf"(?P<open>[(\[{{])|(?P<close>[)\]}}])|\\.|{_STRING}", re.DOTALL)
_WORD = re.compile(r"(?:[^\s&]|&(?![\w-]{1,64}+=))*+")
_LINE = re.compile(r"[^\r\n]*+")
_URL_PASSWORD = re.compile(r"(://[^\s:/]*+:)[^\s/]+@")
_BEARER = re.compile(r"((?i:bearer)[ \t]++)(?![a-z]{1,15}(?![\w~+/=-]|\.\w))[\w.~+/=-]++")


@lru_cache(maxsize=4096)
def _is_secret(key_end: str) -> bool:
    return redact({key_end: None})[key_end] is not None


def is_secret(key: object) -> bool:
    return _is_secret(str(key)[-200:])


def secrets_in(*data: Any) -> list[str]:
    """The values under secret-looking keys, as messages may spell them; the longest first."""
    spellings = set()
    for value in islice(_secret_values(data, False, 2 * MAX_DEPTH), _MOST_SECRETS):
        encoded = value.encode(errors="replace")
        # Twice, for the repr of an exception whose message holds a repr.
        spellings |= {twice for once in _escaped(value) for twice in _escaped(once)}
        spellings |= {quote(encoded), quote(encoded, safe=""), quote_plus(encoded)}
    return sorted(spellings, key=len, reverse=True)


def _escaped(text: str) -> set[str]:
    among_quotes = repr(text + '"')[1:-2]  # in which an apostrophe is escaped
    return {text, repr(text)[1:-1], among_quotes, json.dumps(text)[1:-1]}


def _secret_values(data: Any, inside: bool, room: int) -> Iterator[str]:
    if isinstance(data, Mapping):
        for key, value in data.items() if room else ():
            yield from _secret_values(value, inside or is_secret(key), room - 1)
    elif isinstance(data, list | tuple):
        for value in data if room else ():
            yield from _secret_values(value, inside, room - 1)
    elif inside and type(data) in (str, int) and len(text := str(data)) >= _SHORTEST:
        yield text


def scrub(text: str, secrets: Collection[str] = ()) -> str:
    """`text` without `secrets`, nor whatever else looks like one."""
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    if text.endswith("…"):
        text = _without_cut_secret(text, secrets)
    if ":" in text or "=" in text:
        text = "".join(_without_secret_values(_URL_PASSWORD.sub(rf"\1{HIDDEN}@", text)))
    return _BEARER.sub(rf"\1{HIDDEN}", text) if "bearer" in text.lower() else text


def scrub_data(data: Any, secrets: Collection[str] = (), room: int = MAX_DEPTH) -> Any:
    """As `scrub`, through mappings and lists. What holds no secret is given back as it is."""
    if isinstance(data, str | BaseException):
        text = scrub(str(data), secrets)
        return data if text == str(data) else text
    if not isinstance(data, Mapping | list | tuple):
        return data
    if not room:
        return HIDDEN
    if isinstance(data, Mapping):
        members = {
            key: HIDDEN if is_secret(key) else scrub_data(value, secrets, room - 1)
            for key, value in data.items()
        }
        return data if all(members[key] is value for key, value in data.items()) else members
    items = [scrub_data(item, secrets, room - 1) for item in data]
    if all(new is old for new, old in zip(items, data, strict=True)):
        return data
    return items if isinstance(data, list) else tuple(items)


def scrub_traceback(error: BaseException, secrets: Collection[str]) -> tuple[str, bool]:
    """The traceback with its causes, and whether it held a secret."""
    parts = format_exception(error)
    scrubbed = [scrub(part.rstrip("\n"), secrets) for part in parts]
    return "\n".join(scrubbed), scrubbed != [part.rstrip("\n") for part in parts]


def _without_cut_secret(text: str, secrets: Collection[str]) -> str:
    """A message that was shortened may end inside a secret."""
    for secret in secrets:
        for start in (text.find(secret[:8]), text.rfind(secret[:8])):
            if start >= 0 and secret.startswith(text[start:-1]):
                return text[:start] + HIDDEN
    return text


def _without_secret_values(text: str) -> Iterator[str]:
    kept = scanned = 0
    while found := _KEY.search(text, scanned):
        scanned = found.end()
        if _names_a_secret(found) and (end := _value_end(found)) > scanned:
            yield text[kept:scanned]
            yield HIDDEN
            kept = scanned = end
    yield text[kept:]


def _names_a_secret(found: re.Match[str]) -> bool:
    if not is_secret(found["key"]):
        return False
    if found["quote"] or found["sign"] != ":":
        return True
    if found["gap"]:
        return not _EXCEPTION.fullmatch(found["key"])
    # Neither a visit's id, as in wf:01j:check_password:1, nor the user of a URL.
    return not found.string.endswith((":", "://"), 0, found.start())


def _value_end(found: re.Match[str]) -> int:
    text, start = found.string, found.end()
    if quoted := _QUOTED.match(text, start):
        return quoted.end()
    if _OPENING.match(text, start):
        depth = 0
        for token in _BRACKET.finditer(text, start):
            depth += bool(token["open"]) - bool(token["close"])
            if not depth:
                start = token.end()
                break
        else:
            return len(text)
    is_header = not found["quote"] and found["key"].lower().endswith(("authorization", "cookie"))
    rest = (_LINE if is_header else _WORD).match(text, start)
    assert rest is not None
    return start + len(rest[0].rstrip(",;)]}\"'"))
