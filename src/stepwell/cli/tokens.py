"""`tokens`: who may use the HTTP API and the console."""

from datetime import timedelta
from typing import Annotated

import typer

from . import output
from .options import App, AsJson, Operator, Owner, open_app

Holder = Annotated[str, typer.Argument(metavar="USER", help="The user whom it acts as.")]
Role = Annotated[str, typer.Option(help="viewer, approver, author or operator.")]
Reach = Annotated[
    str | None,
    typer.Option("--owner", metavar="ID", help="The one tenant that it reaches; by default all."),
]

group = typer.Typer(rich_markup_mode=None, help="Make, list or revoke tokens and sign-in links.")


@group.command()
def create(
    context: typer.Context,
    holder: Holder,
    role: Role,
    user: Operator,
    owner: Reach = None,
    label: Annotated[str | None, typer.Option(help="What it is for.")] = None,
    days: Annotated[
        int | None, typer.Option(min=1, max=36_500, help="When it expires; by default never.")
    ] = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Make a token and print its secret, which cannot be shown again."""
    life = timedelta(days=days) if days else None
    made = open_app(context, app).tokens.create(
        holder, role, owner, label=label, expires_in=life, by=user
    )
    if as_json:
        output.print_json(made)
        return
    reach = f"of {made.owner}" if made.owner else "of all owners"
    output.say(f"Token {made.id} for {made.user}, {made.role} {reach}:", stderr=True)
    output.say(made.secret)


@group.command()
def link(
    context: typer.Context,
    holder: Holder,
    role: Role,
    user: Operator,
    owner: Reach = None,
    url: Annotated[
        str | None, typer.Option(help="The console's address; by default STEPWELL_PUBLIC_URL.")
    ] = None,
    minutes: Annotated[int, typer.Option(min=1, max=10_080, help="How long it works.")] = 15,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Print a link that signs one browser in, once."""
    address = open_app(context, app).tokens.link(
        holder, role, owner, url=url, expires_in=timedelta(minutes=minutes), by=user
    )
    output.report({"link": address}, address, as_json)


@group.command("list")
def list_tokens(
    context: typer.Context, owner: Owner = None, app: App = None, as_json: AsJson = False
) -> None:
    """List tokens, unused links and the sessions that links have opened."""
    found = open_app(context, app).tokens.list(owner=owner)
    rows = (
        [
            *(each.id, each.kind, each.user, each.role.value, each.owner, each.label),
            *map(output.moment, (each.created_at, each.expires_at)),
            "yes" if each.in_directory else "no",
        ]
        for each in found
    )
    headings = [
        "ID",
        "KIND",
        "USER",
        "ROLE",
        "OWNER",
        "LABEL",
        "CREATED",
        "EXPIRES",
        "IN DIRECTORY",
    ]
    output.listing(found, headings, rows, "There are no tokens.", as_json)


@group.command()
def revoke(
    context: typer.Context,
    token_id: Annotated[str, typer.Argument(metavar="ID", help="As `tokens list` shows it.")],
    user: Operator,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """End a token, and the browser sessions opened with it, at once."""
    open_app(context, app).tokens.revoke(token_id, by=user)
    output.report({"revoked": token_id}, f"Revoked {token_id}.", as_json)


@group.command()
def confirm(
    context: typer.Context,
    token_id: Annotated[str, typer.Argument(metavar="ID", help="As `doctor` shows it.")],
    user: Operator,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Say that a token which the doctor names is a service's."""
    open_app(context, app).tokens.confirm(token_id, by=user)
    output.report({"confirmed": token_id}, f"Confirmed {token_id} as a service's.", as_json)
