"""`wf.notifications` over HTTP."""

from dataclasses import dataclass
from typing import Literal

from stepwell.workflows.features.notifications.views import Notification, NotificationDelivery

from ...callers import Approver, Operator
from ..bodies import Body
from ..paging import Page, Paging
from ..routing import api_router

router = api_router("notifications", "/notifications")


class NotificationIds(Body):
    ids: list[str]


@dataclass(frozen=True, slots=True)
class MarkedRead:
    marked: int  # those that were the caller's and unread


@router.get("")
def list_notifications(
    caller: Approver, paging: Paging, unread: bool = False
) -> Page[Notification]:
    """The caller's own, newest first. `title` and `body` are plain text."""
    found = caller.wf.notifications.inbox(
        user=caller.user, unread=unread, limit=paging.size, before=paging.cursor
    )
    return paging.page(found, lambda each: each.id)


@router.post("/read")
def mark_notifications_read(caller: Approver, body: NotificationIds) -> MarkedRead:
    """Up to 1,000. An id that is not the caller's is passed over."""
    return MarkedRead(caller.wf.notifications.mark_read(body.ids, user=caller.user))


@router.post("/read-all")
def mark_all_notifications_read(caller: Approver) -> MarkedRead:
    return MarkedRead(caller.wf.notifications.mark_all_read(user=caller.user))


@router.get("/deliveries")
def list_notification_deliveries(
    caller: Operator,
    paging: Paging,
    status: Literal["pending", "delivered", "failed", "skipped"] | None = None,
    user: str | None = None,
    instance_id: str | None = None,
    owner: str | None = None,
) -> Page[NotificationDelivery]:
    """The log of the channels other than the inbox, newest first. It holds no wording."""
    found = caller.wf.notifications.deliveries(
        status=status,
        user=user,
        instance_id=instance_id,
        owner=owner,
        limit=paging.size,
        before=paging.cursor,
    )
    return paging.page(found, lambda each: each.id)


@router.post("/deliveries/{delivery_id}/resend")
def resend_notification(caller: Operator, delivery_id: str) -> None:
    """Give a delivery that has ended a fresh set of attempts."""
    caller.wf.notifications.resend(delivery_id)
