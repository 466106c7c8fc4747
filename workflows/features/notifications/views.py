"""Notifications and their deliveries as the application sees them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ...engine.keyring import Keyring
from . import wording
from .queries.deliveries import ListedDelivery
from .queries.inbox import StoredNotification


@dataclass(frozen=True)
class Notification:
    """`title` and `body` are plain text: escape them in a page."""

    id: str
    name: str
    recipient: str
    sender: str | None
    owner: str | None
    instance_id: str
    title: str
    body: str
    data: dict[str, Any]
    created_at: datetime
    read_at: datetime | None


@dataclass(frozen=True)
class NotificationDelivery:
    id: str
    notification_id: str
    name: str
    recipient: str
    owner: str | None
    instance_id: str
    channel: str
    status: str
    attempts: int
    error: str | None  # of the latest attempt
    next_attempt_at: datetime | None  # of the next attempt
    updated_at: datetime


def notification_view(keyring: Keyring, row: StoredNotification) -> Notification:
    title, body, data = wording.read(keyring, row)
    return Notification(
        id=row.id,
        name=row.name,
        recipient=row.recipient,
        sender=row.sender,
        owner=row.owner or None,
        instance_id=row.instance_id,
        title=title,
        body=body,
        data=data,
        created_at=row.created_at,
        read_at=row.read_at,
    )


def delivery_view(row: ListedDelivery) -> NotificationDelivery:
    return NotificationDelivery(
        id=row.id,
        notification_id=row.notification_id,
        name=row.name,
        recipient=row.recipient,
        owner=row.owner or None,
        instance_id=row.instance_id,
        channel=row.channel,
        status=row.status,
        attempts=row.attempts,
        error=row.error,
        next_attempt_at=row.next_attempt_at,
        updated_at=row.updated_at,
    )
