"""`endpoints`: where outgoing webhooks go, and the log of their deliveries."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stepwell.workflows.language.errors import StepwellError

from . import output
from .options import App, AsJson, Limit, Owner, open_app

if TYPE_CHECKING:
    from stepwell.workflows.features.webhooks_out.views import EndpointWithSecret, WebhookAttempt

Name = Annotated[str, typer.Argument(metavar="NAME", help="What webhook nodes call it.")]
DeliveryId = Annotated[str, typer.Argument(metavar="ID", help="The delivery's id.")]
Events = Annotated[
    list[str] | None, typer.Option("--event", metavar="KEY", help="Take only these events.")
]

group = typer.Typer(rich_markup_mode=None, help="Manage the receivers of outgoing webhooks.")


@group.command("list")
def list_endpoints(
    context: typer.Context,
    owner: Owner = None,
    limit: Limit = 50,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """List an owner's endpoints, or those without an owner."""
    found = open_app(context, app).endpoints.list(owner=owner, limit=limit)
    rows = (
        (
            each.name,
            "enabled" if each.enabled else f"disabled ({each.disabled_reason})",
            ", ".join(each.events or ["all"]),
            each.url,
        )
        for each in found
    )
    headings = ["NAME", "STATE", "EVENTS", "URL"]
    output.listing(found, headings, rows, "No endpoints.", as_json)


@group.command()
def create(
    context: typer.Context,
    name: Name,
    url: Annotated[str, typer.Argument(metavar="URL", help="Where to POST.")],
    events: Events = None,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Add one, and print its secret."""
    made = open_app(context, app).endpoints.create(name, url, events=events or None, owner=owner)
    _print_secret(made, as_json)


@group.command()
def update(
    context: typer.Context,
    name: Name,
    url: Annotated[str | None, typer.Option(help="Where to POST.")] = None,
    events: Events = None,
    all_events: Annotated[bool, typer.Option("--all-events", help="Take every event.")] = False,
    enabled: Annotated[
        bool | None, typer.Option("--enable/--disable", help="Whether it takes deliveries.")
    ] = None,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Change, enable or disable one."""
    if events and all_events:
        raise StepwellError("usage", "give either --event or --all-events")
    given: dict[str, Any] = {"url": url, "enabled": enabled}
    changes = {key: value for key, value in given.items() if value is not None}
    if events or all_events:
        changes["events"] = events or None
    if not changes:
        raise StepwellError("usage", "give --url, --event, --all-events, --enable or --disable")
    changed = open_app(context, app).endpoints.update(name, owner=owner, **changes)
    output.report(changed, f"Updated {name}", as_json)


@group.command()
def rotate(
    context: typer.Context,
    name: Name,
    overlap_hours: Annotated[
        int, typer.Option(min=0, max=720, help="How long the old secret signs as well.")
    ] = 24,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Make a new secret, and print it."""
    overlap = timedelta(hours=overlap_hours)
    rotated = open_app(context, app).endpoints.rotate(name, overlap=overlap, owner=owner)
    _print_secret(rotated, as_json)


@group.command()
def delete(
    context: typer.Context,
    name: Name,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Delete one, with its log and its pending deliveries."""
    open_app(context, app).endpoints.delete(name, owner=owner)
    output.report({"name": name, "deleted": True}, f"Deleted {name}", as_json)


@group.command()
def deliveries(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="An endpoint.")] = None,
    status: Annotated[str | None, typer.Option(help="pending, delivered or failed.")] = None,
    owner: Owner = None,
    limit: Limit = 50,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """List deliveries, newest first."""
    endpoints = open_app(context, app).endpoints
    found = endpoints.deliveries(name, status=status, owner=owner, limit=limit)
    rows = (
        (
            each.id,
            each.owner,
            each.endpoint,
            each.event,
            output.status(each.status),
            str(len(each.attempts)),
            _result(each.attempts[-1]) if each.attempts else None,
        )
        for each in found
    )
    headings = ["ID", "OWNER", "ENDPOINT", "EVENT", "STATUS", "ATTEMPTS", "LAST"]
    output.listing(found, headings, rows, "No deliveries.", as_json)


@group.command()
def show(
    context: typer.Context, delivery_id: DeliveryId, app: App = None, as_json: AsJson = False
) -> None:
    """Show a delivery's body and attempts."""
    found = open_app(context, app).endpoints.delivery(delivery_id)
    if as_json:
        output.print_json(found)
        return
    due = found.next_attempt_at and f", next attempt at {output.moment(found.next_attempt_at)}"
    output.say(f"{found.event} to {found.endpoint}: ", output.status(found.status), due or None)
    output.say(found.body)
    if found.attempts:
        rows = (
            (output.moment(each.at), f"{each.duration_ms} ms", _result(each), each.reply)
            for each in found.attempts
        )
        output.table(["AT", "TOOK", "RESULT", "REPLY"], rows)


@group.command()
def resend(
    context: typer.Context, delivery_id: DeliveryId, app: App = None, as_json: AsJson = False
) -> None:
    """Queue a delivery again, under the same id."""
    open_app(context, app).endpoints.resend(delivery_id)
    output.report({"id": delivery_id, "queued": True}, f"Queued {delivery_id}", as_json)


def _print_secret(endpoint: "EndpointWithSecret", as_json: bool) -> None:
    line = f"The secret of {endpoint.name}, which is not shown again: {endpoint.secret}"
    output.report(endpoint, line, as_json)


def _result(attempt: "WebhookAttempt") -> str:
    return str(attempt.status) if attempt.status else f"{attempt.error}: {attempt.message}"
