"""Finding the secrets of a request in whatever comes back."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from html.entities import html5
from typing import Any
from urllib.parse import quote

from ...language.jsondata import HIDDEN, printable
from .secrets import SHORTEST

_GAP = r"[\r\n\0]{0,3}+"  # base64 is often wrapped, and UTF-16 may be read as UTF-8
_BACKSLASHES = r"\\{0,16}+"
_OTHERWISE = {
    " ": r"\+",
    "+": "-",
    "/": "_",
    "\t": f"{_BACKSLASHES}t",
    # These may match nothing, because what comes before them has already taken them.
    "\n": r"\\{1,16}+n|",
    "\r": r"\\{1,16}+r|",
    "\\": _BACKSLASHES,
}


class Echoes:
    def __init__(self, secrets: Iterable[str]) -> None:
        values = {each for secret in secrets for each in (secret, *_basic_credentials(secret))}
        # The longest first, since one may contain another.
        self._patterns = [_pattern(value) for value in sorted(values, key=len, reverse=True)]

    def hide(self, text: str) -> str:
        for pattern in self._patterns:
            text = pattern.sub(HIDDEN, text)
        return text

    def storable(self, data: Any) -> Any:
        """JSON with no secret in a key or a value, and no character that a database refuses."""
        if isinstance(data, str):
            text = self.hide(data)
            return printable(text, 6 * len(text))
        if isinstance(data, dict):
            return {self.storable(key): self.storable(item) for key, item in data.items()}
        if isinstance(data, list):
            return [self.storable(item) for item in data]
        return HIDDEN if self._patterns and self.hide(str(data)) != str(data) else data


def _basic_credentials(secret: str) -> list[str]:
    """A server may echo what it has decoded from `Authorization: Basic`."""
    with suppress(ValueError):
        pair = b64decode(secret, validate=True).decode()
        user, colon, password = pair.partition(":")
        return [each for each in (pair, password or user) if colon and len(each) >= SHORTEST]
    return []


@lru_cache(maxsize=1024)
def _pattern(secret: str) -> re.Pattern[str]:
    raw = secret.encode()
    spellings = [
        *map(re.escape, (secret, quote(secret, safe=""))),
        _GAP.join(map(_escapable, secret)),
        *(_GAP.join(map(_escapable, each)) for each in _in_base64(raw)),
        raw.hex(),
        "%" + raw.hex("%"),
        re.escape(raw.decode("latin-1")),  # as a header's bytes are read
    ]
    return re.compile("|".join(spellings), re.IGNORECASE)


def _in_base64(raw: bytes) -> Iterator[str]:
    """The characters that only `raw` decides, at each of its three offsets in a longer text."""
    for offset, first in enumerate((0, 2, 3)):
        yield b64encode(bytes(offset) + raw).decode()[first : (offset + len(raw)) * 8 // 6]


@lru_cache(maxsize=256)
def _escapable(character: str) -> str:
    """As itself, or as a URL, JSON, a repr or HTML escapes it; the first three perhaps twice."""
    if character.isascii() and character.isalnum():
        return character
    raw, units = character.encode(), character.encode("utf-16-be").hex(" ", 2).split()
    names = [name for name, meant in html5.items() if meant == character and name.endswith(";")]
    forms = [
        "".join(f"%(?:25)?{byte:02x}" for byte in raw),
        "".join(f"{_BACKSLASHES}x{byte:02x}" for byte in raw),
        "".join(f"{_BACKSLASHES}u{unit}" for unit in units),
        f"&#0{{0,3}}{ord(character)};|&#x0{{0,3}}{ord(character):x};",
        *(f"&{name}" for name in names),
        _BACKSLASHES + re.escape(character),
        *filter(None, [_OTHERWISE.get(character)]),
    ]
    return f"(?>{'|'.join(forms)})"  # atomic, so that no reply can make it backtrack
