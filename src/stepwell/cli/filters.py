"""The options that choose instances."""

from typing import Annotated, Any

import typer

from .options import read_instant, read_subject

Definition = Annotated[str | None, typer.Option(metavar="KEY", help="Its definition.")]
Status = Annotated[
    str | None, typer.Option(help="running, waiting, completed, failed or cancelled.")
]
StartKey = Annotated[str | None, typer.Option(help="The key it was started with.")]
Parent = Annotated[str | None, typer.Option(metavar="ID", help="Its parent.")]
Version = Annotated[
    int | None, typer.Option(metavar="NUMBER", help="Its version, with --definition.")
]
Node = Annotated[str | None, typer.Option(metavar="ID", help="The node that it is at.")]
Failure = Annotated[str | None, typer.Option(metavar="CODE", help="What it failed with.")]
Paused = Annotated[bool, typer.Option("--paused", help="Only those that are paused.")]
Since = Annotated[str | None, typer.Option(metavar="TIME", help="Started then or later.")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Started before then.")]

_AS_GIVEN = ("definition", "status", "owner", "key", "parent", "version", "node", "failure")


def read_filters(context: typer.Context) -> dict[str, Any]:
    """From a command that declares them all, with `subject` and `owner`."""
    given = context.params
    return {name: given[name] for name in _AS_GIVEN} | {
        "subject": read_subject(given["subject"]),
        "paused": given["paused"] or None,
        "since": read_instant(given["since"], "--since"),
        "until": read_instant(given["until"], "--until"),
    }
