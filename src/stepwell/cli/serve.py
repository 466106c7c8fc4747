"""`serve`: the web app on uvicorn."""

import socket
from typing import Annotated

import typer

from stepwell.workflows.language.errors import StepwellError

from . import output
from .options import App, open_app, warn_without_app

Host = Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for all.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes a free one.")]

_GRACE = 10


def serve(
    context: typer.Context, host: Host = "127.0.0.1", port: Port = 8000, app: App = None
) -> None:
    """Serve incoming webhooks and approval links."""
    import uvicorn

    wf = open_app(context, app)
    warn_without_app(context, app, "no users, roles, subjects or verifiers are known")
    try:
        wf.instances.list(limit=1)
    except StepwellError as error:
        if error.code != "database_unavailable":
            raise
        output.warn(f"answering 503 until the database is back: {error.message}")
    # No access log: the paths hold hook addresses and the tokens of approval links.
    config = uvicorn.Config(
        wf.asgi(), access_log=False, log_level="warning", timeout_graceful_shutdown=_GRACE
    )
    with _listen(host, port) as listener:
        shown = f"[{host}]" if ":" in host else host
        print(f"Serving on http://{shown}:{listener.getsockname()[1]}", flush=True)
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    if not host:  # which would mean every interface
        raise StepwellError("usage", "--host is empty; give an address such as 127.0.0.1")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        raise StepwellError("cannot_listen", f"--host {host} --port {port}: {error}") from error
    # asyncio sets this only on sockets that name their protocol, and `create_server`'s do not.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
