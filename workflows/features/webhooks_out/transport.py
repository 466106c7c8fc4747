"""One HTTP exchange, bounded in time and size, with only the addresses that the guard permits.

`http.client` speaks over a socket that is opened here. It reads no proxy settings and no `.netrc`,
keeps no cookies and unpacks nothing.
"""

import socket
import ssl
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from email.message import Message
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse, IncompleteRead
from ipaddress import ip_address
from typing import IO, Any, NamedTuple
from urllib.parse import urljoin

from ...language.errors import StepwellError
from .guard import Network, Target, check_url, is_permitted, refusal

MAX_REDIRECTS = 3
MAX_HEAD_BYTES = 32_768
BODY_WAIT = 0.5  # seconds


class Unreachable(StepwellError):
    """A later attempt may get through."""


@dataclass(frozen=True, slots=True, repr=False)
class Request:
    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes | None


class Reply(NamedTuple):
    status: int
    headers: Message
    body: bytes  # its beginning


class _Redirect(NamedTuple):
    status: int
    location: str


class Policy:
    """Follows the redirects that repeat the request as it is, and can do without the body."""

    needs_the_body = False

    def __init__(self, max_reply_bytes: int) -> None:
        self.max_reply_bytes = max_reply_bytes

    def follows(self, request: Request, status: int) -> bool:
        return status in (307, 308)

    def redirected(self, request: Request, status: int, origin: Target, target: Target) -> Request:
        """What to send to `target`, to which no connection has been made yet. It may refuse."""
        return request


class _Deadline:
    def __init__(self, seconds: float) -> None:
        self._at = time.monotonic() + seconds

    @property
    def passed(self) -> bool:
        return time.monotonic() >= self._at

    def left(self) -> float:
        seconds = self._at - time.monotonic()
        if seconds <= 0:
            raise TimeoutError
        return seconds

    @contextmanager
    def cutting(self, connected: socket.socket) -> Iterator[socket.socket]:
        """End the connection when time is up. A socket's own timeout restarts with every byte.

        Gives a second handle on it, by which it can be cut sooner.
        """

        def cut() -> None:
            with suppress(OSError):
                twin.shutdown(socket.SHUT_RDWR)

        connected.settimeout(self.left())
        with connected.dup() as twin:  # TLS takes the descriptor away from the original
            timer = threading.Timer(self.left(), cut)
            timer.daemon = True
            timer.start()
            try:
                yield twin
            finally:
                timer.cancel()
                timer.join()


class _LongHead(HTTPException):
    pass


class _Head:
    """Bounds what `http.client` parses, which may take it quadratic time."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._room = stream, MAX_HEAD_BYTES

    def readline(self, _most: int) -> bytes:
        line = self._stream.readline(self._room + 1)
        self._room -= len(line)
        if self._room < 0:
            raise _LongHead
        return line

    def close(self) -> None:
        """The response closes the stream."""


class _Response(HTTPResponse):
    fp: Any
    headers: Any

    def begin(self) -> None:
        stream, self.fp = self.fp, _Head(self.fp)
        try:
            super().begin()
            while 102 <= self.status < 200:  # of the interim replies, it passes over only 100
                self.headers = None
                super().begin()
        finally:
            self.fp = stream


def post(
    url: str,
    body: bytes,
    headers: Mapping[str, str],
    *,
    allowed: Sequence[Network],
    timeout: float,
    max_reply_bytes: int,
) -> Reply:
    request = Request("POST", url, headers, body)
    return send(request, Policy(max_reply_bytes), allowed=allowed, timeout=timeout)


def send(request: Request, policy: Policy, *, allowed: Sequence[Network], timeout: float) -> Reply:
    """`timeout` is for all of it: look-ups, redirects and the reply.

    Raises `invalid_url`, `address_refused`, `redirect_refused`, `timeout` or `connection_failed`.
    """
    deadline, target = _Deadline(timeout), check_url(request.url, allowed)
    for _ in range(MAX_REDIRECTS + 1):
        try:
            with _connect(target, allowed, deadline) as connected:
                reply = _exchange(connected, target, request, policy, deadline)
        except (OSError, HTTPException, ValueError) as error:
            if deadline.passed or isinstance(error, TimeoutError):
                message = f"{target.host} did not answer within {timeout:g} s"
                raise Unreachable("timeout", message) from None
            raise Unreachable("connection_failed", f"{target.host}: {_cause(error)}") from None
        if isinstance(reply, Reply):
            return reply
        url, onward = _redirected(request.url, target, reply.location, allowed)
        request = policy.redirected(replace(request, url=url), reply.status, target, onward)
        target = onward
    raise StepwellError("redirect_refused", f"there were more than {MAX_REDIRECTS} redirects")


def _redirected(
    url: str, origin: Target, location: str, allowed: Sequence[Network]
) -> tuple[str, Target]:
    try:
        url = urljoin(url, location.strip())
        target = check_url(url, allowed)
    except ValueError:
        raise StepwellError("redirect_refused", "a redirect's URL is malformed") from None
    except StepwellError as error:
        code = "redirect_refused" if error.code == "invalid_url" else error.code
        raise StepwellError(code, f"after a redirect, {error.message}") from None
    if origin.secure and not target.secure:
        raise StepwellError("redirect_refused", "a redirect leads from https to http")
    return url, target


def _connect(target: Target, allowed: Sequence[Network], deadline: _Deadline) -> socket.socket:
    """The name is resolved once, so the address that was checked is the one that is used."""
    permitted = [
        (family, address)
        for family, *_, address in _resolve(target, deadline)
        if is_permitted(ip_address(address[0]), allowed)
    ]
    if not permitted:
        raise refusal(target.host, Unreachable)
    while True:
        share = deadline.left() / len(permitted)  # a silent address leaves time for the others
        try:
            return _open(*permitted.pop(0), share)
        except OSError:
            if not permitted:
                raise


def _open(family: int, address: Any, timeout: float) -> socket.socket:
    opened = socket.socket(family, socket.SOCK_STREAM)
    try:
        opened.settimeout(timeout)
        opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        opened.connect(address)
    except BaseException:
        opened.close()
        raise
    return opened


def _resolve(target: Target, deadline: _Deadline) -> Sequence[Any]:
    """Nothing if the look-up fails. In a thread, because `getaddrinfo` takes no timeout."""
    found: Future[Sequence[Any]] = Future()

    def look_up() -> None:
        try:
            found.set_result(socket.getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM))
        except Exception as error:
            found.set_exception(error)

    seconds = deadline.left()
    threading.Thread(target=look_up, daemon=True).start()
    try:
        return found.result(seconds)
    except (OSError, ValueError):
        return []


def _exchange(
    connected: socket.socket, target: Target, request: Request, policy: Policy, deadline: _Deadline
) -> Reply | _Redirect:
    with (
        deadline.cutting(connected) as handle,
        closing(HTTPConnection(target.host, target.port)) as connection,
    ):
        if target.secure:
            connected = _tls().wrap_socket(connected, server_hostname=target.host.removesuffix("."))
        connection.sock, connection.auto_open = connected, 0
        connection.response_class = _Response
        sent = {**request.headers, "Host": target.authority, "Connection": "close"}
        connection.request(request.method, target.path, request.body, sent)
        with connection.getresponse() as response:
            if deadline.passed:  # headers that were cut off look complete
                raise TimeoutError
            status, headers = response.status, response.headers
            if "location" in headers and policy.follows(request, status):
                return _Redirect(status, str(headers["location"]))
            if policy.needs_the_body:
                return Reply(status, headers, _whole(response, deadline, policy.max_reply_bytes))
            return Reply(status, headers, _beginning(response, handle, policy.max_reply_bytes))


def _whole(response: HTTPResponse, deadline: _Deadline, most: int) -> bytes:
    """A body that ends before `most` bytes is complete."""
    read = bytearray()
    _fill(read, response, most)
    if deadline.passed:  # a body with no declared length looks complete when it is cut off
        raise TimeoutError
    if len(read) < most and response.length:
        raise IncompleteRead(b"")
    return bytes(read)


def _beginning(response: HTTPResponse, handle: socket.socket, most: int) -> bytes:
    """The status stands even if the body is slow or broken."""
    read = bytearray()
    with suppress(OSError, HTTPException, ValueError), _Deadline(BODY_WAIT).cutting(handle):
        _fill(read, response, most)
    return bytes(read)


def _fill(read: bytearray, response: HTTPResponse, most: int) -> None:
    """Not by `response.read(most)`, which a negative chunk size makes read without end."""
    while len(read) < most and (piece := response.read1(most - len(read))):
        read += piece[: most - len(read)]


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"the certificate is not trusted ({error.verify_message})"
    if isinstance(error, _LongHead):
        return f"the reply's headers are over {MAX_HEAD_BYTES} bytes"
    if isinstance(error, IncompleteRead):
        return "the reply ended early"
    if isinstance(error, OSError):
        return error.strerror or "the connection ended without a reply"
    return f"the reply is not valid HTTP ({type(error).__name__})"
