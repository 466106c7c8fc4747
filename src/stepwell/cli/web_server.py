"""The web app on uvicorn, for `serve`, `dev` and `demo --serve`."""

import ipaddress
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from stepwell.workflows.language.errors import StepwellError

if TYPE_CHECKING:
    import uvicorn

    from stepwell.api.workflows import Workflows

_LOCAL_PORT = 8400  # not 8000, where the application itself may run

LocalPort = Annotated[
    int | None,
    typer.Option(
        "--port",
        min=0,
        max=65535,
        help=f"The console's port. By default {_LOCAL_PORT}, or a free one if that is taken.",
    ),
]


def make_server(wf: "Workflows", grace: int) -> "uvicorn.Server":
    import uvicorn

    # No access log: the paths hold hook addresses and the tokens of approval links.
    return uvicorn.Server(
        uvicorn.Config(
            wf.asgi(), access_log=False, log_level="warning", timeout_graceful_shutdown=grace
        )
    )


@contextmanager
def serving(wf: "Workflows", listener: socket.socket) -> Iterator[None]:
    """In a thread, so that signals stay with the command."""
    server = make_server(wf, grace=1)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(5)


def listen(host: str, port: int) -> socket.socket:
    if not host:  # which would mean every interface
        raise StepwellError("usage", "--host is empty; give an address such as 127.0.0.1")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        raise StepwellError("cannot_listen", f"{host} port {port}: {error}") from error
    # asyncio sets this only on sockets that name their protocol, and `create_server`'s do not.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def listen_locally(port: int | None) -> socket.socket:
    if port is None:
        with suppress(StepwellError):
            return listen("127.0.0.1", _LOCAL_PORT)
    return listen("127.0.0.1", port or 0)


def is_local(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def browsable(url: str) -> str:
    return url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")


def sign_in_line(wf: "Workflows", user: str, url: str) -> str:
    from stepwell.api.tokens import LINK_LIFE

    link = wf.tokens.link(user, "operator", url=url, by=user)
    return f"Sign in as {user} (once, within {LINK_LIFE.seconds // 60} minutes): {link}"
