"""`audit`: who did what by hand."""

from typing import TYPE_CHECKING, Annotated

import typer

from . import output
from .options import App, AsJson, Limit, Owner, open_app

if TYPE_CHECKING:
    from stepwell.workflows.engine.audit import AuditEntry

AUDIT_HEADINGS = ["WHEN", "ACTION", "BY", "REASON", "DETAILS"]

commands = typer.Typer()


@commands.command()
def audit(
    context: typer.Context,
    instance: Annotated[
        str | None, typer.Option(metavar="ID", help="Done to this instance.")
    ] = None,
    definition: Annotated[
        str | None, typer.Option(metavar="KEY", help="Or to this definition and its instances.")
    ] = None,
    action: Annotated[str | None, typer.Option(help="Such as step.skipped.")] = None,
    user: Annotated[str | None, typer.Option(metavar="ID", help="Done by this user.")] = None,
    owner: Owner = None,
    limit: Limit = 50,
    before: Annotated[
        str | None, typer.Option(metavar="ID", help="The last id of the page before.")
    ] = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """List who did what by hand, and why."""
    entries = open_app(context, app).audit.list(
        instance=instance,
        definition=definition,
        action=action,
        user=user,
        owner=owner,
        limit=limit,
        before=before,
    )
    rows = ([*audit_row(each), each.definition, each.instance_id, each.owner] for each in entries)
    headings = [*AUDIT_HEADINGS, "DEFINITION", "INSTANCE", "OWNER"]
    output.listing(entries, headings, rows, "No entries.", as_json)
    if len(entries) == limit and not as_json:
        output.say(f"There may be more: add --before {entries[-1].id}", stderr=True)


def audit_row(entry: "AuditEntry") -> list[output.Part]:
    details = output.brief(entry.details, 100) if entry.details else None
    return [output.moment(entry.at), entry.action, entry.user, entry.reason, details]
