"""Notifications and their deliveries as the application sees them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any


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
