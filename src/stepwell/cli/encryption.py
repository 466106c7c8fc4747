"""`encrypt-secrets` and `withdraw-links`."""

from typing import Annotated

import typer

from stepwell.workflows.language.errors import StepwellError

from . import output
from .options import App, AsJson, Operator, Reason, open_app

commands = typer.Typer()


@commands.command("encrypt-secrets")
def encrypt_secrets(
    context: typer.Context,
    discard_unreadable: Annotated[
        bool,
        typer.Option(
            "--discard-unreadable",
            help="For a key that is lost for good: delete the hooks and approval notifications"
            " under it, withdraw its links, and disable its endpoints.",
        ),
    ] = False,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Encrypt every stored secret under STEPWELL_SECRET_KEY."""
    done = open_app(context, app).encrypt_secrets(discard_unreadable=discard_unreadable)
    if done.locked:
        message = f"open transactions hold {done.locked} rows; keep the old keys, and run it again"
        raise StepwellError("secrets_locked", message)
    lost = f" Discarded: {done.discarded:,}." if done.discarded else ""
    said = f"Rows encrypted: {done.encrypted:,}.{lost} No stored secret needs an old key."
    output.report(done, said, as_json)


@commands.command("withdraw-links")
def withdraw_links(
    context: typer.Context,
    user: Operator,
    reason: Reason = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Make every approval link that has been sent invalid."""
    open_app(context, app).withdraw_links(user=user, reason=reason)
    output.report({"withdrawn": True}, "All links are withdrawn. The approvals stay open.", as_json)
