"""How much is waiting for the caller."""

from dataclasses import dataclass

from ...callers import Approver
from ..routing import api_router

MAX_COUNTED = 100  # the right to answer is checked for each

router = api_router("inbox")


@dataclass(frozen=True, slots=True)
class InboxCounts:
    approvals: int
    forms: int
    notifications: int


@router.get("/inbox/counts")
def count_inbox(caller: Approver) -> InboxCounts:
    """The caller's pending approvals and forms, each up to 100, and unread notifications."""
    wf, user = caller.wf, caller.user
    return InboxCounts(
        approvals=len(wf.approvals.pending(user=user, limit=MAX_COUNTED)),
        forms=len(wf.forms.pending(user=user, limit=MAX_COUNTED)),
        notifications=wf.notifications.unread_count(user=user),
    )
