"""Making a request from a node's config, so that no value can change the request's shape."""

import re
from collections.abc import Callable, Mapping
from functools import reduce
from operator import getitem
from typing import Any
from urllib.parse import quote, urlencode

from ...language.errors import StepwellError
from ...language.jsondata import Place, dotted, encode, plain
from ...language.values import as_text, is_reference
from ...steps.context import StepContext
from ..webhooks_out.guard import read_url
from .config import PLACEHOLDER, names_a_secret

_HEADER_VALUE = re.compile(r"[\t -~]{0,16384}")


class Parts:
    """`reveal` gives the value of a secret by its name."""

    def __init__(self, ctx: StepContext, reveal: Callable[[str], str]) -> None:
        self._ctx, self._reveal = ctx, reveal
        self._config = ctx.graph_node.config

    def url(self) -> str:
        url: str = self._filled(self._config["url"], ("url",))
        read_url(url)
        if not is_reference(self._config["url"]):
            url = PLACEHOLDER.sub(lambda found: self._segment(found[1]), url)
        pairs = [
            (name, text)
            for name, written in self._part("query").items()
            for text in self._texts(written, ("query", name))
            if text is not None
        ]
        url = url.partition("#")[0]
        joint = "&" if "?" in url else "?"
        return url + joint + urlencode(pairs, quote_via=quote) if pairs else url

    def headers(self) -> dict[str, str]:
        headers = {
            "Accept": "application/json, */*;q=0.5",
            "Accept-Encoding": "gzip",
            "Idempotency-Key": self._ctx.idempotency_key,
            "User-Agent": "stepwell",
        }
        if "body" in self._config:
            headers["Content-Type"] = "application/json"
        spellings = {name.lower(): name for name in headers}
        for name, written in self._part("headers").items():
            if (text := self._text(written, ("headers", name))) is not None:
                check_header(text, ("headers", name))
                headers[spellings.get(name.lower(), name)] = text
        return headers

    def data(self) -> Any:
        return self._filled(self._config.get("body"), ("body",))

    def body(self, max_bytes: int) -> bytes | None:
        if "body" not in self._config:
            return None
        body = encode(self.data())
        if len(body) > max_bytes:
            message = f"the body is over {max_bytes} bytes (STEPWELL_MAX_PAYLOAD_BYTES)"
            raise StepwellError("payload_too_large", message, {"max_bytes": max_bytes})
        return body

    def _part(self, name: str) -> Mapping[str, Any]:
        return self._config.get(name) or {}

    def _segment(self, name: str) -> str:
        text = self._text(self._part("path")[name], ("path", name))
        return quote(checked_segment(text, ("path", name)), safe="")

    def _texts(self, written: object, place: Place) -> list[str | None]:
        if isinstance(written, list):
            return [self._text(each, (*place, index)) for index, each in enumerate(written)]
        return [self._text(written, place)]

    def _text(self, written: object, place: Place) -> str | None:
        value = self._filled(written, place)
        if isinstance(value, dict | list):
            kind = "an object" if isinstance(value, dict) else "a list"
            raise _invalid(place, f"must be text, a number or a boolean, not {kind}")
        return as_text(value)

    def _filled(self, written: Any, place: Place) -> Any:
        """What a reference gives is not looked into, so data cannot name a secret."""
        if is_reference(written):
            resolved: Any = self._ctx.config
            return plain(reduce(getitem, place, resolved), dotted(place), "invalid_value")
        if names_a_secret(written):
            return written.get("prefix", "") + self._reveal(written["secret"])
        if isinstance(written, dict):
            return {key: self._filled(item, (*place, key)) for key, item in written.items()}
        if isinstance(written, list):
            return [self._filled(item, (*place, index)) for index, item in enumerate(written)]
        return written


def check_header(text: str, place: Place) -> None:
    if not _HEADER_VALUE.fullmatch(text):
        raise _invalid(place, "must be one line of at most 16,384 printable ASCII characters")


def checked_segment(text: str | None, place: Place) -> str:
    if text is None or text in ("", ".", ".."):
        raise _invalid(place, 'must not be null, empty, "." or "..", which lead to another path')
    return text


def _invalid(place: Place, reason: str) -> StepwellError:
    return StepwellError("invalid_value", f"{dotted(place)} {reason}")
