"""`approvals`: what a user is asked, and their answers."""

from typing import Annotated

import typer

from . import output
from .options import App, AsJson, Limit, Owner, open_for, warn_without_app

ApprovalId = Annotated[
    str, typer.Argument(metavar="ID", help="As `stepwell approvals list` shows it.")
]
Approver = Annotated[str, typer.Option(metavar="ID", help="The approver.")]
Comment = Annotated[str | None, typer.Option(metavar="TEXT", help="Kept in the history.")]

group = typer.Typer(
    rich_markup_mode=None, no_args_is_help=True, help="List, decide or reassign approvals."
)


@group.command("list")
def list_pending(
    context: typer.Context,
    user: Approver,
    owner: Owner = None,
    limit: Limit = 50,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """List those that a user can decide now, oldest first."""
    warn_without_app(context, app, "approvals that ask a role are left out")
    pending = open_for(context, app, owner).approvals.pending(user=user, limit=limit)
    rows = (
        (
            each.id,
            each.title,
            ":".join(each.subject or "-"),
            each.stage or f"{each.stage_number} of {each.stage_count}",
            output.moment(each.expires_at) if each.expires_at else "never",
        )
        for each in pending
    )
    headings = ["ID", "TITLE", "SUBJECT", "STAGE", "EXPIRES"]
    output.listing(pending, headings, rows, f"No pending approvals for {user}.", as_json)


def _decide(
    context: typer.Context,
    approval_id: ApprovalId,
    user: Approver,
    comment: Comment = None,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    approval = open_for(context, app, owner).approvals.decide(
        approval_id, user=user, decision=str(context.info_name), comment=comment
    )
    output.report(approval, f"Recorded. Approval {approval.id} is {approval.status}.", as_json)


group.command("approve", help="Approve one as a user.")(_decide)
group.command("reject", help="Reject one as a user.")(_decide)


@group.command()
def reassign(
    context: typer.Context,
    approval_id: ApprovalId,
    to: Annotated[list[str], typer.Option(metavar="ID", help="A new approver; repeat for more.")],
    by: Annotated[str | None, typer.Option(metavar="ID", help="Who does this.")] = None,
    comment: Comment = None,
    owner: Owner = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Put other people in place of the undecided approvers."""
    approval = open_for(context, app, owner).approvals.reassign(
        approval_id, to=to, by=by, comment=comment
    )
    output.report(
        approval, f"Approval {approval.id} now asks {', '.join(approval.approvers)}.", as_json
    )
