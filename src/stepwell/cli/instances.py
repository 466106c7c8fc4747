"""`list`, `show`, `cancel` and `retry`."""

from typing import Annotated, Literal

import typer

from . import output
from .details import instance_json, print_instance
from .options import App, AsJson, InstanceId, Limit, Owner, Subject, open_app, read_subject


def list_instances(
    context: typer.Context,
    definition: Annotated[str | None, typer.Option(metavar="KEY", help="Its definition.")] = None,
    status: Annotated[
        str | None, typer.Option(help="running, waiting, completed, failed or cancelled.")
    ] = None,
    subject: Subject = None,
    owner: Owner = None,
    key: Annotated[str | None, typer.Option(help="The key it was started with.")] = None,
    parent: Annotated[str | None, typer.Option(metavar="ID", help="Its parent.")] = None,
    limit: Limit = 50,
    before: Annotated[
        str | None, typer.Option(metavar="ID", help="The last id of the page before.")
    ] = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """List instances, newest first."""
    about = read_subject(subject)
    instances = open_app(context, app).instances
    filters = {"definition": definition, "status": status, "subject": about}
    filters |= {"owner": owner, "key": key, "parent": parent}
    page = instances.list(limit=limit, before=before, **filters)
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
            output.status("stalled" if each.stalled else each.status),
            each.node,
            ":".join(each.subject or ()),
            each.owner,
            output.moment(each.created_at),
        )
        for each in page
    )
    output.table(["ID", "DEFINITION", "STATUS", "NODE", "SUBJECT", "OWNER", "STARTED"], rows)
    if len(page) == limit and instances.list(limit=1, before=page[-1].id, **filters):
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


def cancel(
    context: typer.Context,
    instance_id: InstanceId,
    reason: Annotated[str | None, typer.Option(help="Kept with the instance.")] = None,
    children: Annotated[
        Literal["awaited", "all"], typer.Option(help="Which children to cancel with it.")
    ] = "awaited",
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Cancel an instance."""
    instances = open_app(context, app).instances
    instances.cancel(instance_id, reason, children=children)
    instance = instances.get(instance_id)
    if as_json:
        output.print_json(instance)
    else:
        output.say(f"Cancelled {instance.id} at {instance.node}")


def retry(
    context: typer.Context, instance_id: InstanceId, app: App = None, as_json: AsJson = False
) -> None:
    """Run a failed instance's last step again."""
    instances = open_app(context, app).instances
    failed = instances.get(instance_id)
    instances.retry(instance_id)
    if as_json:
        output.print_json(instances.get(instance_id))
    else:
        output.say(f"Retrying {failed.id} at {failed.node}")
