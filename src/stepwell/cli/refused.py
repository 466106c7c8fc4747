"""`refused`: start, emit and signal messages that a worker could not carry out."""

from typing import Annotated

import typer

from . import output
from .options import App, AsJson, Limit, open_app
from .starts import print_emitted, print_started

RefusalId = Annotated[str, typer.Argument(metavar="ID", help="As `stepwell refused` lists it.")]

group = typer.Typer(rich_markup_mode=None)


@group.callback(invoke_without_command=True)
def refused(
    context: typer.Context, limit: Limit = 50, app: App = None, as_json: AsJson = False
) -> None:
    """List, resend or discard refused messages."""
    if context.invoked_subcommand is None:
        list_refused(context, limit, app, as_json)


@group.command("list")
def list_refused(
    context: typer.Context, limit: Limit = 50, app: App = None, as_json: AsJson = False
) -> None:
    """List them, newest first."""
    refusals = open_app(context, app).refused.list(limit=limit)
    rows = (
        (each.id, each.task, output.moment(each.refused_at), f"{each.code}: {each.message}")
        for each in refusals
    )
    headings = ["ID", "TASK", "REFUSED", "REASON"]
    output.listing(refusals, headings, rows, "No refused messages.", _wants_json(context, as_json))


@group.command()
def resend(
    context: typer.Context, refusal_id: RefusalId, app: App = None, as_json: AsJson = False
) -> None:
    """Carry one out now. If it is refused again, it stays."""
    from stepwell.workflows.engine.start.starts import Started

    result = open_app(context, app).refused.resend(refusal_id)
    if _wants_json(context, as_json):
        output.print_json(result)
    elif isinstance(result, Started):
        print_started(result)
    else:
        print_emitted(result)


@group.command()
def discard(
    context: typer.Context, refusal_id: RefusalId, app: App = None, as_json: AsJson = False
) -> None:
    """Delete one."""
    open_app(context, app).refused.discard(refusal_id)
    output.report(
        {"id": refusal_id, "discarded": True},
        f"Discarded {refusal_id}",
        _wants_json(context, as_json),
    )


def _wants_json(context: typer.Context, given: bool) -> bool:
    return given or bool(context.parent and context.parent.params.get("as_json"))
