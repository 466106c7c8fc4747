"""`serve`: the web app alone."""

import socket
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from stepwell.workflows.language.errors import StepwellError

from . import output, web_server
from .options import App, SignedIn, open_app, warn_without_app

if TYPE_CHECKING:
    from stepwell.api.workflows import Workflows

Host = Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for all.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes a free one.")]
Link = Annotated[
    bool | None,
    typer.Option(
        "--link/--no-link",
        help="Print an operator's sign-in link. By default on a terminal, or at first local use.",
    ),
]

_GRACE = 10


def serve(
    context: typer.Context,
    user: SignedIn,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    link: Link = None,
    app: App = None,
) -> None:
    """Serve the console, the HTTP API, incoming webhooks and approval links."""
    wf = open_app(context, app)
    warn_without_app(context, app, "no users, roles, subjects or verifiers are known")
    server = web_server.make_server(wf, _GRACE)
    with web_server.listen(host, port) as listener:
        url = web_server.url_of(listener)
        console = wf.settings.public_url or web_server.browsable(url)
        way_in = f"To sign in, run: stepwell tokens link USER --role ROLE --url {console}"
        try:
            first = _is_first_local_use(wf, listener)
            if link or (link is None and (first or sys.stdout.isatty())):
                way_in = web_server.sign_in_line(wf, user, console)
        except StepwellError as error:
            if error.code != "database_unavailable":
                raise
            output.warn(f"answering 503 until the database is back: {error.message}")
        print(f"Serving on {url}\n{output.clean(way_in)}", flush=True)
        server.run([listener])


def _is_first_local_use(wf: "Workflows", listener: socket.socket) -> bool:
    """Otherwise the output may be a production log, whose readers must not become operators."""
    from stepwell.workflows.operations.tokens.identities import HostUsers

    has_tokens = any(token.kind == "token" for token in wf.tokens.list())
    has_users = has_tokens or wf.runtime.feature(HostUsers).identify
    is_public = wf.settings.public_url or wf.settings.allowed_hosts
    return web_server.is_local(listener) and not (has_users or is_public)
