"""Hiding secrets in text and data that leave the engine.

What is only shown loses all that may be a secret. What is `stored` is changed for good, so it
loses only what plainly is one.

Every pattern is possessive or bounded, and a scan goes on from where its last match ended, so
the time is linear in the text.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice
from traceback import format_exception
from typing import Any
from urllib.parse import quote, quote_plus

from .jsondata import HIDDEN, MAX_DEPTH
from .secret_names import OWN_SECRET, Secrecy, describes, secrecy_of

_SHORTEST = 4  # a shorter value would be found in ordinary words
_SHORT_WORD = 8  # nor is a shorter word or number looked for inside another
_MOST_SECRETS = 1000
LONGEST = 4000  # characters of a message in a log
_MOST_PARTS = 200  # frames, messages and lines of notes in a traceback

# What stands where a secret would, and says that there is none or what is wrong with it.
_VERDICTS = (
    "none|null|true|false|undefined|empty|missing|required|invalid|expired|revoked|incorrect"
    "|unknown|denied|declined|failed|refused|rejected|unauthorized|forbidden|timeout"
)
_NO_SECRET = re.compile(
    rf"""(?:(?i:{_VERDICTS})|''|""|\{{\}}|\[\]|[^\w\s"'\\(\[{{])"""
    r"""(?=,"|[.,;:)\]}"']{0,4}(?:\s|\Z))"""
)
# Before Python 3.11.5 a possessive repeat of a group is right only if the group is atomic.
_PLAIN = r"(?:[A-Z]{2,5}+|[A-Za-z][a-z']{0,15}+|\d{1,3}+|(?>/[a-z_.-]{1,32}+){2,8}+)[.,:]?+"
_EXCEPTION = re.compile(r"[A-Z]\w*(?:Error|Exception|Warning)|(?:Invalid|Expired|Missing)\w+")
_TWO_CODES = re.compile(rf"(?:{_VERDICTS})_[a-z_]++: [a-z]++(?>_[a-z]++)*+(?![\w-]|\.\w)")
_FORM_ERROR = re.compile(r"""(\[)?(["'])[A-Z][a-z]*+(?> [a-z\d]{1,15}+,?){2,30}+\.\2(?(1)\])""")
_PROSE = re.compile(
    rf"""{_PLAIN}[ ](?:(?:{_VERDICTS}):|(?![\w-]{{1,64}}+[:=])\S)  # unless the next key follows
    | [A-Z][A-Za-z]{{0,60}}(?:Error|Exception)\b | \[Errno[ ]
    | [45]\d\d\.?(?!\S)  # an HTTP status
    """,
    re.VERBOSE,
)
_PROSE_IN_HEADER = re.compile(rf"(?!(?i:basic|bearer|token) ){_PLAIN} {_PLAIN}(?!\S)")
_KEY = re.compile(
    r"""(?<![\w-])(?P<key>(?>(?i:api|private|access)[ ])?+[\w-]++)"""
    r"""(?>(?P<quote>\\{0,7}+["']))?+"""
    r"[ \t]*+(?P<sign>=>|=(?!=)|:)(?P<gap>[ \t]*+)"
)
_STRING = r""""(?>[^"\\]|\\.)*+"?|'(?>[^'\\]|\\.)*+'?"""
# The second form is a string inside the repr or JSON of another.
_QUOTED = re.compile(
    rf"""b?(?:{_STRING}|(?P<quote>\\{{1,7}}+["']).*?(?:(?<!\\)(?P=quote)|\Z))""", re.DOTALL
)
_OPENING = re.compile(r"[\w.]*+[(\[{]")
_BRACKET = re.compile(rf"(?P<open>[(\[{{])|(?P<close>[)\]}}])|\\.|{_STRING}", re.DOTALL)
_WORD = re.compile(r"(?>[^\s&]|&(?![\w-]{1,64}+=))*+")
_LINE = re.compile(r"[^\r\n]*+")
_URL_PASSWORD = re.compile(r"(://[^\s:/]*+:)[^\s/]+@")
_BEARER = re.compile(
    r'((?i:bearer)[ \t]++)(?![A-Za-z][a-z]{0,14}(?:="|(?![\w~+/=-]|\.\w)))[\w.~+/=-]++'
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:PRIVATE KEY-----|\Z)", re.DOTALL
)
# Pydantic leaves out the middle of a long input, and with it the key that would show a secret.
_CUT_INPUT = re.compile(r"(?<=input_value=)[^\n]{10,30}?\.\.\.[^\n]{10,30}?(?=, input_type=)")
_FRAME = re.compile(r'[ |]*+File "')


def is_secret(key: object, stored: bool = False) -> bool:
    return secrecy_of(key) >= (Secrecy.PLAIN if stored else Secrecy.POSSIBLE)


def secrets_in(*data: Any, stored: bool = False) -> list[str]:
    """The values under secret-looking keys, as messages may spell them; the longest first."""
    spellings = set()
    for value in islice(_secret_values(data, False, 2 * MAX_DEPTH, stored), _MOST_SECRETS):
        encoded = value.encode(errors="replace")
        # Twice, for the repr of an exception whose message holds a repr.
        spellings |= {twice for once in _escaped(value) for twice in _escaped(once)}
        spellings |= {quote(encoded), quote(encoded, safe=""), quote_plus(encoded)}
        spellings |= {repr(encoded)[2:-1], repr(encoded + b'"')[2:-2]}
    return sorted(spellings, key=len, reverse=True)


def _escaped(text: str) -> set[str]:
    among_quotes = repr(text + '"')[1:-2]  # in which an apostrophe is escaped
    return {text, repr(text)[1:-1], among_quotes, json.dumps(text)[1:-1]}


def _secret_values(data: Any, inside: bool, room: int, stored: bool) -> Iterator[str]:
    if isinstance(data, Mapping):
        for key, value in data.items() if room else ():
            hides = is_secret(key, stored) or (inside and not describes(key))
            yield from _secret_values(value, hides, room - 1, stored)
    elif isinstance(data, list | tuple):
        for value in data if room else ():
            yield from _secret_values(value, inside, room - 1, stored)
    elif inside and type(data) in (str, int):
        text = str(data)
        if len(text) >= _SHORTEST and not _NO_SECRET.fullmatch(text):
            yield text


def scrub(
    text: str, secrets: Collection[str] = (), *, is_code: bool = False, stored: bool = False
) -> str:
    """`text` without `secrets`, nor whatever else looks like one. In code only a literal does."""
    for secret in secrets:
        if secret in text:
            text = _without(secret, text)
    if text.endswith("…"):
        text = _without_cut_secret(text, secrets)
    text = _CUT_INPUT.sub(HIDDEN, _PRIVATE_KEY.sub(HIDDEN, OWN_SECRET.sub(HIDDEN, text)))
    if ":" in text or "=" in text:
        text = _URL_PASSWORD.sub(rf"\1{HIDDEN}@", text)
        text = "".join(_without_secret_values(text, is_code, stored))
    return _BEARER.sub(rf"\1{HIDDEN}", text) if "bearer" in text.lower() else text


def scrub_data(data: Any, secrets: Collection[str] = (), *, stored: bool = False) -> Any:
    """As `scrub`, through mappings and lists. What holds no secret is given back as it is."""
    seen: dict[int, tuple[Any, Any]] = {}  # holding each original keeps its id from being reused

    def walk(data: Any, room: int) -> Any:
        if isinstance(data, str | BaseException):
            text = scrub(str(data), secrets, stored=stored)
            return data if text == str(data) else text
        if not isinstance(data, Mapping | list | tuple):
            return data
        if id(data) not in seen:
            seen[id(data)] = data, HIDDEN  # for wherever it contains itself
            if room:
                seen[id(data)] = data, _rebuilt(data, lambda member: walk(member, room - 1), stored)
        return seen[id(data)][1]

    return walk(data, MAX_DEPTH)


def _rebuilt(
    data: Mapping[Any, Any] | Sequence[Any], clean: Callable[[Any], Any], stored: bool
) -> Any:
    if isinstance(data, Mapping):
        members = {
            key: HIDDEN
            if is_secret(key, stored) and not isinstance(value, bool | None)
            else clean(value)
            for key, value in data.items()
        }
        return data if all(members[key] is value for key, value in data.items()) else members
    items = [clean(item) for item in data]
    if all(new is old for new, old in zip(items, data, strict=True)):
        return data
    return items if isinstance(data, list) else tuple(items)


def scrub_traceback(error: BaseException, secrets: Collection[str]) -> tuple[str, bool]:
    """The traceback with its causes, and whether it held a secret or was too long."""
    parts = [part.rstrip("\n") for part in format_exception(error)]
    shown, half = parts, _MOST_PARTS // 2
    if len(parts) > _MOST_PARTS:
        shown = [*parts[:half], f"  [{len(parts) - 2 * half} entries left out]", *parts[-half:]]
    scrubbed = [scrub_briefly(part, secrets, is_code=bool(_FRAME.match(part))) for part in shown]
    return "\n".join(scrubbed), scrubbed != parts


def scrub_briefly(text: str, secrets: Collection[str], *, is_code: bool = False) -> str:
    """As `scrub`, for a log. It reads well past the cut, so that none falls inside a secret."""
    scrubbed = scrub(text[: 16 * LONGEST], secrets, is_code=is_code)
    if len(text) <= LONGEST:
        return scrubbed
    return f"{scrubbed[:LONGEST]}… [cut from {len(text):,} characters]"


def _without(secret: str, text: str) -> str:
    if len(secret) >= _SHORT_WORD or not (secret.isascii() and secret.isalnum()):
        return text.replace(secret, HIDDEN)
    after_a_break = r"(?:(?<![A-Za-z\d])|(?<=\\[nrt])|(?<=%[\dA-F]{2}))"
    return re.sub(rf"{after_a_break}{secret}(?![A-Za-z\d])", HIDDEN, text)


def _without_cut_secret(text: str, secrets: Collection[str]) -> str:
    """A message that was shortened may end inside a secret."""
    for secret in secrets:
        for start in (text.find(secret[:8]), text.rfind(secret[:8])):
            if start >= 0 and secret.startswith(text[start:-1]):
                return text[:start] + HIDDEN
    return text


def _without_secret_values(text: str, is_code: bool, stored: bool) -> Iterator[str]:
    kept = scanned = 0
    while found := _KEY.search(text, scanned):
        scanned = found.end()
        if is_code and not _QUOTED.match(text, scanned):
            continue
        if _names_a_secret(found, stored) and (end := _value_end(found)) > scanned:
            yield text[kept:scanned]
            yield HIDDEN
            kept = scanned = end
    yield text[kept:]


def _names_a_secret(found: re.Match[str], stored: bool) -> bool:
    text, start = found.string, found.end()
    if not is_secret(found["key"], stored) or _NO_SECRET.match(text, start):
        return False
    if _FORM_ERROR.match(text, start) or _TWO_CODES.match(text, found.start()):
        return False
    if found["quote"] or found["sign"] != ":":
        return True
    if found["gap"]:
        prose = _PROSE_IN_HEADER if _is_header(found) else _PROSE
        return not (_EXCEPTION.fullmatch(found["key"]) or prose.match(text, start))
    # Neither a visit's id, as in wf:01j:check_password:1, nor the user of a URL.
    return not text.endswith((":", "://"), 0, found.start())


def _is_header(found: re.Match[str]) -> bool:
    return not found["quote"] and found["key"].lower().endswith(("authorization", "cookie"))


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
    rest = (_LINE if _is_header(found) else _WORD).match(text, start)
    assert rest is not None
    return start + len(rest[0].rstrip(",;)]}\"'"))
