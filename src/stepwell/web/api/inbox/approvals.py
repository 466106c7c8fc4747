"""`wf.approvals` over HTTP."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from stepwell.workflows.features.approvals.deciding import MAX_COMMENT
from stepwell.workflows.features.approvals.roster import MAX_SEATS
from stepwell.workflows.features.approvals.views import Approval

from ...callers import Approver, Operator, Viewer
from ..bodies import Body
from ..paging import Page, Paging
from ..routing import api_router
from .context import AnswerRefusal, Digest, RequestContext, context, refusal

router = api_router("approvals")

StageNumber = Annotated[
    int, Field(ge=1, strict=True, description="The stage that the user saw. No later one changes.")
]


class Commented(Body):
    comment: Annotated[str, Field(max_length=MAX_COMMENT)] | None = None


class Decision(Commented):
    decision: Literal["approve", "reject"]
    stage_number: StageNumber
    digest: Digest = None


class Delegation(Commented):
    to: str
    stage_number: StageNumber


class Reassignment(Commented):
    to: Annotated[list[str], Field(min_length=1, max_length=MAX_SEATS)]


@dataclass(frozen=True, slots=True)
class ApprovalDetail:
    approval: Approval
    context: RequestContext
    refusal: AnswerRefusal | None


@router.get("/approvals")
def list_pending_approvals(caller: Approver, paging: Paging) -> Page[Approval]:
    """What the caller can decide now, oldest first."""
    found = caller.wf.approvals.pending(user=caller.user, limit=paging.size, after=paging.cursor)
    return paging.page(found, lambda each: each.id)


@router.get("/instances/{instance_id}/approvals")
def list_instance_approvals(caller: Viewer, instance_id: str) -> Page[Approval]:
    """All of an instance's, open or closed, oldest first and in one page."""
    return Page(items=caller.wf.approvals.of_instance(instance_id), next=None)


@router.get("/approvals/{approval_id}")
def get_approval(caller: Viewer, approval_id: str) -> ApprovalDetail:
    """`refusal` is null if the caller can decide the stage that is given."""
    approvals = caller.wf.approvals
    approval = approvals.get(approval_id)
    users = [user for entry in approval.history for user in (entry.user, *entry.to)]
    stage = approval.stage_number
    return ApprovalDetail(
        approval,
        context(caller, approval, approvals.shown(approval_id), [*users, *approval.approvers]),
        refusal(caller, lambda: approvals.check(approval_id, user=caller.user, stage_number=stage)),
    )


@router.post("/approvals/{approval_id}/decide")
def decide_approval(caller: Approver, approval_id: str, body: Decision) -> Approval:
    return caller.wf.approvals.decide(
        approval_id,
        user=caller.user,
        decision=body.decision,
        comment=body.comment,
        stage_number=body.stage_number,
        digest=body.digest,
    )


@router.post("/approvals/{approval_id}/delegate")
def delegate_approval(caller: Approver, approval_id: str, body: Delegation) -> Approval:
    """Hand the caller's say in the open stage to someone who has none."""
    return caller.wf.approvals.delegate(approval_id, user=caller.user, **dict(body))


@router.post("/approvals/{approval_id}/reassign")
def reassign_approval(caller: Operator, approval_id: str, body: Reassignment) -> Approval:
    """Put `to` in place of the open stage's undecided approvers."""
    return caller.wf.approvals.reassign(
        approval_id, to=body.to, by=caller.user, comment=body.comment
    )


@router.post("/approvals/{approval_id}/cancel")
def cancel_approval(caller: Operator, approval_id: str, body: Commented | None = None) -> Approval:
    comment = body.comment if body else None
    return caller.wf.approvals.cancel(approval_id, by=caller.user, comment=comment)
