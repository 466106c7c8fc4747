"""`flower`: Celery's monitor, never without a login."""

import errno
import ipaddress
import os
import secrets
import socket
import sys
from typing import Annotated

import typer

from stepwell.workflows.language.errors import StepwellError

from . import output
from .options import App, app_name, open_app
from .processes import STEPWELL
from .services import run_celery

_LOGIN = "FLOWER_BASIC_AUTH"


def flower(
    context: typer.Context,
    address: Annotated[
        str, typer.Option(envvar="FLOWER_ADDRESS", help="Beyond loopback, give your own login.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="FLOWER_PORT", min=0, max=65535)] = 5555,
    basic_auth: Annotated[
        str | None,
        typer.Option(
            "--basic-auth",
            "--basic_auth",
            metavar="USER:PASSWORD",
            help=f"By default {_LOGIN}, or else one that is generated and printed.",
        ),
    ] = None,
    app: App = None,
) -> None:
    """Run Flower, which shows workers and visits in a browser.

    Other options go to Flower, written as --name=value.
    """
    if basic_auth is not None:
        _check_login(basic_auth)
        # Starting afresh takes the password out of the argument list, which any user can read.
        arguments = ["flower", f"--address={address}", f"--port={port}", *context.args]
        settings = {_LOGIN: basic_auth, "STEPWELL_APP": app_name(context, app)}
        os.environ.update({name: value for name, value in settings.items() if value})
        os.execv(sys.executable, [*STEPWELL, *arguments])

    from tornado.options import Error as OptionError

    own_login = os.environ.get(_LOGIN)
    if own_login:
        _check_login(own_login)
    elif not _is_loopback(address):
        raise StepwellError(
            "login_required",
            f'Flower can control your workers; to serve it on "{address}", set {_LOGIN}',
        )
    _check_options(context.args)
    wf = open_app(context, app)
    login = own_login or f"stepwell:{secrets.token_urlsafe(16)}"
    if not own_login:
        output.say("Log in as ", (login.replace(":", " with the password "), "bold"))
    os.environ.pop("FLOWER_UNAUTHENTICATED_API", None)  # it would let any web page call the API
    # These stay inside this process. Last, they override a flowerconfig.py.
    ours = [f"--address={address}", f"--port={port}", f"--basic_auth={login}"]
    try:
        run_celery(wf, ["flower", *context.args, *ours])
    except (OptionError, ValueError) as error:
        raise StepwellError("usage", f"an option of Flower's is wrong: {error}") from error
    except OSError as error:
        cannot_bind = (errno.EADDRINUSE, errno.EADDRNOTAVAIL, errno.EACCES)
        if not (isinstance(error, socket.gaierror) or error.errno in cannot_bind):
            raise StepwellError("flower_failed", str(error)) from error
        raise StepwellError(
            "address_unavailable", f"Flower cannot listen on {address}:{port}: {error.strerror}"
        ) from error


def _check_login(logins: str) -> None:
    for login in logins.split(","):
        user, _, password = login.partition(":")
        if not (user and password and login.isascii()):
            raise StepwellError(
                "usage", "Flower's login must be user:password, in ASCII and with no comma"
            )


def _check_options(arguments: list[str]) -> None:
    """Flower ignores an unknown option, and all that follow a bare word: the login too."""
    from flower.command import is_flower_option

    for argument in arguments:
        if not argument.startswith("--"):
            raise StepwellError("usage", "write Flower's options as --name=value")
        if not is_flower_option(argument):
            raise StepwellError("usage", f"Flower has no option {argument.partition('=')[0]}")


def _is_loopback(address: str) -> bool:
    try:
        return address == "localhost" or ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False
