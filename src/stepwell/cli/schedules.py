"""`schedules`: the slots ahead, those past, and making up for missed ones."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import output
from .options import App, AsJson, Limit, Operator, Owner, Reason, open_app, read_instant

if TYPE_CHECKING:
    from stepwell.api.workflows import Workflows

Key = Annotated[str, typer.Argument(metavar="KEY", help="The definition.")]
_TIME = "ISO 8601, such as 2027-01-31T09:00+01:00; UTC if it has no offset."

group = typer.Typer(rich_markup_mode=None, help="Preview, backfill and list a schedule's slots.")


@group.command()
def preview(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="KEY|FILE", help="A definition, or its file.")],
    count: Annotated[int, typer.Option(help="How many slots.")] = 10,
    since: Annotated[str | None, typer.Option(metavar="TIME", help=_TIME)] = None,
    draft: Annotated[bool, typer.Option("--draft", help="Of the stored draft.")] = False,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """List the next slots."""
    from stepwell.workflows.authoring.definitions.files import is_template

    wf, start = open_app(context, app), read_instant(since, "--since")
    if "/" in name or is_template(Path(name)):
        times = wf.schedules.preview_graph(_graph_in(wf, Path(name)), count=count, since=start)
    else:
        times = wf.schedules.preview(name, count=count, since=start, draft=draft, owner=owner)
    if as_json:
        output.print_json([at.isoformat() for at in times])
    else:
        _print_times(times)


@group.command()
def backfill(
    context: typer.Context,
    key: Key,
    user: Operator,
    since: Annotated[str, typer.Option(metavar="TIME", help=_TIME)],
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Excluded; else now.")] = None,
    dry: Annotated[bool, typer.Option("--dry", help="Only list them.")] = False,
    owner: Owner = None,
    reason: Reason = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Start the past slots that have not run."""
    wf = open_app(context, app)
    now = wf.runtime.clock.now()
    start, end = read_instant(since, "--since") or now, read_instant(until, "--until") or now
    result = wf.schedules.backfill(key, start, end, dry=dry, owner=owner, user=user, reason=reason)
    if as_json:
        output.print_json(output.jsonable(result) | {"dry": dry})
        return
    _print_times(result.started)
    done = "would start" if dry else "started"
    output.say(f"Slots {done}: {len(result.started)}; already run: {len(result.already_run)}")


@group.command()
def history(
    context: typer.Context,
    key: Key,
    limit: Limit = 50,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """List the past slots, newest first."""
    slots = open_app(context, app).definitions.slots(key, owner, limit=limit)
    rows = ((output.moment(s.at), s.status, output.moment(s.through)) for s in slots)
    headings = ["SLOT", "STATUS", "THROUGH"]
    output.listing(slots, headings, rows, "No slot has come yet.", as_json)


def _print_times(times: list[datetime]) -> None:
    if times:
        rows = ((f"{at:%a %Y-%m-%d %H:%M %Z}", output.moment(at)) for at in times)
        output.table([str(times[0].tzinfo), "UTC"], rows)


def _graph_in(wf: "Workflows", file: Path) -> Any:
    from stepwell.workflows.authoring.definitions.files import read_document

    document = read_document(file, wf.settings)
    return document.get("graph", document) if isinstance(document, dict) else document
