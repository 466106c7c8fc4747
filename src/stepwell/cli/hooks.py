"""`hooks`: the address and secret of a definition with a webhook trigger."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from . import output
from .options import App, AsJson, Owner, open_app

if TYPE_CHECKING:
    from stepwell.workflows.features.webhooks_in.addresses import Hook

Definition = Annotated[str, typer.Argument(metavar="KEY", help="The definition's key.")]
Reveal = Annotated[bool, typer.Option("--secret", help="Print the secret too.")]
Overlap = Annotated[
    int, typer.Option(min=0, max=720, metavar="HOURS", help="How long the old secret stays good.")
]

group = typer.Typer(rich_markup_mode=None, help="Show or rotate a webhook's address and secret.")


@group.command()
def show(
    context: typer.Context,
    key: Definition,
    owner: Owner = None,
    reveal: Reveal = False,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Print the address, which is made on first use."""
    _print(open_app(context, app).hooks.get(key, owner), as_json, reveal=reveal)


@group.command("rotate-secret")
def rotate_secret(
    context: typer.Context,
    key: Definition,
    owner: Owner = None,
    overlap: Overlap = 24,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Make a new secret and print it."""
    hook = open_app(context, app).hooks.rotate_secret(key, owner, overlap=timedelta(hours=overlap))
    _print(hook, as_json, reveal=True)


@group.command("rotate-address")
def rotate_address(
    context: typer.Context,
    key: Definition,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Make a new address. The old one stops at once."""
    _print(open_app(context, app).hooks.rotate_address(key, owner), as_json, reveal=False)


def _print(hook: "Hook", as_json: bool, *, reveal: bool) -> None:
    if as_json:
        shown = output.jsonable(hook)
        output.print_json({name: shown[name] for name in shown if reveal or name != "secret"})
        return
    facts = {
        "address": hook.url or hook.path,
        "endpoint": hook.endpoint,
        "verifier": hook.verify,
        "secret": hook.secret if reveal else hook.secret and "hidden; add --secret to show",
        "old secret until": output.moment(hook.old_secret_until),
    }
    for name, value in facts.items():
        if value:
            output.say(f"{name:<18}", value)
