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
from email.message import Message
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import urljoin

from ..language.errors import StepwellError
from .guard import Network, Target, check_url, is_permitted, refusal

MAX_REDIRECTS = 3
BODY_WAIT = 0.5  # seconds
_KEEP_THE_BODY = (307, 308)


class Reply(NamedTuple):
    status: int
    headers: Message
    body: bytes  # its beginning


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


def post(
    url: str,
    body: bytes,
    headers: Mapping[str, str],
    *,
    allowed: Sequence[Network],
    timeout: float,
    max_reply_bytes: int,
) -> Reply:
    """Follows 307 and 308. `timeout` is for all of it: look-ups, redirects and the reply.

    Raises `invalid_url`, `address_refused`, `redirect_refused`, `timeout` or `connection_failed`.
    """
    deadline, target = _Deadline(timeout), check_url(url, allowed)
    for _ in range(MAX_REDIRECTS + 1):
        try:
            with _connect(target, allowed, deadline) as connected:
                reply = _exchange(connected, target, body, headers, deadline, max_reply_bytes)
        except (OSError, HTTPException, ValueError) as error:
            if deadline.passed or isinstance(error, TimeoutError):
                message = f"{target.host} did not answer within {timeout:g} s"
                raise StepwellError("timeout", message) from None
            raise StepwellError("connection_failed", f"{target.host}: {_cause(error)}") from None
        if reply.status not in _KEEP_THE_BODY or "location" not in reply.headers:
            return reply
        url, target = _redirected(url, target, reply.headers["location"], allowed)
    raise StepwellError("redirect_refused", f"there were more than {MAX_REDIRECTS} redirects")


def _redirected(
    url: str, origin: Target, location: object, allowed: Sequence[Network]
) -> tuple[str, Target]:
    try:
        url = urljoin(url, str(location).strip())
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
        raise refusal(target.host)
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
    connected: socket.socket,
    target: Target,
    body: bytes,
    headers: Mapping[str, str],
    deadline: _Deadline,
    max_reply_bytes: int,
) -> Reply:
    with (
        deadline.cutting(connected) as handle,
        closing(HTTPConnection(target.host, target.port)) as connection,
    ):
        if target.secure:
            connected = _tls().wrap_socket(connected, server_hostname=target.host.removesuffix("."))
        connection.sock, connection.auto_open = connected, 0
        sent = {**headers, "Host": target.authority, "Connection": "close"}
        connection.request("POST", target.path, body, sent)
        with connection.getresponse() as response:
            if deadline.passed:  # headers that were cut off look complete
                raise TimeoutError
            beginning = _beginning(response, handle, max_reply_bytes)
            return Reply(response.status, response.headers, beginning)


def _beginning(response: HTTPResponse, handle: socket.socket, most: int) -> bytes:
    """The status stands even if the body is slow or broken."""
    read = b""
    with suppress(OSError, HTTPException, ValueError), _Deadline(BODY_WAIT).cutting(handle):
        while len(read) < most and (piece := response.read1(most - len(read))):
            read += piece
    return read[:most]


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"the certificate is not trusted ({error.verify_message})"
    if isinstance(error, OSError):
        return error.strerror or "the connection ended without a reply"
    return f"the reply is not valid HTTP ({type(error).__name__})"
