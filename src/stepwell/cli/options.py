"""Options that several commands share, and reading their values."""

import getpass
import os
import sys
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

import typer

from stepwell.api.startup import first_import
from stepwell.workflows.language.errors import StepwellError

from . import output

if TYPE_CHECKING:
    from stepwell.api.interface import Interface
    from stepwell.api.workflows import Workflows

MAX_FILE_BYTES = 16 * 1024 * 1024


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


App = Annotated[
    str | None,
    typer.Option(
        "--app",
        metavar="MODULE:NAME",
        help="Your Workflows object. By default STEPWELL_APP, or else the built-in steps only.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
InstanceId = Annotated[str, typer.Argument(metavar="ID", help="The instance's id.")]
Event = Annotated[str, typer.Argument(metavar="EVENT", help="A key such as order.paid.")]
Owner = Annotated[str | None, typer.Option(metavar="ID", help="The tenant.")]
User = Annotated[str | None, typer.Option(metavar="ID", help="The user who does this.")]
Operator = Annotated[
    str,
    typer.Option(
        "--user",
        metavar="ID",
        default_factory=_login,
        show_default="your login",
        help="For the audit log.",
    ),
]
SignedIn = Annotated[
    str,
    typer.Option(
        "--user",
        metavar="ID",
        default_factory=_login,
        show_default="your login",
        help="Whom the printed link signs in.",
    ),
]
Reason = Annotated[str | None, typer.Option(help="Why, for the audit log.")]
Subject = Annotated[str | None, typer.Option(metavar="TYPE:ID", help="The record it is about.")]
Key = Annotated[str | None, typer.Option(help="A repeat with the same key does nothing.")]
Limit = Annotated[int, typer.Option(help="How many to list.")]
Input = Annotated[str | None, typer.Option(metavar="JSON|@FILE|-", help="The trigger's inputs.")]
Payload = Annotated[str | None, typer.Option(metavar="JSON|@FILE|-", help="The event's data.")]


def app_name(context: typer.Context, given: str | None) -> str | None:
    """The `--app` nearest to the end of the command line."""
    outer = context.parent
    while not given and outer:
        given, outer = outer.params.get("app"), outer.parent
    return given


def open_app(context: typer.Context, given: str | None) -> "Workflows":
    with first_import("stepwell.api.loading"):
        from stepwell.api.loading import load_app

        wf = load_app(app_name(context, given))
    context.call_on_close(wf.fleet.publisher.close)
    context.call_on_close(wf.runtime.database.close)
    return wf


def open_for(context: typer.Context, given: str | None, owner: str | None) -> "Interface":
    """For calls that take no owner."""
    wf = open_app(context, given)
    return wf if owner is None else wf.for_owner(owner)


def warn_without_app(context: typer.Context, given: str | None, missed: str) -> None:
    if not (app_name(context, given) or os.environ.get("STEPWELL_APP")):
        output.warn(f"without --app or STEPWELL_APP, {missed}")


def read_subject(text: str | None) -> tuple[str, str] | None:
    if text is None:
        return None
    kind, _, identity = text.partition(":")
    if not (kind and identity):
        raise StepwellError("usage", f'--subject must be type:id, such as order:7, not "{text}"')
    return kind, identity


def read_version(text: str | None) -> int | str | None:
    """A number, or else the text. int() refuses very long numbers."""
    return int(text) if text and text.isdecimal() and len(text) < 100 else text


def read_instant(text: str | None, option: str) -> datetime | None:
    """An ISO 8601 date or time, in UTC unless it has an offset."""
    if text is None:
        return None
    try:
        instant = datetime.fromisoformat(text)
    except ValueError:
        wanted = "a time such as 2027-01-04 or 2027-01-04T09:00+01:00"
        raise StepwellError("usage", f'{option} must be {wanted}, not "{text}"') from None
    return instant if instant.tzinfo else instant.replace(tzinfo=UTC)


def read_pairs(pairs: list[str] | None, option: str, form: str) -> list[tuple[str, str]]:
    read = []
    for pair in pairs or ():
        name, _, value = pair.partition("=")
        if not (name and value):
            raise StepwellError("usage", f'{option} must be {form}, not "{pair}"')
        read.append((name, value))
    return read


def read_json(text: str | None, option: str, *, numerals: bool = False) -> Any:
    """JSON as written, from the file `@path`, or from standard input for `-`."""
    from stepwell.workflows.language import jsontext

    parse = partial(jsontext.parse, numerals=numerals)
    if text is None:
        return None
    if text == "-":
        return parse(_content(sys.stdin.buffer, "standard input"), "standard input")
    if not text.startswith("@"):
        return parse(text, option)
    try:
        with Path(text[1:]).open("rb") as stream:
            return parse(_content(stream, text[1:]), text[1:])
    except OSError as error:
        raise StepwellError("unreadable_file", f"{option} {text}: {error.strerror}") from error


def _content(stream: BinaryIO, name: str) -> bytes:
    content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise StepwellError("payload_too_large", f"{name} is larger than {MAX_FILE_BYTES} bytes")
    return content
