"""`list` and `show`."""

from typing import Annotated

import typer

from . import filters, output
from .details import instance_json, print_instance
from .options import App, AsJson, InstanceId, Limit, Owner, Subject, open_app


def list_instances(
    context: typer.Context,
    definition: filters.Definition = None,
    status: filters.Status = None,
    subject: Subject = None,
    owner: Owner = None,
    key: filters.StartKey = None,
    parent: filters.Parent = None,
    version: filters.Version = None,
    node: filters.Node = None,
    failure: filters.Failure = None,
    paused: filters.Paused = False,
    since: filters.Since = None,
    until: filters.Until = None,
    limit: Limit = 50,
    before: Annotated[
        str | None, typer.Option(metavar="ID", help="The last id of the page before.")
    ] = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """List instances, newest first."""
    chosen = filters.read_filters(context)
    instances = open_app(context, app).instances
    page = instances.list(limit=limit, before=before, **chosen)
    if as_json:
        output.print_json(page)
        return
    if not page:
        output.say("No instances.")
        return
    rows = (
        (
            each.id,
            each.definition,
            output.status("paused" if each.paused else "stalled" if each.stalled else each.status),
            each.node,
            ":".join(each.subject or ()),
            each.owner,
            output.moment(each.created_at),
        )
        for each in page
    )
    output.table(["ID", "DEFINITION", "STATUS", "NODE", "SUBJECT", "OWNER", "STARTED"], rows)
    if len(page) == limit and instances.list(limit=1, before=page[-1].id, **chosen):
        output.say(f"There are more: add --before {page[-1].id}", stderr=True)


def show(
    context: typer.Context, instance_id: InstanceId, app: App = None, as_json: AsJson = False
) -> None:
    """Show an instance and its step log."""
    wf = open_app(context, app)
    instance = wf.instances.get(instance_id)
    if as_json:
        output.print_json(instance_json(wf, instance))
    else:
        print_instance(wf, instance)
