"""Reading a reply into a step's output."""

import codecs
import gzip
import zlib
from contextlib import suppress
from email.message import Message
from io import BytesIO
from typing import Any

from ...language.errors import StepwellError
from ...language.jsondata import parse, plain
from ..webhooks_out.transport import Reply
from .echoes import Echoes

_NO_CHARSETS = ("idna", "punycode")  # Python knows these too, and they take quadratic time


def headers_of(reply: Reply, echoes: Echoes) -> dict[str, str]:
    """All of them, by lower-case name. The values of a repeated one are joined."""
    values: dict[str, list[str]] = {}
    for name, value in reply.headers.items():
        values.setdefault(name.lower(), []).append(str(value))
    return {
        echoes.storable(name): echoes.storable(", ".join(each)) for name, each in values.items()
    }


def body_of(reply: Reply, echoes: Echoes, max_bytes: int) -> Any:
    """JSON as data, anything else as text, and None if it is empty."""
    body = _unpacked(reply, max_bytes)
    if not body:
        return None
    if reply.headers.get_content_subtype().rpartition("+")[2] != "json":
        return echoes.storable(_text(body, reply.headers))
    try:
        output = {"body": echoes.storable(parse(body, "the reply"))}
        return plain(output, "output", "invalid_reply")["body"]
    except StepwellError as error:
        raise StepwellError("invalid_reply", error.message) from None
    except RecursionError:
        raise StepwellError("invalid_reply", "the reply is nested too deeply") from None


def _unpacked(reply: Reply, max_bytes: int) -> bytes:
    body, encoding = reply.body, str(reply.headers.get("content-encoding", "")).strip().lower()
    if 0 < len(body) <= max_bytes and encoding not in ("", "identity"):
        try:
            body = gzip.GzipFile(fileobj=BytesIO(body)).read(max_bytes + 1)
        except (OSError, EOFError, zlib.error):
            message = "the reply has a Content-Encoding, and is not valid gzip"
            raise StepwellError("invalid_reply", message) from None
    if len(body) > max_bytes:
        message = f"the reply is over {max_bytes} bytes (STEPWELL_MAX_PAYLOAD_BYTES)"
        raise StepwellError("reply_too_large", message)
    return body


def _text(body: bytes, headers: Message) -> str:
    with suppress(LookupError, TypeError, ValueError):
        charset = headers.get_content_charset("utf-8")
        if codecs.lookup(charset).name not in _NO_CHARSETS:
            return body.decode(charset, errors="replace")
    raise StepwellError("invalid_reply", "the reply names an unknown charset")
