"""`results`."""

from typing import Annotated, Any

import typer

from . import output
from .details import fault
from .options import App, AsJson, InstanceId, Limit, open_app

commands = typer.Typer()


@commands.command()
def results(
    context: typer.Context,
    instance_id: InstanceId,
    node: Annotated[
        str | None, typer.Argument(metavar="[NODE]", help="By default the latest such step.")
    ] = None,
    visit: Annotated[int | None, typer.Option(help="By default the latest.")] = None,
    status: Annotated[
        str | None, typer.Option(help="not_started, running, completed, failed or cancelled.")
    ] = None,
    after: Annotated[
        int | None, typer.Option(metavar="INDEX", help="The last index of the page before.")
    ] = None,
    limit: Limit = 50,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """List the items of a map, or the branches of a parallel step, with their results."""
    read = open_app(context, app).instances.results
    chosen: dict[str, Any] = {"visit": visit, "status": status}
    page = read(instance_id, node, after=after, limit=limit, **chosen)
    if as_json:
        output.print_json(page)
        return
    if not page:
        output.say("No items.")
        return
    rows = (
        (
            str(each.index),
            each.name,
            None if each.name else output.brief(each.item, 40),
            output.status(each.status),
            each.instance_id,
            fault(each.failure) or (output.brief(each.output, 80) if each.output else None),
        )
        for each in page
    )
    output.table(["INDEX", "BRANCH", "ITEM", "STATUS", "CHILD", "RESULT"], rows)
    if read(instance_id, node, after=page[-1].index, limit=1, **chosen):
        output.say(f"There are more: add --after {page[-1].index}", stderr=True)
