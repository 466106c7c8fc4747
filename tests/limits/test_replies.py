"""Replies to `stepwell.http`, from a server of the test's own."""

import gzip
from contextlib import closing

import pytest

from stepwell import Workflows
from tests.http_calls.support import JSON, calling, last
from tests.support.graphs import publish
from tests.webhooks_out.conftest import names, reachable, receiver, serve  # noqa: F401
from tests.webhooks_out.receiver import answer, endless

from .support import KIB, MIB, nested

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
GZIP = {"Content-Encoding": "gzip"}
REPLIES = {
    "the largest": (answer(200, b"x" * 256 * KIB), None),
    "the largest, packed": (answer(200, gzip.compress(b"x" * 256 * KIB), GZIP), None),
    "a byte more": (answer(200, b"x" * (256 * KIB + 1)), "reply_too_large"),
    "a bomb": (answer(200, gzip.compress(bytes(MIB)) * 240, GZIP), "reply_too_large"),
    "endless": (endless(OK + b"\r\n", bytes(64 * KIB), 0), "reply_too_large"),
    "endless chunks": (endless(CHUNKED, b"40\r\n%s\r\n" % bytes(64) * 999, 0), "reply_too_large"),
    "endless headers": (endless(OK, b"A: b" * KIB, 0), "connection_failed"),
    "nesting": (answer(200, nested(40_000).encode(), JSON), "invalid_reply"),
    "an exponent": (answer(200, b"1e999999999", JSON), "invalid_reply"),
    "digits": (answer(200, b"9" * 250_000, JSON), "invalid_reply"),
}


@pytest.fixture(params=REPLIES)
def code(request, receiver):  # noqa: F811
    """The server stays in the parent process, so it is told here what to send."""
    receiver.otherwise, code = REPLIES[request.param]
    return code


@pytest.mark.usefixtures("_web_app")
def test_a_reply(sqlite_url, receiver, code):  # noqa: F811
    settings = {"dispatch": "inline", "allowed_networks": ["127.0.0.1/32"]}
    with closing(Workflows(database_url=sqlite_url, **settings)) as wf:
        publish(wf, "call", calling(url=receiver.url))
        step = last(wf.instances.get(wf.emit("go").started[0]))
    assert (step.error and step.error.code) == code
    assert code or step.output["body"] == "x" * 256 * KIB
