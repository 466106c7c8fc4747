"""`forms`: the data that a user is asked for, and submitting it."""

from typing import TYPE_CHECKING, Annotated

import typer

from . import output
from .options import App, AsJson, Limit, Owner, open_for, read_json, warn_without_app

if TYPE_CHECKING:
    from stepwell.workflows.features.forms.views import Form

FormId = Annotated[str, typer.Argument(metavar="ID", help="As `stepwell forms list` shows it.")]
Assignee = Annotated[str, typer.Option(metavar="ID", help="The assignee.")]

group = typer.Typer(rich_markup_mode=None, no_args_is_help=True, help="List, show or submit forms.")


@group.command("list")
def list_pending(
    context: typer.Context,
    user: Assignee,
    owner: Owner = None,
    limit: Limit = 50,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """List those that a user can submit now, oldest first."""
    warn_without_app(context, app, "forms that ask a role are left out")
    forms = open_for(context, app, owner).forms.pending(user=user, limit=limit)
    rows = ((each.id, each.title, _subject(each), _expiry(each)) for each in forms)
    headings = ["ID", "TITLE", "SUBJECT", "EXPIRES"]
    output.listing(forms, headings, rows, f"No pending forms for {user}.", as_json)


@group.command()
def show(
    context: typer.Context,
    form_id: FormId,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Show what one asks, and what was submitted."""
    form = open_for(context, app, owner).forms.get(form_id)
    if as_json:
        output.print_json(form)
        return
    facts = {
        "Form": form.id,
        "Title": form.title,
        "Status": form.status,
        "Instance": f"{form.instance_id} ({form.definition}, {form.node})",
        "Subject": _subject(form),
        "Assignees": ", ".join(form.assignees),
        "Expires": _expiry(form),
        "Submitted": form.user and f"by {form.user} at {output.moment(form.submitted_at)}",
    }
    output.table(None, (fact for fact in facts.items() if fact[1]))
    rules, required = form.schema.get("properties", {}), form.schema.get("required", ())
    values = form.values if form.data is None else form.data
    rows = [
        (
            name,
            "yes" if name in required else "no",
            output.brief(rules[name]) if name in rules else "",
            output.brief(values[name]) if name in values else "",
        )
        for name in dict.fromkeys([*rules, *required, *values])
    ]
    if rows:
        output.say()
        output.table(["FIELD", "REQUIRED", "SCHEMA", "VALUE"], rows)


@group.command()
def submit(
    context: typer.Context,
    form_id: FormId,
    user: Assignee,
    data: Annotated[str, typer.Option(metavar="JSON|@FILE|-", help="Every field's value.")],
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Submit one as a user."""
    form = open_for(context, app, owner).forms.submit(
        form_id, user=user, data=read_json(data, "--data", numerals=True)
    )
    output.report(form, f"Form {form.id} is submitted.", as_json)


def _subject(form: "Form") -> str:
    return ":".join(form.subject or "-")


def _expiry(form: "Form") -> str:
    return output.moment(form.expires_at) or "never"
