"""The one rule by which a name, and some forms of text, show that a value is a secret."""

import re
from enum import IntEnum
from functools import lru_cache

# Whoever has one of these can act with it: an approval link's token, an incoming webhook's
# address, a signing secret, and an access token, sign-in link or session.
LINK_TOKEN = re.compile(r"(?<=/approve/)[\w-]++\.[0-9a-f]{32}")
OWN_SECRET = re.compile(
    rf"{LINK_TOKEN.pattern}|(?<=/hooks/)[0-9a-f]{{40}}\b"
    r"|\bwhsec_[A-Za-z\d+/]{16,}+=*+|\bsw[tls]_[0-9a-f]{48}"
)


class Secrecy(IntEnum):
    NONE = 0
    POSSIBLE = 1  # hidden where it is shown, and never changed where it is stored
    PLAIN = 2  # also hidden in a stored message, and refused as a literal


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_KEY = "(?:api|access|auth|encryption|private|secret|signing|subscription) ?keys?"
_MENTIONED = re.compile(
    rf"passw(?:or)?d|passphrase|secret(?!ar)|credential|authorization|cookie|{_KEY}"
    r"|token(?: (?:header|value))?$"
)
# Any other token may be a currency or the cursor of a list.
_TOKEN = r"(?:access|api|auth|bearer|bot|\bid|jwt|private|refresh|secret|security|session) ?token"
_HEADER = r"(?:^|\b(?:auth|http|proxy|session|set|x) ?)(?:authorization|cookies?)"
_ENDING = re.compile(
    rf"(?:passw(?:or)?ds?|passphrases?|secrets?|secret id|credentials?|{_KEY}|{_TOKEN}|{_HEADER})"
    r"(?: (?:again|base|confirm|confirmation|hash|header|new|old|value))?$"
)
# The last word of a name whose value only describes a secret, as in `secret_name`.
_DESCRIBING = re.compile(
    "accepted|amount|at|banner|consent|count|enabled|expires|expiry|file|host|kind|length|method"
    "|name|path|policy|port|preferences?|reason|ref|region|required|scheme|status|type|user"
    "|username|version"
)


def secrecy_of(name: object) -> Secrecy:
    """Plain if it ends in a word such as `password`, and possible if it only holds one."""
    return _secrecy_of(str(name)[-200:])


def describes(name: object) -> bool:
    words = _words(str(name)[-200:])
    return bool(words and _DESCRIBING.fullmatch(words[-1]))


@lru_cache(maxsize=4096)
def _secrecy_of(name: str) -> Secrecy:
    words = " ".join(_words(name))
    spellings = (words, words.replace(" ", ""))  # the second for `passWord` and `APIkey`
    if any(map(_ENDING.search, spellings)):
        return Secrecy.PLAIN
    if describes(name) or (words.endswith(" id") and "cookie" not in words):
        return Secrecy.NONE
    return Secrecy.POSSIBLE if any(map(_MENTIONED.search, spellings)) else Secrecy.NONE


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
